"""The machine, and the CPU time and memory of this process and of others."""

import os
import platform
import re
import resource
import subprocess
import time
from importlib.metadata import version
from pathlib import Path

from speed.agreement import require


def hardware(libraries):
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {
        "cpu": name[1] if name else platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "versions": {"Python": platform.python_version()} | {name: version(name) for name in libraries},
    }


def cpu_s(processes):
    """The processes' CPU seconds, read from /proc. Scraping a metric would cost CPU, and the peers have no metrics."""
    stats = [Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split() for process in processes]
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def resident_bytes(processes):
    pages = sum(int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) for process in processes)
    return pages * os.sysconf("SC_PAGE_SIZE")


def cpu_of(job, *arguments):
    began = time.process_time()
    job(*arguments)
    return time.process_time() - began


def time_command(*command):
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    done = subprocess.run(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    after, wall_s = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic() - began
    require(done.returncode == 0, f"{done.args} failed: {done.stderr}")
    return {"wall_s": wall_s, "cpu_s": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime}
