"""Windows, watermarks and scores. The engine does no I/O and reads no clock.

A cascade has three numbers. Its *key* is the hash of its id. Its *slot* is its position in the engine's arrays,
which changes when they are rebuilt. Its *serial* counts cascades as they arrive, and names it in stored state.
"""
