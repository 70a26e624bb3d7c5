"""What the clients of a ring sent and saw, read from the lines that witness.c prints."""

from dataclasses import dataclass, field
from typing import NamedTuple

TO_ALL = -1  # targets below this one are "left" and "right"


class Label(NamedTuple):
    """Names a message. Witnesses are numbered as they start, so one node's labels ascend."""

    witness: int
    number: int

    def __str__(self) -> str:
        return f"message {self.witness}.{self.number}"


@dataclass(slots=True)
class Post:
    to: int
    size: int
    time: float
    outcome: str = ""
    outcome_time: float = float("inf")


class Delivery(NamedTuple):
    type: str
    label: Label
    origin: int
    seq: int
    size: int
    intact: bool
    time: float


@dataclass
class Stretch:
    """What one subscriber saw from one view's event to the next."""

    view: int
    ranks: tuple[int, ...]
    whole: bool  # it was subscribed when the view began
    after_gap: bool
    broadcasts: list[Delivery] = field(default_factory=list)


@dataclass
class Life:
    """One run of one daemon, as its witness tells it."""

    witness: int
    node: str  # a machine that leaves the ring is another node when it joins again
    started: float
    subscribed: float = float("inf")
    ended: float = float("inf")
    hushed: bool = False
    posts: list[Post] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    stretches: list[Stretch] = field(default_factory=list)
    in_gap: bool = False
    oddities: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.node} (witness {self.witness})"

    def read(self, line: str) -> None:
        stamp, event, *words = line.split()
        time = float(stamp)
        if event in ("A", "B"):
            witness, number, origin, seq, size = map(int, words[:-1])
            label, intact = Label(witness, number), words[-1] == "intact"
            self._deliver(Delivery(event, label, origin, seq, size, intact, time))
        elif event == "post":
            self.posts.append(Post(int(words[1]), int(words[2]), time))
        elif event == "outcome":
            post = self.posts[int(words[0])]
            post.outcome, post.outcome_time = words[1], time
        elif event == "view":
            view, *ranks = map(int, words)
            whole = bool(self.stretches) or self.in_gap
            self.stretches.append(Stretch(view, tuple(ranks), whole, self.in_gap))
            self.in_gap = False
        elif event == "gap":
            self.in_gap = True
        elif event == "subscribed":
            self.subscribed = time
        elif event == "hushed":
            self.hushed = True
        elif event == "end":
            self.ended, self.hushed = time, True
            if words:
                self.oddities.append(f"its subscription failed: {' '.join(words)}")
        else:
            raise ValueError(f"{self} printed {line!r}")

    def _deliver(self, delivery: Delivery) -> None:
        self.deliveries.append(delivery)
        if self.in_gap or not self.stretches:
            self.oddities.append(f"{delivery.label} came outside any view")
        elif delivery.type == "A":
            self.stretches[-1].broadcasts.append(delivery)
