"""The other engines. Each runs as a process of its own, and prints its CPU seconds at its first record."""
