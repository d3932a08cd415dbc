"""Cascade trees and the features computed from them. Nothing here does I/O or reads a clock.

The incremental Weisfeiler-Lehman (WL) update is `wl.relabel`. An event reaches it in four steps:

1. `rows` and `batch` turn events into NumPy rows, with each id hashed to a 64-bit key.
2. `insert` stores the rows in a `forest.Forest`, whose arrays are defined in `layout`.
3. `tree` links the stored nodes into their cascade's tree when a window is materialized.
4. `wl` relabels the new nodes and their nearest ancestors, and updates the pattern counts.

`wl_state` packs the result for storing. `snapshot` copies out whole trees, from which `attributes` and `wl_batch`
compute the features that have no incremental form. `threads`, `posts`, `tokens`, `word_cache` and `pooling` handle the
text of posts. `weighting` and `sparse` make the matrices that a model reads.

Keep this folder flat: `compiled` keys Numba's cache on the files that are directly in it.
"""
