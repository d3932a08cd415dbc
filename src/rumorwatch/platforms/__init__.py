"""Turns one record of a platform into events. These modules open no files, so live feeds use them too."""
