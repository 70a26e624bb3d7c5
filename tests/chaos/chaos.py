"""Runs one scenario on the hosts that `run` has made, and judges its history."""

import argparse
import inspect
import random
import sys
from collections import Counter
from collections.abc import Callable

import drills
from checker import violations
from history import Life
from long_job import long_job
from newcomer import newcomer
from storm import KINDS, storm
from sweep import SWEEP_KINDS, sweep
from testbed import Failure, Testbed, Traffic

SHOWN_MAX = 20


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/chaos/run")
    scenarios = parser.add_subparsers(required=True, metavar="SCENARIO")

    def add(scenario: Callable[..., None], **defaults: int | str) -> None:
        summary = (inspect.getdoc(scenario) or "").partition("\n")[0]
        options = scenarios.add_parser(scenario.__name__, help=summary, description=summary)
        options.set_defaults(scenario=scenario)
        defaults = {"seed": random.randrange(100_000), **vars(Traffic()), **defaults}
        for name, default in defaults.items():
            flag = "--" + name.replace("_", "-")
            options.add_argument(
                flag, type=type(default), default=default, help="default: %(default)s"
            )

    add(storm, faults=100, seconds=3600, kinds=",".join(KINDS), without="", period_ms=400)
    add(long_job, faults=200, longest_s=30, pause_ms=200, largest_bytes=2000)
    add(sweep, faults=200, kinds=",".join(SWEEP_KINDS), without="", pause_ms=200, largest_bytes=2000)
    add(newcomer, restarts=8, megabits=100, pause_ms=20, largest_bytes=2000)
    add(drills.recovery, rounds=2, pause_ms=5, largest_bytes=200_000)
    add(drills.engines, rounds=3, pause_ms=5)
    add(drills.topple, rounds=4, pause_ms=0, largest_bytes=4_000_000)
    add(drills.minority)
    add(drills.link)
    add(drills.hogs, seconds=60, per_core=4)
    # Larger messages would touch ever more of the links' fixed buffers, which looks like growth.
    add(drills.soak, joins=200, kills=200, pause_ms=10, largest_bytes=512)
    add(drills.races, rounds=10)
    return parser.parse_args()


def summarise(lives: list[Life]) -> str:
    outcomes = Counter(post.outcome for life in lives for post in life.posts)
    views = {stretch.view for life in lives for stretch in life.stretches}
    return (
        f"{outcomes['confirmed']} sends confirmed, {outcomes['refused']} refused, "
        f"{outcomes['unknown']} unknown; {sum(len(life.deliveries) for life in lives)} deliveries "
        f"in {len(views)} views"
    )


def main() -> int:
    arguments = vars(parse_arguments())
    scenario = arguments.pop("scenario")
    traffic = Traffic(arguments.pop("pause_ms"), arguments.pop("largest_bytes"))
    testbed = Testbed(arguments.pop("seed"), traffic)
    try:
        scenario(testbed, **arguments)
        lives = testbed.close()
        print(summarise(lives))
        problems = violations(lives)
    except Failure as failure:
        problems = [str(failure)]
        for host in testbed.members:
            status = host.status()
            problems.append(f"{host} is {status.get('detail')}; warnings: {status.get('warnings')}")
    problems += testbed.crashes()
    for problem in problems[:SHOWN_MAX]:
        print(f"FAILED: {problem}")
    print(f"seed {testbed.seed}: {'failed' if problems else 'every promise was kept'}")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
