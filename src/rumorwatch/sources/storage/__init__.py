"""Access to a source's bytes: in folders, archives, compressed files and the cache."""
