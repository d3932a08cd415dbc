"""Reads users' tables, as people save them or hold them in memory. `formats` is the registry of formats."""
