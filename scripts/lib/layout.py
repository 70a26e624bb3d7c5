"""Usage: layout.py ROOT BUILD

Checks that the C sources under ROOT keep to the layout: includes follow the table below, the cores
stay pure, and no more than three modules form a circle. BUILD is a finished build of them.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

STORE = "lib/base lib/store lib/ring/ring.h"
RING = f"{STORE} lib/ring"
CONSTANTS = f"{STORE} lib/ring/registry.h lib/ring/protocol.h"
CORE = "daemon/core daemon/core/traffic daemon/core/membership daemon/core/registry"
ENGINE = "daemon/engine/contract.h daemon/engine/pmi.h daemon/engine/compat/environment.h"
DAEMON = f"{RING} {CORE} daemon daemon/net"
LAUNCH = "jobs/launcher/contract.h"
JOBS = f"{RING} jobs/core jobs/protocol"

# What each part may include beside itself: other parts, or single headers of theirs. A part is a
# folder without its subfolders, a whole tree (/*), or a header that stands apart from its folder.
USES = {
    "lib/base": "",
    "lib/ring/ring.h": "",
    "lib/store": "lib/base lib/ring/ring.h",
    "lib/ring": STORE,
    "lib/ringmpi": f"{JOBS} io/model mpi.h",
    "daemon/core": CONSTANTS,
    "daemon/core/traffic": f"{CONSTANTS} daemon/core",
    "daemon/core/membership": f"{CONSTANTS} daemon/core daemon/core/traffic",
    "daemon/core/registry": f"{CONSTANTS} daemon/core daemon/core/traffic",
    "daemon": "lib/base lib/ring/warnings.h",
    "daemon/net": "lib/base daemon daemon/core/view.h",
    "daemon/engine/compat": "lib/base daemon mpi.h",
    "daemon/engine": f"{STORE} {CORE} daemon daemon/engine/compat mpi.h",
    "daemon/cluster": f"{DAEMON} {ENGINE}",
    "daemon/clients": f"{DAEMON} {ENGINE}",
    "daemon/jobs": f"{DAEMON} {ENGINE} daemon/clients jobs/core jobs/protocol {LAUNCH}",
    "daemon/supervisor": f"{DAEMON} {ENGINE} daemon/cluster daemon/clients daemon/jobs",
    "daemon/doctor": f"{DAEMON} daemon/cluster daemon/supervisor/config.h",
    "jobs/core": "lib/base lib/ring/ring.h",
    "jobs/protocol": f"{RING} jobs/core",
    "jobs/files": JOBS,
    "jobs/agent": f"{JOBS} jobs/files",
    "jobs/coordinator": JOBS,
    "jobs/starter": f"{JOBS} jobs/agent/agent.h jobs/coordinator/serve.h jobs/files {LAUNCH}",
    "jobs/launcher": "lib/base",
    "jobs/archive": JOBS,
    "jobs/inspect": JOBS,
    "jobs/pmix": JOBS,
    "jobs/preload": "mpi.h",
    "io/model": "lib/base",
    "io/trace": f"{RING} io/model mpi.h",
    "io/preload": "lib/base io/model io/trace/tracer.h",
    "io/report": "lib/base io/model",
    "ctl/*": f"{JOBS} jobs/archive/archive.h io/model io/report",
    "examples": "mpi.h",
    "bench": f"{RING} mpi.h",
}

# The cores only decide. They reach none of these headers, even through another; and since stdio.h
# and stdlib.h are needed for text and memory, they make none of these calls.
PURE = ("daemon/core/", "jobs/core/")
IMPURE_HEADERS = re.compile(
    r"lib/base/(address|clock|file|passing|paths|stream)\.h|systemd/.*"
    r"|(dirent|fcntl|mpi|netdb|poll|pthread|sched|spawn|syslog|threads|time|unistd)\.h"
    r"|sys/(?!param\.h|queue\.h|types\.h).*"
)
IMPURE_CALLS = re.compile(
    r"(__)?(std(in|out|err)|v?printf|puts|putchar|perror|(f|fre|p)open|remove|rename|system"
    r"|(secure_)?getenv|s?rand(om)?|arc4random.*)(64)?(_chk)?"
)

CIRCLE_MAX = 3

Table = dict[str, str]
Graph = dict[str, set[str]]


class Include(NamedTuple):
    line: int
    header: str  # from the root if it is the project's, and otherwise as written


class Symbols(NamedTuple):
    source: str
    defined: set[str]
    needed: set[str]


Sources = dict[str, list[Include]]


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def read_includes(root: Path, file: str) -> Iterator[Include]:
    for number, line in enumerate((root / file).read_text().splitlines(), 1):
        if match := re.match(r'\s*#\s*include\s*([<"])(.+?)[>"]', line):
            beside = os.path.join(os.path.dirname(file), match[2])
            is_beside = match[1] == '"' and (root / beside).is_file()
            yield Include(number, os.path.normpath(beside if is_beside else match[2]))


def read_sources(root: Path) -> Sources:
    listing = run("git", "-C", root, "ls-files", "-co", "--exclude-standard", "*.[ch]")
    files = [file for file in sorted(listing.splitlines()) if (root / file).is_file()]
    return {file: list(read_includes(root, file)) for file in files}


def reach(graph: Graph, start: str) -> set[str]:
    """All that one or more arrows lead to."""
    seen: set[str] = set()
    waiting = [start]
    while waiting:
        fresh = graph.get(waiting.pop(), set()) - seen
        seen |= fresh
        waiting += fresh
    return seen


def circles(graph: Graph) -> set[frozenset[str]]:
    """The largest sets of two or more in which each leads to every other."""
    reached = {start: reach(graph, start) for start in graph}
    found = {frozenset(b for b in reached[a] if a in reached.get(b, ())) for a in graph}
    return {circle for circle in found if len(circle) > 1}


def part_of(table: Table, path: str) -> str | None:
    trees = [part for part in table if part.endswith("/*") and fnmatch(path, part)]
    return next((part for part in (path, os.path.dirname(path), *trees) if part in table), None)


def check_table(table: Table) -> Iterator[str]:
    graph = {a: {part_of(table, b) or b for b in uses.split()} for a, uses in table.items()}
    for circle in circles(graph):
        yield f"the table in layout.py has a circle: {', '.join(sorted(circle))}; remove an arrow"


def check_arrows(table: Table, sources: Sources) -> Iterator[str]:
    for file, includes in sources.items():
        if file.startswith("tests/"):
            continue
        part = part_of(table, file)
        if part is None:
            yield f"{file}:1: its folder is not in the layout; add it to scripts/lib/layout.py"
            continue
        allowed = {part, *table[part].split()}
        for line, header in includes:
            is_ruled = header in sources or header == "mpi.h" or f"tests/{header}" in sources
            if is_ruled and not allowed & {header, part_of(table, header)}:
                yield (
                    f"{file}:{line}: {part} may not include {header}; take what it needs as an "
                    "argument or a hook, or move that to a part that both may use "
                    "(scripts/lib/layout.py has the table)"
                )


def check_pure_includes(sources: Sources) -> Iterator[str]:
    graph = {file: {header for _, header in includes} for file, includes in sources.items()}
    for file in (file for file in sources if file.startswith(PURE)):
        for line, header in sources[file]:
            reached = [] if header.startswith(PURE) else [header, *sorted(reach(graph, header))]
            if impure := next(filter(IMPURE_HEADERS.fullmatch, reached), None):
                way = "" if impure == header else f", as it does through {header}"
                yield (
                    f"{file}:{line}: a core may not include {impure}{way}; "
                    "let its caller do that work, and pass in the result"
                )


def read_symbols(source: str, object_file: Path) -> Symbols:
    rows = [row.split() for row in run("nm", "--extern-only", "-P", object_file).splitlines()]
    needed = {name for name, kind, *_ in rows if kind in "Uwv"}
    return Symbols(source, {row[0] for row in rows} - needed, needed)


def read_programs(root: Path, build: Path) -> list[list[Symbols]]:
    """The objects of each program and shared library, in the order of its link."""
    steps = json.loads(run("ninja", "-C", build, "-t", "compdb"))
    objects: dict[str, list[Symbols]] = {}
    programs = []
    for step in steps:
        if step["output"].endswith(".o") and (build / step["output"]).is_file():
            source = os.path.relpath((build / step["file"]).resolve(), root.resolve())
            objects[step["output"]] = [read_symbols(source, build / step["output"])]
    links = [step for step in steps if step["output"] not in objects]
    for step in sorted(links, key=lambda step: not step["output"].endswith(".a")):
        linked = [each for word in shlex.split(step["command"]) for each in objects.get(word, [])]
        if step["output"].endswith(".a"):
            objects[step["output"]] = linked
        elif linked:
            programs.append(linked)
    return programs


def check_pure_calls(programs: list[list[Symbols]]) -> Iterator[str]:
    for source, _, needed in (each for program in programs for each in program):
        for name in filter(IMPURE_CALLS.fullmatch, needed if source.startswith(PURE) else ()):
            yield f"{source}: a core may not use {name}; leave that to its caller"


def module_of(file: str) -> str:
    return os.path.splitext(file)[0]


def module_arrows(sources: Sources, program: list[Symbols]) -> dict[tuple[str, str], str]:
    """Which module uses which, with one of the reasons."""
    arrows = {
        (module_of(file), module_of(header)): f"{os.path.basename(file)}:{line}"
        for file, includes in sources.items()
        for line, header in includes
        if header in sources
    }
    definers = {name: each.source for each in reversed(program) for name in each.defined}
    for source, _, needed in program:
        for name in sorted(needed & definers.keys()):
            arrows[module_of(source), module_of(definers[name])] = name
    return {(a, b): reason for (a, b), reason in arrows.items() if a != b}


def check_circles(sources: Sources, programs: list[list[Symbols]]) -> Iterator[str]:
    reported: set[frozenset[str]] = set()
    for program in sorted(programs, key=len, reverse=True):
        arrows = module_arrows(sources, program)
        graph: Graph = defaultdict(set)
        for a, b in arrows:
            graph[a].add(b)
        for circle in circles(graph):
            if len(circle) <= CIRCLE_MAX or any(circle <= other for other in reported):
                continue
            reported.add(circle)
            yield (
                f"{len(circle)} modules form a circle, and at most {CIRCLE_MAX} may; move what they "
                "share to a module that uses none of them, or have one take a hook:"
            ) + "".join(
                f"\n    {a} uses "
                + ", ".join(f"{b} ({arrows[a, b]})" for b in sorted(graph[a] & circle))
                for a in sorted(circle)
            )


def faults(table: Table, root: Path, build: Path) -> list[str]:
    sources = read_sources(root)
    programs = read_programs(root, build)
    if not programs:
        return [f"{build} holds no built program; build it first"]
    return [
        *check_table(table),
        *check_arrows(table, sources),
        *check_pure_includes(sources),
        *sorted(set(check_pure_calls(programs))),
        *check_circles(sources, programs),
    ]


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit("\n".join(faults(USES, Path(sys.argv[1]), Path(sys.argv[2]))) or 0)
