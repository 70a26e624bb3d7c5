"""The checker passes a true history, and names the promise that each doctored one breaks."""

import unittest

from checker import violations
from history import Life

# Three nodes. c is cut off during view 3, misses view 4 and returns in view 5. Each line begins
# with the witness that printed it, and the time.
TRUE_HISTORY = """
1 1 subscribed
2 1 subscribed
3 1 subscribed
1 1 view 2 0 1
2 1 view 2 0 1
1 2 view 3 0 1 2
2 2 view 3 0 1 2
3 2 view 3 0 1 2
1 3 post 0 -1 10
1 3 post 1 -1 10
3 3 post 0 -1 10
3 4 A 3 0 2 1 10 intact
1 4 A 3 0 2 1 10 intact
2 4 A 3 0 2 1 10 intact
1 4 A 1 0 0 2 10 intact
2 4 A 1 0 0 2 10 intact
1 4 A 1 1 0 4 10 intact
2 4 A 1 1 0 4 10 intact
1 5 outcome 0 confirmed
1 5 outcome 1 confirmed
3 5 outcome 0 confirmed
3 5 post 1 -1 10
3 5 outcome 1 unknown
3 5 post 2 -1 10
3 5 outcome 2 refused
1 6 view 4 0 1
2 6 view 4 0 1
2 7 post 0 0 20
2 7 post 1 0 20
1 7 B 2 0 1 0 20 intact
1 7 B 2 1 1 0 20 intact
2 7 outcome 0 confirmed
2 7 outcome 1 confirmed
3 8 gap
1 8 view 5 0 1 2
2 8 view 5 0 1 2
3 8 view 5 0 1 2
2 9 post 2 -1 10
1 9 A 2 2 1 5 10 intact
2 9 A 2 2 1 5 10 intact
2 9 outcome 2 confirmed
"""

# What is done, the promise that it breaks, and the edits as (old, new) pairs.
DOCTORED: list[tuple[str, str, list[tuple[str, str]]]] = [
    ("a hole", "no loss", [("2 4 A 1 0 0 2 10 intact", "")]),
    ("a member that stays misses the last", "no loss", [("2 4 A 1 1 0 4 10 intact", "")]),
    ("a member misses the first", "no loss", [("2 4 A 3 0 2 1 10 intact", "")]),
    ("a confirmed A reaches nobody", "no loss", [("outcome 1 unknown", "outcome 1 confirmed")]),
    ("a confirmed B reaches nobody", "no loss", [("1 7 B 2 1 1 0 20 intact", "")]),
    ("only the excluded deliver", "no loss", [("3 8 gap", "3 8 A 3 1 2 9 10 intact\n3 8 gap")]),
    ("an A is doubled", "once", [("2 9 outcome", "2 9 A 2 2 1 6 10 intact\n2 9 outcome")]),
    ("an A comes in two views", "once", [("2 9 post", "3 9 A 1 1 0 6 10 intact\n2 9 post")]),
    ("a B is doubled", "once", [("3 8 gap", "3 8 gap\n1 8 B 2 1 1 0 20 intact")]),
    ("a B reaches two nodes", "once", [("3 8 gap", "3 8 gap\n2 8 B 2 1 1 0 20 intact")]),
    ("a B goes astray", "target", [("1 7 B 2 1", "2 7 B 2 1")]),
    ("two members disagree", "one order", [("2 4 A 3 0 2 1", "2 4 A 3 0 2 2")]),
    ("seq goes back", "one order", [("A 2 2 1 5", "A 2 2 1 3")]),
    ("a view goes back", "one order", [("2 9 outcome", "1 9 view 4 0 1\n2 9 outcome")]),
    ("As swap", "sender's order", [("A 1 0 0 2", "A 1 1 0 2"), ("A 1 1 0 4", "A 1 0 0 4")]),
    ("Bs swap", "sender's order", [("B 2 1 1", "B 2 9"), ("B 2 0", "B 2 1"), ("B 2 9", "B 2 0 1")]),
    ("the minority goes on", "one ring", [("3 8 gap", "3 6 view 4 2\n3 8 gap")]),
    ("an outsider is heard", "one ring", [("2 7 post 0", "1 7 A 3 1 2 5 10 intact\n2 7 post 0")]),
    ("a view without the node", "one ring", [("3 8 gap", "3 8 view 4 0 1")]),
    ("no gap is told", "gaps", [("3 8 gap", "")]),
    ("a gap hides a loss", "gaps", [("2 4 A 1 1 0 4 10 intact", "2 4 gap")]),
    ("a refused one arrives", "outcomes", [("1 5 outcome 0 confirmed", "1 5 outcome 0 refused")]),
    ("a send never ends", "outcomes", [("3 5 outcome 1 unknown", "")]),
    ("bytes change", "integrity", [("2 9 A 2 2 1 5 10 intact", "2 9 A 2 2 1 5 10 damaged")]),
    ("a message is cut", "integrity", [("B 2 0 1 0 20", "B 2 0 1 0 19")]),
    ("a message is made up", "integrity", [("3 8 gap", "3 8 gap\n1 8 B 2 7 1 0 20 intact")]),
    ("a rank changes", "ranks", [("A 2 2 1 5", "A 2 2 2 5")]),
    ("a rank is given twice", "ranks", [("A 3 0 2 1", "A 3 0 1 1")]),
    ("the ring is out of order", "ranks", [("view 5 0 1 2", "view 5 0 2 1")]),
    ("a subscriber is cut off", "stream", [("2 9 outcome", "3 9 end overrun\n2 9 outcome")]),
    ("a message comes in a gap", "stream", [("3 8 gap", "3 8 gap\n3 8 A 1 0 0 2 10 intact")]),
]


def broken_promises(edits: list[tuple[str, str]]) -> set[str]:
    text = TRUE_HISTORY
    for old, new in edits:
        assert old in text, old
        text = text.replace(old, new)
    lives = [Life(number, node, 0) for number, node in enumerate("abc", 1)]
    for line in filter(None, text.splitlines()):
        witness, rest = line.split(maxsplit=1)
        lives[int(witness) - 1].read(rest)
    return {violation.partition(":")[0] for violation in violations(lives)}


class CheckerTest(unittest.TestCase):
    def test_a_true_history_passes(self) -> None:
        self.assertEqual(broken_promises([]), set())

    def test_a_message_from_before_the_subscription_is_no_loss(self) -> None:
        unseen = [("1 7 B 2 0 1 0 20 intact", ""), ("1 1 subscribed", "1 7.5 subscribed")]
        self.assertEqual(broken_promises(unseen), set())

    def test_doctored_histories_are_caught(self) -> None:
        for doctoring, promise, edits in DOCTORED:
            with self.subTest(doctoring):
                self.assertIn(promise, broken_promises(edits))


if __name__ == "__main__":
    unittest.main()
