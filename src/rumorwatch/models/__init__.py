"""Detectors and model folders."""
