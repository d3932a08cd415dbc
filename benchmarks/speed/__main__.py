import sys
from pathlib import Path

# Python puts this folder on the path, where the package's parent belongs. The harness is the tests' own.
repo = Path(__file__).resolve().parents[2]
sys.path[:1] = [str(repo / "benchmarks"), str(repo / "tests")]

from speed.command import main  # noqa: E402

main()
