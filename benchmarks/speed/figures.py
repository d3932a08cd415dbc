"""Figures that are derived from the raw measurements."""

from statistics import median


def rate(*runs):
    """Returns the median number of events per CPU-second."""
    return median(run["events"] / run["cpu_s"] for run in runs)


def figures_of(results):
    """Returns each section's measurements, without the details of the machine."""
    return {name: section["figures"] for name, section in results.items()}


def runs_with_all_state_live(figures):
    """Returns the runs that end with every cascade live, from tiny cascades to a huge one."""

    def first_run(section, workload):
        """A workload's first run has its events in order, in batches of 1 MB."""
        return next(run for run in figures[section] if run["workload"] == workload)

    return {
        "wide": first_run("wide", "wide"),
        "twitter15": figures["footprint"],
        "viral": first_run("workloads", "viral"),
    }
