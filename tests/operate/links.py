#!/usr/bin/env python3
"""Every relative link and anchor in the manual leads somewhere, and the README lists every page."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"


def prose(page: Path) -> str:
    """The page without its blocks of code, where # and ](...) mean other things."""
    return re.sub(r"^ *```.*?^ *```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page: Path) -> list[tuple[Path, str]]:
    """The file and the anchor, which may be empty, of each link that has no scheme."""
    found = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def main() -> int:
    pages = sorted(ROOT.glob("docs/*.md"))
    listed = {target for target, _ in links(README)}
    faults = [f"{README} does not list {page}" for page in pages if page not in listed]
    for page in [README, *pages]:
        for target, anchor in links(page):
            if not target.exists():
                faults.append(f"{page}: there is no {target}")
            elif anchor and anchor not in anchors(target):
                faults.append(f"{page}: {target} has no heading for #{anchor}")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
