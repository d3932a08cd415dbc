"""Detectors and model folders. `detector.Detector` is the interface that every detector has."""
