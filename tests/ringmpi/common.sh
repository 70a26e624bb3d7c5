# shellcheck shell=bash
# What the tests of elastic jobs add to those of jobs in general.
# shellcheck source=tests/jobs/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../jobs/common.sh"
examples=$netns_build/tests/ringmpi # built with handles.c
# shellcheck disable=SC2034 # for the scripts that source this file
member=$netns_build/tests/ringmpi/member

leave() {
    local name
    for name; do
        on "$name" leave >/dev/null
        wait "${netns_pid[$name]}"
        members=$((members - 1))
    done
}

# latest_line_is REGEX GLOB
latest_line_is() {
    # shellcheck disable=SC2053 # the second argument is a pattern
    [[ $(grep -s -- "$1" log | tail -n 1) == $2 ]]
}

# has_size N: wait until an example says that it has N processes.
has_size() {
    netns_until 30 latest_line_is ' processes$' "*: $1 processes"
}

# has_ids ID...: wait until the member program says that the job is these, in rank order.
has_ids() {
    netns_until 30 latest_line_is '^ids:' "ids: $*"
}

finish() {
    touch stop
    ends_with 0
}

# Stop the solver, and compare its cells with those of as many steps taken serially.
finish_like_serial() {
    finish
    local steps
    steps=$(sed -n 's/^result: \([0-9]*\) steps.*/\1/p' log)
    same "$(grep '^result' log)" "$("$examples/heat" -1 -s "$steps" -o serial)"
    cmp cells serial
    echo "# $(grep '^result' log), after $(($(grep -c ' processes$' log) - 1)) changes"
}

# Stop the ring example, which has checked every message's number as it went.
finish_without_loss() {
    finish
    local sent received drained
    read -r _ sent _ received _ drained _ < <(grep '^result' log)
    same "$sent" "$received"
    ((drained > 0))
    echo "# $(grep '^result' log)"
}
