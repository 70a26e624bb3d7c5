"""Draws from a release's man pages the names that the table of cases has to cover.

Those are the commands, flags, exit statuses and files, and every other word in bold. A line of the
result is "SCOPE: NAME". Of the libraries' pages only the environment and ringcc are taken, since
the rest is in their headers."""

import re
from collections.abc import Iterator
from pathlib import Path

FLAG = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")
VARIABLE = re.compile(r"(?!MPI_)[A-Z]+(_[A-Z]+)+|TMPDIR")
PROGRAMS = ("ringd", "ringctl", "ringcc")


def arguments_of(line: str) -> list[str]:
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|(\S+)', line)[1:]]


def bold_in(line: str) -> list[str]:
    macro, arguments = line.partition(" ")[0], arguments_of(line)
    if macro == ".BR" and re.match(r"\(\d\)", "".join(arguments[1:2])):
        return []  # another page
    items = re.findall(r"\\fB(.*?)\\fP", line)
    if macro == ".B":
        items.append(" ".join(arguments))
    elif macro in (".BR", ".BI", ".RB", ".IB"):
        items += arguments[macro[1] != "B" :: 2]
    return [item for item in (re.sub(r"\\f.*", "", item).strip() for item in items) if item]


def sections_of(page: Path) -> Iterator[tuple[str, str, list[str]]]:
    """Each section's and subsection's heading, and its lines."""
    section = ""
    for part in re.split(r"(?m)^(?=\.S[HS] )", page.read_text().replace("\\-", "-"))[1:]:
        heading, *lines = part.splitlines()
        section = heading[4:] if heading.startswith(".SH") else section
        if section not in ("NAME", "SEE ALSO", "EXAMPLE", "EXAMPLES"):
            yield section, heading[4:] if heading.startswith(".SS") else "", lines


def command_of(heading: str) -> str:
    return re.split(r" [^a-z]", heading)[0]


def flags_in(item: str, scopes: list[str]) -> Iterator[str]:
    """An item such as "run --elastic" says whose flag it is."""
    owner = FLAG.split(item)[0].removeprefix("sudo ").strip(" [")
    if owner:
        scopes = [owner if owner in PROGRAMS else f"ringctl {owner}"]
    yield from (f"{scope}: {flag}" for scope in scopes for flag in FLAG.findall(item))


def words_in(lines: list[str], scopes: list[str], known: set[str]) -> Iterator[str]:
    for item in (item for line in lines for item in bold_in(line)):
        if FLAG.search(item):
            yield from flags_in(item, scopes)
        elif VARIABLE.fullmatch(item):
            yield f"environment: {item}"
        elif re.match(r"[A-Za-z\\]", item) and item.removeprefix("ringctl ") not in known:
            yield from (f"{scope}: {item}" for scope in scopes)


def statuses_in(lines: list[str], program: str) -> Iterator[str]:
    yield from (f"{program} exits: {status}" for status in re.findall(r"\d+", " ".join(lines)))


def fields_in(heading: str, lines: list[str]) -> Iterator[str]:
    """A heading may name several commands, whose fields are then listed under the first."""
    scope = f"json {command_of(heading.split(',')[0])}"
    names = [item for line in lines for item in bold_in(line) if not FLAG.search(item)]
    for field, event in re.findall(r'"(\w+)": (?:(?<="event": )"(\w+)")?', " ".join(lines)):
        names += filter(None, (field, event))
    yield from (f"{scope}: {name}" for name in names if name not in heading.split(", ")[1:])


def ringctl_names(page: Path) -> Iterator[str]:
    sections = list(sections_of(page))
    commands = {command_of(sub) for section, sub, _ in sections if sub and section != "JSON"}
    yield from (f"ringctl: {command}" for command in commands)
    for section, sub, lines in sections:
        scopes = [f"ringctl {command_of(sub)}".strip()]
        if section == "JOBS" and not sub:
            scopes = ["ringctl exec", "ringctl run", "ringctl scatter"]
        if section == "JSON":
            yield from fields_in(sub, lines if sub else [])
        elif section == "EXIT STATUS":
            yield from statuses_in(lines, "ringctl")
        else:
            yield from (f"{scopes[0]}: {flag}" for flag in FLAG.findall(sub))
            yield from words_in(lines, scopes, commands | set(PROGRAMS))


def ringd_names(page: Path) -> Iterator[str]:
    for section, _, lines in sections_of(page):
        if section == "EXIT STATUS":
            yield from statuses_in(lines, "ringd")
        elif section == "FILES":
            italics = " ".join(line for line in lines if line.startswith(".I"))
            yield from (
                f"file: {path}"
                for path in re.findall(r"[\w$~/]*[./][\w./]+", italics)
                if not path.startswith(".")
            )
        else:
            yield from words_in(lines, ["ringd"], {"ringctl invite", "invite", *PROGRAMS})


def names_in(man: Path) -> list[str]:
    names = {*ringctl_names(man / "ringctl.1"), *ringd_names(man / "ringd.8")}
    for _, _, lines in sections_of(man / "ringd.conf.5"):
        names.update(words_in(lines, ["ringd"], {"invite", *PROGRAMS}))
    for section, _, lines in sections_of(man / "ringmpi.3"):
        if section == "ENVIRONMENT":
            names.update(words_in(lines, [], set()))
        names.update(words_in([line for line in lines if "ringcc -" in line], [], set()))
    return sorted(names)
