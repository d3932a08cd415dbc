"""One module per platform's records. They know no files, so a live feed can use them too."""
