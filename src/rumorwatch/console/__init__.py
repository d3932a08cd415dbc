"""The console: the page on which people review cascades, its SQLite store, and feedback on the model from verdicts.

A `feed.StoreFeed` fills the `store` through `intake`. `routes` answers the page from `queue`, `cascade` and `why`, and
saves its decisions through `reviews`. `serving` runs all of this.
"""
