"""Turns the encoders that users name into the files that a model serves."""
