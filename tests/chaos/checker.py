"""Judges a history against the ring's promises. It knows only what clients can see."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from history import TO_ALL, Delivery, Label, Life, Post, Stretch

ENDLESS = 2**64  # beyond any seq


def violations(lives: Sequence[Life]) -> list[str]:
    """Every broken promise, as "PROMISE: details". `lives` are in the order of their starts."""
    return list(_Checker(lives).run())


class _Checker:
    def __init__(self, lives: Sequence[Life]) -> None:
        self.lives = lives
        self.senders = {life.witness: life for life in lives}
        self.posts: dict[Label, Post] = {
            Label(life.witness, number): post
            for life in lives
            for number, post in enumerate(life.posts)
        }
        self.receivers: dict[Label, list[Life]] = defaultdict(list)
        self.ranks: dict[str, int] = {}  # by node, as its messages tell
        self.members: dict[int, tuple[int, ...]] = {}  # by view
        self.orders: dict[int, dict[int, Label]] = defaultdict(dict)  # by view, then by seq

    def run(self) -> Iterator[str]:
        for life in self.lives:
            yield from (f"stream: {life}: {oddity}" for oddity in life.oddities)
            for delivery in life.deliveries:
                yield from self.check_delivery(life, delivery)
            for stretch in life.stretches:
                yield from self.merge(life, stretch)
        yield from self.check_ranks()
        yield from self.check_total_order()
        for life in self.lives:
            yield from self.check_views(life)
            yield from self.check_stretches(life)
        yield from self.check_direct_messages()
        for label, post in self.posts.items():
            yield from self.check_outcome(label, post)

    def check_delivery(self, life: Life, delivery: Delivery) -> Iterator[str]:
        label = delivery.label
        post = self.posts.get(label)
        if not post:
            yield f"integrity: {life} got {label}, which nobody sent"
            return
        sent_type = "A" if post.to == TO_ALL else "B"
        if not delivery.intact or (delivery.size, delivery.type) != (post.size, sent_type):
            yield f"integrity: {life} got {label} altered"
        if any(receiver is life for receiver in self.receivers[label]):
            yield f"once: {life} got {label} twice"
        self.receivers[label].append(life)
        node = self.senders[label.witness].node
        if self.ranks.setdefault(node, delivery.origin) != delivery.origin:
            yield f"ranks: {node} was rank {self.ranks[node]}, but {delivery.origin} in {label}"

    def merge(self, life: Life, stretch: Stretch) -> Iterator[str]:
        """Two rings would count their views and messages on from the same numbers."""
        members = self.members.setdefault(stretch.view, stretch.ranks)
        if members != stretch.ranks:
            yield f"one ring: view {stretch.view} is {members}, but {stretch.ranks} at {life}"
        for delivery in stretch.broadcasts:
            label = self.orders[stretch.view].setdefault(delivery.seq, delivery.label)
            if label != delivery.label:
                yield (
                    f"one order: seq {delivery.seq} of view {stretch.view} is {label}, "
                    f"but {delivery.label} at {life}"
                )
            if delivery.origin not in members:
                yield f"one ring: {delivery.label} came from outside view {stretch.view}"

    def check_ranks(self) -> Iterator[str]:
        holders: dict[int, str] = {}
        for node, rank in self.ranks.items():
            if holders.setdefault(rank, node) != node:
                yield f"ranks: both {holders[rank]} and {node} were given rank {rank}"
        for view, members in self.members.items():
            if list(members) != sorted(set(members)):
                yield f"ranks: view {view} is not in the order of ranks: {members}"

    def check_total_order(self) -> Iterator[str]:
        placed: set[Label] = set()
        latest: dict[str, Label] = {}
        for view, order in sorted(self.orders.items()):
            for _, label in sorted(order.items()):
                if label not in self.posts:
                    continue
                node = self.senders[label.witness].node
                if label in placed:
                    yield f"once: {label} has a second place, in view {view}"
                elif label < latest.get(node, label):
                    yield f"sender's order: {label} came after {latest[node]}, in view {view}"
                placed.add(label)
                latest[node] = label

    def check_views(self, life: Life) -> Iterator[str]:
        """A gap is told when the node was out, and only then, so that it can excuse no loss."""
        for old, new in pairwise(life.stretches):
            step = f"{life} went from view {old.view} to {new.view}"
            if new.view <= old.view:
                yield f"one order: {step}"
            elif new.view > old.view + 1 and not new.after_gap:
                yield f"gaps: {step}, and was told of no gap"
            elif new.view == old.view + 1 and new.after_gap and old.whole:
                yield f"gaps: {step}, and was told of a gap though it was never out"
            if life.node in self.ranks and self.ranks[life.node] not in new.ranks:
                yield f"one ring: {step}, which it is not in"

    def check_stretches(self, life: Life) -> Iterator[str]:
        """Each is a run of its view's order: from the start if whole, to the end if it stayed."""
        previous_seq = 0
        for index, stretch in enumerate(life.stretches):
            seqs = [delivery.seq for delivery in stretch.broadcasts]
            previous_seq = 0 if stretch.after_gap else previous_seq
            if any(a >= b for a, b in pairwise([previous_seq, *seqs])):
                yield f"one order: seq does not ascend at {life}, in view {stretch.view}"
            previous_seq = max(seqs, default=previous_seq)

            stayed = index + 1 < len(life.stretches) and not life.stretches[index + 1].after_gap
            order = self.orders[stretch.view]
            first = 0 if stretch.whole else min(seqs, default=ENDLESS)
            last = ENDLESS if stayed else max(seqs, default=0)
            missed = [seq for seq in order.keys() - seqs if first <= seq <= last]
            if missed:
                yield (
                    f"no loss: {life} missed {order[min(missed)]} of view {stretch.view}, "
                    f"and {len(missed) - 1} more"
                )

    def check_direct_messages(self) -> Iterator[str]:
        latest: dict[tuple[str, str], Label] = {}
        for life in self.lives:
            for label in (delivery.label for delivery in life.deliveries if delivery.type == "B"):
                if label not in self.posts:
                    continue
                to = self.posts[label].to
                if to >= 0 and self.ranks.get(life.node, to) != to:
                    yield f"target: {label} was for rank {to}, and reached {life}"
                if self.receivers[label][0] is not life:
                    yield f"once: {label} reached {self.receivers[label][0]}, and {life} too"
                pair = (self.senders[label.witness].node, life.node)
                if label < latest.get(pair, label):
                    yield f"sender's order: {label} came after {latest[pair]}, at {life}"
                latest[pair] = label

    def check_outcome(self, label: Label, post: Post) -> Iterator[str]:
        sender = self.senders[label.witness]
        receivers = self.receivers[label]
        if not post.outcome:
            yield f"outcomes: {label} of {sender} never got one"
        elif post.outcome == "refused" and receivers:
            yield f"outcomes: {label} was refused, but reached {receivers[0]}"
        elif post.outcome == "confirmed":
            # Once a broadcast is in its view's order, check_stretches() sees to the other members.
            if post.to == TO_ALL:
                held = any(receiver is sender for receiver in receivers)
            else:
                held = bool(receivers) or self.target_was_unwatched(post)
            if not held:
                yield f"no loss: {label} of {sender} was confirmed, but not delivered"

    def target_was_unwatched(self, post: Post) -> bool:
        """Whether it may have come between its target's start and the witness's subscription."""
        return any(
            life.started < post.outcome_time
            and post.time < min(life.subscribed, life.ended)
            and (post.to < 0 or self.ranks.get(life.node, post.to) == post.to)
            for life in self.lives
        )
