#!/bin/bash
# Usage: examples.sh MPIEXEC EXAMPLES
#
# The examples under plain mpiexec, where a job never changes size.
set -uo pipefail
mpiexec=$1 examples=$2 number=0

# expect NAME PROCESSES [ARGUMENT...]: the example prints the lines of standard input, in any order.
expect() {
    local verdict=ok
    diff <(sort) <(timeout 60 "$mpiexec" -iface lo -n "$2" "$examples/$1" "${@:3}" </dev/null 2>&1 |
        sort || echo failed) >&2 || verdict='not ok'
    echo "$verdict $((++number)) - $1 on $2"
}

echo 1..6
for processes in 1 3; do
    expect heat $processes -r 7 -c 5 -s 25 <<LINES
step 0: $processes processes
$("$examples/heat" -1 -r 7 -c 5 -s 25)
LINES
done

# In each of 20 rounds, 2 processes start 4 type A of 2 hops each, and 8 type B.
expect traffic 2 <<LINES
round 0: 2 processes
result: 640 sent, 640 received, 0 of them on replaced links
LINES

expect grow 2 2 </dev/null

expect isolate 4 <<LINES
client 0 is isolated, in a group of 1
server heard: hello from client 1
client 2 opted out
LINES

expect scatter 3 <<LINES
string 0: "A"
string 1: "RING"
string 2: ""
string 3: "OF UNEQUAL"
string 4: "STRINGS"
particle p: 0.5 1
particle e: 1.5 3
particle n: 4 5
particle a: 7 7
row 0: 1 2 3 4
row 1: 11 22 33 44
LINES
