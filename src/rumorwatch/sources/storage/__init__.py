"""Where a source's bytes are: folders, archives, compressed files, and the cache."""
