"""repeat.py SECONDS COMMAND...: run it over and over, and print the median of its times."""

import os
import shutil
import sys
import time
from statistics import median

RUNS_MIN = 5


def main(seconds: float, command: list[str]) -> None:
    program = shutil.which(command[0]) or command[0]
    environment = dict(os.environ)
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    times: list[float] = []
    while sum(times) < seconds or len(times) < RUNS_MIN:
        start = time.monotonic()
        _, status = os.waitpid(os.posix_spawn(program, command, environment, file_actions=quiet), 0)
        times.append(time.monotonic() - start)
        if status:
            sys.exit(f"{command} failed")
    print(f"{median(times):.6f}")


if __name__ == "__main__":
    main(float(sys.argv[1]), sys.argv[2:])
