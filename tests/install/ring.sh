#!/bin/bash
# Usage: ring.sh JOB
#
# Runs two installed daemons on loopback, a message between them, and the compiled job.c on both.
set -euo pipefail

work=$(mktemp -d)
daemons=()
trap '(($? == 0)) || tail "$work"/*.log; kill "${daemons[@]}"; wait; rm -r "$work"' EXIT

# start NAME PORT MEMBERS [FLAG...]
start() {
    ringd --name "$1" --listen "127.0.0.1:$2" --state-dir "$work/$1" --key-file "$work/key" \
        --socket "$work/$1.sock" "${@:4}" 2>"$work/$1.log" &
    daemons+=($!)
    ringctl --socket "$work/$1.sock" wait --members "$3" --timeout 60
}

start a 7471 1
start b 7472 2 --join 127.0.0.1:7471
ringctl --socket "$work/a.sock" send hello
ringctl --socket "$work/b.sock" recv --replay --count 1 --timeout 30 | grep hello
ringctl --socket "$work/b.sock" run -n 4 -- "$1" | grep -x '4 ranks add up to 6'
