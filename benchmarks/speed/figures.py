"""Figures that are derived from the raw measurements."""

from statistics import median


def rate(*runs):
    """Returns the median number of events per CPU-second."""
    return median(run["events"] / run["cpu_s"] for run in runs)


def figures_of(results):
    """Returns each section's measurements, without the details of the machine."""
    return {name: section["figures"] for name, section in results.items()}
