"""Decodes input records, and routes each event to the partition that owns its cascade. It does no I/O."""
