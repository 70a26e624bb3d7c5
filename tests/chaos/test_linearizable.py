"""The registry's checker passes true records, and names what is wrong with each doctored one."""

import unittest

from linearizable import violations
from records import Records

# Each line begins with the clerk that printed it, and the time. The outcomes of b2 and c3 are
# unknown: b2 is made long afterwards, and c3 never. c2 and c4 overlap the commits that they miss.
TRUE_RECORDS = """
c 0 watch k 0
a 1 commit a1 k1:0:put k2::put ra::put
a 2 done a1 3 0
c 2.5 changes k1:3:a1 k2:3:a1
b 3 commit b1 k1:0:put rb::put
b 4 conflict b1 k1 3
b 5 commit b2 k2::delete k3::delete rb::put
b 6 unknown b2
c 7 commit c1 k1::put rc::put
c 8 refused c1
a 9 commit a2 k1:3:put k2:3: ra::put
c 9.5 get c2 k1
a 10 done a2 5 0
c 11 done c2 ? k1:3:a1
c 11.5 changes k1:5:a2
c 12 commit c3 k3::put rc::put
c 13 unknown c3
a 14 list a3 k
a 15 done a3 6 k1:5:a2 k2:3:a1
a 16 get a4 k2
a 17 done a4 ?
c 17.5 changes k2:7:-
a 18 commit a5 k1::delete ra::put
c 18.5 get c4 k1
a 19 done a5 8 1
c 19.5 done c4 7 k1:5:a2
c 20 expired
c 21 watch k 8
a 22 list a6 r
a 23 done a6 8 ra:8:a5 rb:7:b2
a 1 holding x 10 1
a 2 holding x 10 1
b 1.5 holding y 11 1.5
b 3 holding x 12 2.5
"""

# What is wrong; the text that is replaced, and by what; and words that the verdict must have.
DOCTORED = [
    ("a value from nowhere", "c2 ? k1:3:a1", "c2 ? k1:3:z9", "nobody wrote"),
    ("a value under another key", "done a4 ?", "done a4 ? k2:5:a2", "nobody wrote"),
    ("a refused commit is made", "c2 ? k1:3:a1", "c2 ? k1:4:c1", "was turned down"),
    ("a conflict is made", "rb:7:b2", "rb:4:b1", "was turned down"),
    ("members differ on a revision", "c2 ? k1:3:a1", "c2 ? k1:2:a1", "has revision 3, yet"),
    ("a revision is used twice", "rb:7:b2", "rb:8:b2", "share revision 8"),
    ("a swap ignores its condition", "k1:3:put", "k1:0:put", "though k1 was at 3"),
    ("a swap ignores its other key", "k2:3: ", "k2:2: ", "though k2 was at 3"),
    ("a conflict for nothing", "b1 k1:0:put", "b1 k1:3:put", "stale or false"),
    ("a conflict with a false revision", "b1 k1 3", "b1 k1 4", "stale or false"),
    ("a false count of deletions", "a5 8 1", "a5 8 0", "deleted 1 keys"),
    ("a stale read", "c 9.5 get", "c 10.5 get", "stale or false"),
    ("a stale read that admits its revision", "c 18.5 get", "c 19.2 get", "stale or false"),
    ("a stale read that claims a new revision", "c4 7", "c4 8", "stale or false"),
    ("a read goes back on a read", "a 17 done a4 ?",
     "a 17 done a4 ?\nb 17.1 get b3 k2\nb 17.2 done b3 ? k2:3:a1", "stale or false"),
    ("a read from the future", "a 17 done a4 ?",
     "a 17 done a4 ?\nb 17.1 get b3 k1\nb 17.2 done b3 ?", "yet it has revision 8"),
    ("half a commit is listed", "a3 6 k1:5:a2 k2:3:a1", "a3 6 k1:5:a2", "stale or false"),
    ("a confirmed commit is lost", "a6 8 ra:8:a5", "a6 8 ra:5:a2", "stale or false"),
    ("a key vanishes", " rb:7:b2", "", "stale or false"),
    ("revisions against the clock", "a 9 commit", "a 8.5 commit a7 k4::put\na 8.6 done a7 6 0\n"
     "a 9 commit", "yet it has revision 5"),
    ("an unknown commit before its call", "b 5 commit", "b 17.2 commit", "yet it has revision 7"),
    ("a watch skips a revision", "c 11.5 changes k1:5:a2\n", "", "missed"),
    ("a watch gives half a commit", "changes k1:3:a1 k2:3:a1", "changes k1:3:a1", "missed"),
    ("a watch repeats itself", "changes k1:5:a2", "changes k1:5:a2 k1:5:a2", "twice"),
    ("a watch out of order", "changes k2:7:-", "changes k2:7:- k1:5:a2", "backwards"),
    ("a watch invents a change", "changes k2:7:-", "changes k2:7:- k1:7:-", "not due"),
    ("a watch starts too early", "watch k 0", "watch k 3", "not due"),
    ("two holders", "x 12 2.5", "x 12 1.9", "two holders"),
    ("a fence repeats", "x 12 2.5", "x 10 2.5", "did not rise"),
]


def judge(text: str) -> list[str]:
    records = Records()
    for line in text.strip().splitlines():
        records.read(*line.split(" ", 1))
    return violations(records)


class Checker(unittest.TestCase):
    def test_true_records_pass(self) -> None:
        self.assertEqual(judge(TRUE_RECORDS), [])

    def test_doctored_records_fail(self) -> None:
        for name, old, new, words in DOCTORED:
            with self.subTest(name):
                self.assertEqual(TRUE_RECORDS.count(old), 1)
                self.assertIn(words, "\n".join(judge(TRUE_RECORDS.replace(old, new))))


if __name__ == "__main__":
    unittest.main()
