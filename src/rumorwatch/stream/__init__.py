"""The engine, which does no I/O, and the Faust worker that hosts it."""
