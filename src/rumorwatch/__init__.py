"""Streaming early warning for rumors. The Python interface is `rumorwatch.api`."""
