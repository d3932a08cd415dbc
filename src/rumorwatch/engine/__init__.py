"""Windows, watermarks and scores. The engine does no I/O and reads no clock."""
