"""Writes measured figures into the manual.

A page holds its own prose. A script owns only the sections that the page marks for it:

    <!-- begin NAME -->
    <!-- end NAME -->
"""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def table(header, rows):
    """Returns a Markdown table."""
    first, *others = (f"| {' | '.join(map(str, row))} |" for row in (header, *rows))
    return "\n".join([first, "|---" * len(header) + "|", *others])


def write_sections(page, sections):
    """Replaces the marked sections of a page. `sections` maps each section's name to its new text."""
    text = page.read_text()
    for name, content in sections.items():
        begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
        parts = re.split(f"{re.escape(begin)}.*?{re.escape(end)}", text, flags=re.DOTALL)
        if len(parts) != 2:
            raise ValueError(f"{page} must have exactly one section from {begin} to {end}")
        text = f"{begin}\n\n{content}\n\n{end}".join(parts)
    page.write_text(text)
