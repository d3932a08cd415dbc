"""The parts of benchmarks/whole_platform.py."""
