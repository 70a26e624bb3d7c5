#!/bin/bash
# What a job comes through unharmed: the loss of daemons, coordinators, the network and its ringctl.
# Each case but the last leaves the ring whole, so they can run singly.
# shellcheck disable=SC2016 # single quotes keep variables for the jobs' shells
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"

ring_of_three() {
    ((members)) || join a b c
}

# is_whole FILE RANKS: it has each line of "guest count" once and in order, and the right result.
is_whole() {
    local rounds rank
    rounds=$(sed -n 's/^result [0-9]* after //p' "$1")
    contains "result $(($2 * ($2 + 1) * rounds * (rounds + 1) / 4)) after" "$(<"$1")"
    for ((rank = 0; rank < $2; rank++)); do
        same "$(seq "$rounds")" "$(sed -n "s/^rank $rank line //p" "$1")"
    done
}

has_more_lines_than() {
    (($(wc -l <log) > $1))
}

goes_on() {
    netns_until 30 has_more_lines_than $(($(wc -l <log) + 20))
}

coordinator_of() {
    job_field a "$1" .coordinator.pid | grep -x '[0-9]*'
}

every_daemon_dies_and_the_foreground_misses_no_line() {
    begin a run --name j -- "$guest" count "$PWD/stop"
    netns_until 20 logged 'rank 2 line 1'
    crash a
    crash b
    crash c
    netns_until 20 logged 'ringd is not running here; job 1 goes on'
    revive a b c
    goes_on
    touch stop
    ends_with 0
    is_whole log 3
    on c logs j >kept
    is_whole kept 3
}

a_node_is_out_and_everybody_says_so() {
    begin a run --name j -- "$guest" count "$PWD/stop"
    netns_until 20 logged 'rank 2 line 1'
    netns_cut c
    netns_until 20 logged 'waits for c, out of reach for'
    logged 'of the 60 s that --node-grace allows'
    contains 'waits for c, out of reach for' "$(on b jobs)"
    same 'c 60' "$(job_field b j '.waiting[] | "\(.node) \(.grace_s)"')"
    fails 1 'from c is missing: that node is out of reach' on b logs j
    netns_heal
    netns_until 30 logged 'has c back'
    touch stop
    ends_with 0
    is_whole log 3
}

input_and_shares_go_on_after_a_break() {
    seq 2000000 >input
    on a scatter input --name shares -- \
        sh -c 'touch up.$RING_NODE; until [ -e go ]; do sleep 0.05; done; cat' >dealt 2>errors &
    local scatter=$!
    netns_exec a ringctl --socket "$netns_work/a/ringd.sock" run --nodes c -- \
        sh -c 'touch up; until [ -e go ]; do sleep 0.05; done; cat' <input >log 2>>errors &
    job=$!
    netns_until 20 test -e up -a -e up.a -a -e up.b -a -e up.c
    crash c
    crash a
    touch go
    revive a c
    ends_with 0
    cmp input log
    wait "$scatter"
    cmp input dealt
}

kill_coordinators_until() {
    local count=0
    until [[ -e $1 ]]; do
        pids_on a ringd-coordinat | xargs -r kill -KILL 2>/dev/null || true
        sleep "0.$((++count % 4))$((RANDOM % 10))"
    done
}

coordinators_die_in_mpi_init_and_in_a_spawn() {
    kill_coordinators_until calm &
    local killer=$!
    same "$(lines 'child '{0,1}'/2 on c: 42 a $b\;')" \
        "$(on b run -n 2 -- "$guest" parent self 2 host c | sort)"
    same 3 "$(on b run -- "$guest" | grep -c 'sum 3')"
    touch calm
    wait "$killer"
}

a_name_outlives_its_coordinator_and_its_daemon() {
    begin a run --nodes b --name server -- "$guest" server lasting
    netns_until 20 logged published
    kill -KILL "$(coordinator_of server)"
    crash b
    on a wait --members 2 --timeout 30
    contains lasting "$(on a names)"
    revive b
    echo >&7
    same 'answer 42' "$(on c run --nodes c -- "$guest" client lasting)"
    ends_with 0
    lacks lasting "$(on a names)"
}

a_job_of_one_node_finishes_while_that_is_cut_off() {
    begin c run --name alone --nodes c -n 2 -- \
        sh -c 'echo ready; until [ -e go ]; do sleep 0.05; done; "$0"; exit 3' "$guest"
    netns_until 20 logged ready
    netns_cut c
    on a wait --members 2 --timeout 30
    touch go
    ends_with 3 '1/2 on c with 2: sum 1'
    netns_heal
    fails 3 'exited with status 3' on a wait alone
}

the_machine_where_it_was_typed_is_lost_for_good() {
    begin c run --name j --nodes a,b -- "$guest" count "$PWD/stop"
    netns_until 20 logged 'rank 1 line 1'
    disown "$job"
    power_off c
    on a wait --members 2 --timeout 30
    touch stop
    on b wait j
    on b logs j >kept
    is_whole kept 2
}

before_each=ring_of_three
run_cases every_daemon_dies_and_the_foreground_misses_no_line a_node_is_out_and_everybody_says_so \
    input_and_shares_go_on_after_a_break coordinators_die_in_mpi_init_and_in_a_spawn \
    a_name_outlives_its_coordinator_and_its_daemon \
    a_job_of_one_node_finishes_while_that_is_cut_off the_machine_where_it_was_typed_is_lost_for_good
