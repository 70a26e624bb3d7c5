#!/usr/bin/env python3
"""Everyone draws the next ticket, and hears who drew which: a lock, a value and messages. No MPI.

    ringctl exec -- python3 /path/to/tickets.py NODES
"""

import argparse
import sys

import ringd


def draw(ring: ringd.Client) -> int:
    with ring.lock("tickets"):
        try:
            ticket = int(ring.get("tickets/last").value) + 1
        except ringd.Absent:
            ticket = 1
        ring.put("tickets/last", str(ticket))
        ring.send(str(ticket), channel="tickets")
    return ticket


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("count", type=int, help="how many take part")
    count = parser.parse_args().count
    with ringd.Client() as ring:
        names = {member.rank: member.name for member in ring.members().members}
        ring.subscribe("tickets")
        ring.barrier("tickets", count, timeout=60)  # now all are listening
        mine = draw(ring)
        heard: list[str] = []
        while len(heard) < count:
            if isinstance(event := ring.receive(timeout=60), ringd.Message):
                heard.append(f"{event.data.decode()} to {names[event.sender]}")
    print(f"drew {mine}; heard {', '.join(heard)}")


if __name__ == "__main__":
    try:
        main()
    except ringd.Error as error:
        sys.exit(f"tickets: {error}")
