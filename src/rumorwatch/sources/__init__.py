"""Turns any SOURCE into events and labels."""
