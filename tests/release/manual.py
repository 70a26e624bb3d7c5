"""Usage: manual.py [WORD]

Runs the cases in table/ against real daemons, and checks that together they have used every name
in each release's man pages. With a word, runs only the cases that have it in their titles."""

import sys
from collections.abc import Callable
from pathlib import Path

from builds import HERE, Build, build_under_test
from daemons import Lab, open_lab, used
from table import CASES, daemon, elastic, jobs, machine, membership, messages, tracing, watching
from tap import Report, Skip, title_of

TOPICS = membership, messages, jobs, elastic, tracing, watching, daemon, machine  # they fill CASES

NOT_RUN_HERE = {
    "file: /etc/default/ringd": "enrolment needs systemd; see tests/install/systemd.sh",
    "ringd: systemctl reload ringd": "the same",
    "ringctl doctor: sudo": "another program",
}


def run_case(build: Build, case: Callable[[Lab], None], skipped: list[str]) -> None:
    before = set(used)
    try:
        with open_lab(build) as lab:
            case(lab)
    except Skip:
        skipped.append(case.__name__)
        raise
    except Exception:
        used.intersection_update(before)
        raise


def check_coverage(names_file: Path, skipped: list[str]) -> None:
    names = set(names_file.read_text().splitlines())
    missing = sorted(names - used - NOT_RUN_HERE.keys())
    if missing and skipped:
        raise Skip(f"{len(skipped)} cases were skipped, and these not used: {'; '.join(missing)}")
    assert not missing, "no case that passed has used:\n" + "\n".join(missing)
    print(f"# {len(names & used)} of {len(names)} names were used")


def main(word: str) -> int:
    build = build_under_test()
    report = Report()
    skipped: list[str] = []
    for case in CASES:
        if word in title_of(case):
            report.run(title_of(case), run_case, build, case, skipped)
    for names_file in [] if word else sorted(HERE.glob("fixtures/*/names.txt")):
        report.run(
            f"the cases cover the man pages of {names_file.parent.name}",
            check_coverage,
            names_file,
            skipped,
        )
    return report.end()


if __name__ == "__main__":
    sys.exit(main(" ".join(sys.argv[1:])))
