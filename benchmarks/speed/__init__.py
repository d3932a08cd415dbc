"""The speed benchmark: rumorwatch and its peers in one run, on the same broker and data."""
