"""Recognises what a source is, and reads those that are not public data sets. `detect.open_source` is the way in."""
