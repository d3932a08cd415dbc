"""Readers of public data sets, in their publishers' layouts. They only parse: repairs are in `sources.repairs`."""
