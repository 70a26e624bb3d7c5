#!/bin/bash
# Every way for a job to be cut short ends it on all nodes, says why, and leaves nothing behind.
# Each case has a new ring, so they can run singly and in any order.
# shellcheck disable=SC2016 # single quotes keep variables for the jobs' shells
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"

# begin_job NAME [OPTION...]: a copied MPI program, with a child that escapes to its own session.
begin_job() {
    begin "$1" run --name victim --copy --copy-file "$guest" "${@:2}" -- \
        sh -c 'setsid sleep 600 & exec ./guest hang wait'
    netns_until 20 logged ready
    a_job_runs # so that the checks for none are known to see one
    a_guest_runs
}

latest_job_says() {
    on a jobs | tail -n 2 | grep -qF "$1"
}

a_guest_runs() {
    pgrep -x guest >/dev/null
}

no_guest_runs() {
    ! a_guest_runs
}

ring_of_three() {
    fresh_ring a b c
}

ctrl_c() {
    begin_job a
    kill -INT "$job"
    ends_with 130 interrupted
    no_job_runs
}

kill_from_another_node_beats_an_ignored_signal() {
    begin a exec --name victim -- sh -c 'trap "" TERM; echo ready; exec sleep 600'
    netns_until 20 logged 'c: ready'
    on c kill victim
    no_job_runs
    ends_with 143 'ended by "ringctl kill"'
    fails 1 'has already ended (killed)' on b kill victim
}

kill_of_a_flood_that_nobody_reads() {
    mkfifo stalled
    exec 8<>stalled
    netns_exec b ringctl --socket "$netns_work/b/ringd.sock" run --name flood yes >stalled 2>log &
    job=$!
    read -r <&8
    on c send 'the ring still works'
    on c kill flood
    ends_with 143 'ended by "ringctl kill"'
}

kill_while_ringctl_is_suspended() {
    begin_job a
    kill -STOP "$job"
    on b kill victim &
    local killer=$!
    netns_until 10 no_guest_runs
    kill -CONT "$job"
    ends_with 143 'ended by "ringctl kill"'
    wait "$killer"
}

vanished_ringctl() {
    begin_job b
    disown "$job"
    kill -KILL "$job"
    netns_until 10 latest_job_says 'its ringctl on b vanished'
}

dead_daemon_of_another_node() {
    begin_job a
    crash c
    ends_with 1 'lost node c'
    nothing_is_left
    on a wait --members 2 --timeout 30
    join c
}

dead_daemon_of_its_own_node() {
    begin_job b --nodes a,c
    crash b
    ends_with 1 'lost the daemon on this node'
    on a wait --members 2 --timeout 30
    latest_job_says 'that node left the ring'
    join b
}

its_own_node_leaves() {
    begin_job b --nodes a,c
    kill -TERM "${netns_pid[b]}"
    wait "${netns_pid[b]}"
    ((members--))
    ends_with 1 'this node'
    lacks 'lost node' "$(cat log)"
    on a wait --members 2 --timeout 30
    join b
}

name_outlives_other_nodes_and_a_lost_share_is_reported() {
    netns_exec a ringctl --socket "$netns_work/a/ringd.sock" run --nodes a --name server -- \
        sh -c 'sleep 600 | "$0" server lasting' "$guest" >server.log 2>&1 &
    netns_until 20 grep -qs published server.log
    seq 9 >input
    begin a scatter input -- sh -c '[ $RING_NODE != b ] || { echo ready >&2; sleep 600; }; cat'
    netns_until 20 logged ready
    crash b
    ends_with 1 'lines 4-6: lost node b'
    same "$(lines 1 2 3 7 8 9)" "$(grep '^[0-9]' log)"
    on a wait --members 2 --timeout 30
    join b
    contains lasting "$(on b names)"
    on b kill server
}

node_cut_off() {
    begin_job a
    netns_cut c
    ends_with 1 'lost node c'
}

before_each=ring_of_three
run_cases ctrl_c kill_from_another_node_beats_an_ignored_signal kill_of_a_flood_that_nobody_reads \
    kill_while_ringctl_is_suspended vanished_ringctl \
    dead_daemon_of_another_node dead_daemon_of_its_own_node its_own_node_leaves \
    name_outlives_other_nodes_and_a_lost_share_is_reported node_cut_off
