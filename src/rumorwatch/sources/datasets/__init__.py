"""Public data sets, in their publishers' layouts. They only parse: repairs are in `replay.repairs`."""
