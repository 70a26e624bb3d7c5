"""ringctl(1): io and io plan."""

from typing import Any

from daemons import MPI_SETTINGS, Lab
from shapes import TEXT, Each, check
from table import case, guest
from tap import contains, same


def domains(*spans: tuple[int, int]) -> list[dict[str, int]]:
    return [
        {"rank": rank, "first": first, "last": last, "bytes": last - first + 1}
        for rank, (first, last) in enumerate(spans)
    ]


@case
def io_reports_on_a_traced_job(lab: Lab) -> None:
    a, b = lab.ring("ab")
    for name, calls in ("many", 10), ("one", 1):
        a.ctl("run", *MPI_SETTINGS, "--trace-io", "--", guest(), "write", lab.work / name, calls)
    check(
        "io",
        b.ask("io"),
        {
            "job": 2,
            "files": [
                {
                    "path": str(lab.work / "one"),
                    "hints": {"cb_nodes": "2"},
                    "ignored_hints": [{"key": "no_such_hint"}],
                    "aggregators": [{"rank": 0, "node": "a"}, {"rank": 1, "node": "b"}],
                    "totals": [{"op": "write", "calls": 1, "bytes": 400}],
                    "advice": list,
                    "calls": [
                        {
                            "op": "write",
                            "two_phase": True,
                            "reason": "interleaved",
                            "domains": domains((0, 199), (200, 399)),
                        }
                    ],
                }
            ],
        },
    )
    check(
        "io", b.ask("io", 1, "--offset", "1K"), {"job": 1, "handlers": [{"rank": 1, "node": "b"}]}
    )
    assert "call 10," not in b.ctl("io", 1).out
    contains(b.ctl("io", 1, "--all").out, "call 10,")
    b.ctl("io", "--html", "page.html")
    contains((lab.work / "page.html").read_text(), "<svg", str(lab.work / "one"))


@case
def io_plan_works_out_a_call_that_is_not_run(lab: Lab) -> None:
    a, _, _ = lab.ring("abc")
    nowhere = lab.node("z")
    hosts = lab.file("hosts", "x:2\ny:2\n")

    def plan(*words: object) -> Any:
        return nowhere.ask("io", "plan", "--hostfile", hosts, *words)["files"][0]

    def spans(file: Any) -> list[tuple[int, int]]:
        return [(domain["first"], domain["last"]) for domain in file["calls"][0]["domains"]]

    for unit, half in ("K", 1 << 10), ("M", 1 << 20), ("G", 1 << 30), ("T", 1 << 40):
        same(spans(plan("--range", f"2{unit}")), [(0, half - 1), (half, 2 * half - 1)])
    for covered in "100+200", "100-299":
        same(spans(plan("--range", covered)), [(100, 199), (200, 299)])
    same(
        spans(plan("--range", 400, "--hint", "cb_config_list=*:2", "--hint", "cb_nodes=4")),
        [(0, 99), (100, 199), (200, 299), (300, 399)],
    )
    check(
        "io",
        plan("--range", 400, "--piece", 100, "--read"),
        {"calls": [{"op": "read", "two_phase": False, "reason": "not_interleaved"}]},
    )
    same(plan("--range", "3M")["advice"], [])
    check(
        "io",
        plan("--range", "3M", "--stripe", "1M"),
        {"advice": Each({"text": TEXT, "hints": {"striping_unit": "1048576"}})},
    )
    on_ring = a.ask(
        "io", "plan", "--range", 300, "-n", 3, "--nodes", "b,c", "--hint", "cb_config_list=*:*"
    )
    check(
        "io", on_ring, {"job": None, "files": [{"aggregators": [{"node": name} for name in "bcb"]}]}
    )
