"""Checks that every link to the manual leads somewhere."""

import re

from harness import REPO

PAGES = [REPO / "README.md", REPO / "CHANGELOG.md", *sorted((REPO / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """Returns the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links():
    """Yields each link's file, the folder that it is relative to, and its target."""
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
            yield page, page.parent, target
    for folder in ("src", "deploy", "benchmarks"):
        for file in (REPO / folder).rglob("*"):
            if file.is_file() and "__pycache__" not in file.parts:
                for target in re.findall(rb"docs/[\w-]+\.md(?:#[\w-]+)?", file.read_bytes()):
                    yield file, REPO, target.decode()


def test_every_link_leads_to_a_file_and_a_heading_that_exist():
    found, broken = list(links()), []
    for file, folder, target in found:
        path, _, anchor = target.partition("#")
        page = folder / path if path else file
        if not page.exists() or (anchor and anchor not in anchors(page)):
            broken.append(f"{file.relative_to(REPO)}: {target}")
    assert broken == []
    assert {file.relative_to(REPO).parts[0] for file, _, _ in found} >= {"README.md", "docs", "src", "deploy"}


def test_the_readme_links_to_every_page():
    linked = {folder / target.partition("#")[0] for file, folder, target in links() if file == REPO / "README.md"}
    assert set((REPO / "docs").glob("*.md")) - linked == set()
