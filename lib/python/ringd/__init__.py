"""A ring's messages, values, locks and barriers, through the daemon on this machine.

    with ringd.Client() as ring, ring.lock("deploy"):
        ring.put("version", "1.4")
        ring.send("deployed", channel="news")

This needs no MPI. ringd.mpi has the jobs that grow, shrink and outlive a crash.
"""

from ._client import ALL, LEFT, RIGHT, Client, Hold
from ._errors import (
    Absent,
    Closed,
    Conflict,
    Denied,
    Error,
    Expired,
    Invalid,
    NoDaemon,
    NoJob,
    Overrun,
    Refused,
    Timeout,
    Unknown,
    Unread,
)
from ._records import Claim, Entries, Entry, Event, Gap, Member, Members, Message, Step, View

__all__ = [
    "ALL", "LEFT", "RIGHT", "Client", "Hold",
    "Claim", "Entries", "Entry", "Event", "Gap", "Member", "Members", "Message", "Step", "View",
    "Absent", "Closed", "Conflict", "Denied", "Error", "Expired", "Invalid", "NoDaemon", "NoJob",
    "Overrun", "Refused", "Timeout", "Unknown", "Unread",
]
