"""Windows, watermarks and scores. The engine does no I/O and reads no clock.

A cascade has two numbers. Its *key* is the hash of its id, and names it in stored state. Its *slot* is its position
in the engine's arrays, which changes when they are rebuilt.
"""
