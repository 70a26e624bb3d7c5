"""Print the closing line of a test run, given Meson's testlog.json.

Meson counts programs; this counts the cases that they report in TAP. A program that reports none
is one case, and so is a crash or a timeout that no failed case accounts for.
"""

import json
import re
import sys
from collections import Counter

CASE = re.compile(r"^(ok|not ok)\b(.*)$", re.MULTILINE)


def count_cases(result: str, output: str) -> Counter[str]:
    cases: Counter[str] = Counter()
    for verdict, rest in CASE.findall(output):
        if verdict == "not ok":
            cases["failed"] += 1
        else:
            cases["skipped" if "# skip" in rest.lower() else "passed"] += 1
    outcome = {"OK": "passed", "SKIP": "skipped"}.get(result, "failed")
    cases[outcome] = max(cases[outcome], 1)
    return cases


def main() -> int:
    total: Counter[str] = Counter()
    with open(sys.argv[1], encoding="utf-8") as log:
        for program in map(json.loads, log):
            total += count_cases(program["result"], program.get("stdout") or "")
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] or not total["passed"] else 0


if __name__ == "__main__":
    sys.exit(main())
