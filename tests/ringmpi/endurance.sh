#!/bin/bash
# The long checks of elastic jobs, driven only by "ringd --join" and "ringctl leave". They take a
# few minutes, and are run by hand, as root, after a build.
# shellcheck source=tests/ringmpi/common.sh
source "$(dirname "$0")/common.sh"

solve() {
    begin a run --elastic --copy -- "$examples/heat" -u stop -p 50 -o "$PWD/cells"
}

the_solver_grows_from_2_to_6_and_shrinks_to_3() {
    join a b
    solve
    has_size 2
    join c d e f
    has_size 6
    leave b d f
    has_size 3
    finish_like_serial
}

# The eldest but one leaves each time, so that every round closes ranks up.
the_solver_survives_30_rounds() {
    local eldest=(c e) round
    solve
    has_size 3
    for round in {1..30}; do
        join "r$round"
        eldest+=("r$round")
        has_size 4
        leave "${eldest[round - 1]}"
        has_size 3
    done
    finish_like_serial
    leave r29 r30
}

the_ring_example_loses_no_message_in_20_joins() {
    local round
    begin a run --elastic --copy -- "$examples/traffic" stop
    has_size 1
    for round in {1..20}; do
        join "t$round"
        has_size $((round + 1))
    done
    finish_without_loss
}

run_cases \
    the_solver_grows_from_2_to_6_and_shrinks_to_3 \
    the_solver_survives_30_rounds \
    the_ring_example_loses_no_message_in_20_joins
