"""Finds sections and examples in the manual."""

import re
import shlex
import subprocess

from harness import COMMAND, REPO


def section(page, heading):
    """Returns the text under a second-level heading of a page in docs/."""
    _, text = (REPO / "docs" / page).read_text().split(f"\n## {heading}\n")
    return text.partition("\n## ")[0]


def example(page, heading):
    """Returns a section's first shell example."""
    return re.findall(r"```sh\n(.*?)```", section(page, heading), re.DOTALL)[0]


def run_example(page, heading, folder):
    script = example(page, heading).replace("./run", shlex.join(COMMAND))
    return subprocess.check_output(["bash", "-ec", script], cwd=folder, text=True)
