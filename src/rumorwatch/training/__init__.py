"""Collects labelled windows from sources, and trains a model on them."""
