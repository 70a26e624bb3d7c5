#!/bin/bash
# Every way for a job to be cut short ends it on all nodes, says why, and leaves nothing behind.
# Each case but the last leaves the ring whole, so they can run singly.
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
    ((members)) || join a b c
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

a_node_that_stays_out_is_lost_and_cleaned_up_when_it_returns() {
    begin_job a --node-grace 1
    crash c
    ends_with 1 "lost node c: it was out of the ring for 1 s, the job's --node-grace"
    [[ $(pids_on c guest) ]]
    revive c
}

a_node_that_returns_without_the_processes_is_lost_at_once() {
    begin_job a --node-grace 1h
    power_off c
    netns_heal
    revive c
    ends_with 1 "lost node c: the job's processes there are gone"
    rm -r "$netns_work"/c/state/work/job-*
}

a_killed_agent_leaves_no_process() {
    begin a exec --nodes b -- sh -c 'setsid sleep 600 & echo ready; wait'
    netns_until 20 logged ready
    kill -KILL "$(pids_on b ringd-agent)"
    ends_with 1 'lost node b'
}

a_lost_share_is_reported_and_an_evicted_node_gets_no_grace() {
    seq 9 >input
    begin a scatter input -- sh -c '[ $RING_NODE != b ] || { echo ready >&2; sleep 600; }; cat'
    netns_until 20 logged ready
    crash b
    on a wait --members 2 --timeout 30
    on a evict b >evicted
    ends_with 1 'lines 4-6: lost node b: it has left the ring, or was evicted'
    same "$(lines 1 2 3 7 8 9)" "$(grep '^[0-9]' log)"
    netns_ringd b
    wait "${netns_pid[b]}"
    netns_until 10 no_job_runs
    join b
}

a_job_that_is_killed_while_a_node_is_out_ends_there_too() {
    begin_job a
    netns_cut c
    on a wait --members 2 --timeout 30
    on b kill victim --grace 0
    ends_with 143 'ended by "ringctl kill", from root on b'
    netns_heal
    on c wait --members 3 --timeout 30
}

mpi_abort_is_never_a_success_and_a_quick_exit_after_finalize_is() {
    fails 1 'rank 1 on b aborted with code 0' on a run --nodes a,b -- "$guest" hang abort-zero
    fails 1 'rank 0 on a aborted with code 0' on a run -n 1 -- "$guest" hang abort-zero
    lacks returned "$(on a run -n 2 -- "$guest" hang abort 2>&1 || true)"
    on a run -n 2 -- "$guest" quick-exit
}

the_others_get_the_exit_timeout_once_a_rank_has_failed() {
    fails 5 'have not exited 0.2 s after that (--exit-timeout)' \
        on a run -n 2 --exit-timeout 0.2 -- "$guest" hang fail
}

output_is_awaited_from_what_a_process_has_started() {
    same 20000 "$(on a run -n 1 -- bash -c 'exec > >(tee copy); seq 20000' | wc -l)"
    same 20000 "$(wc -l <copy)"
    same late "$(on a run -n 1 -- bash -c 'exec > >(sleep 0.3; cat); echo late')"
    fails 0 'held its output open; that was ended after 5 s' on a run -n 1 -- sh -c 'sleep 600 &'
}

# in_terminal NAME ARGUMENT...: ringctl with a terminal for its streams.
in_terminal() {
    netns_run "$1" script -qec "ringctl --socket $netns_work/$1/ringd.sock ${*:2}" /dev/null
}

leave_names_the_jobs_that_it_would_end() {
    on a run --detach --name long --nodes b,c -- sh -c 'until [ -e stop ]; do sleep 0.05; done' >number
    fails 1 "leaving would end job $(<number) (long); --wait" in_terminal c leave
    fails 2 'keep one' on c leave --wait --force
    begin c leave --wait
    netns_until 10 logged 'waiting for job'
    same running "$(job_field a long .state)"
    touch stop
    ends_with 0 'c has left the ring'
    same "done" "$(job_field a long .state)"
    local how
    for how in 'on c leave' 'in_terminal c leave --force'; do
        wait "${netns_pid[c]}"
        ((members--))
        join c
        on a run --detach --name long --nodes b,c -- sleep 600 >number
        # shellcheck disable=SC2086 # it is a command
        fails 0 "warning: leaving ends job $(<number) (long)" $how
        fails 1 'lost node c' on a wait long
    done
}

before_each=ring_of_three
run_cases ctrl_c kill_from_another_node_beats_an_ignored_signal kill_of_a_flood_that_nobody_reads \
    kill_while_ringctl_is_suspended vanished_ringctl \
    a_node_that_stays_out_is_lost_and_cleaned_up_when_it_returns \
    a_node_that_returns_without_the_processes_is_lost_at_once a_killed_agent_leaves_no_process \
    a_lost_share_is_reported_and_an_evicted_node_gets_no_grace \
    a_job_that_is_killed_while_a_node_is_out_ends_there_too \
    mpi_abort_is_never_a_success_and_a_quick_exit_after_finalize_is \
    the_others_get_the_exit_timeout_once_a_rank_has_failed \
    output_is_awaited_from_what_a_process_has_started leave_names_the_jobs_that_it_would_end
