#!/bin/bash
# Jobs that change size, on a ring across test hosts.
# shellcheck source=tests/ringmpi/common.sh
source "$(dirname "$0")/common.sh"

the_solver_follows_the_ring_and_equals_the_serial_run() {
    join a b
    begin a run --elastic --copy --name heat -- "$examples/heat" -u stop -p 20 -o "$PWD/cells"
    has_size 2
    join c
    has_size 3
    leave b # a process of the first MPI_COMM_WORLD
    has_size 2
    join d
    has_size 3
    on d shrink heat --id 0 >/dev/null # rank 0, which has been admitting the others
    has_size 2
    on c grow heat >/dev/null
    has_size 3
    finish_like_serial
}

the_ring_example_loses_no_message() {
    begin a run -n 1 --name traffic -- "$examples/traffic" stop
    has_size 1
    contains '2 processes added' "$(on c grow traffic -n 2)"
    on a grow traffic >/dev/null
    has_size 4
    on a shrink traffic --id 1 >/dev/null
    contains '"removed":2' "$(on a shrink traffic -n 2 --json | jq -c .)"
    has_size 1
    finish_without_loss
}

placed() {
    [[ $(on a jobs --json | jq -r '.. | select(.state? == "running") | [.members[].node] | join(" ")') == "$*" ]]
}

grow_and_shrink_obey_or_say_why_not() {
    begin a run -n 1 --name j -- "$member"
    has_ids 0
    printf 'D slots=1\r\nc:1' >hosts
    on a grow j --hostfile hosts >/dev/null
    has_ids 0 1 2
    netns_until 10 placed a d c
    on a shrink j --nodes d >/dev/null
    has_ids 0 2
    logged 'id 1 leaves'

    echo nowhere >hosts
    fails 1 'hosts:1' on a grow j --hostfile hosts
    fails 1 'no job "k"' on a grow k
    fails 1 'no process; end it' on a shrink j -n 2
    fails 1 'no process with id 1' on a shrink j --id 1
    fails 1 '0 of its processes' on a shrink j --nodes d
    fails 2 'give one job' on a shrink
    finish

    begin a run -n 1 --name plain -- sleep 60
    netns_until 10 is_running plain
    fails 1 'has not called ringmpi_open' on a grow plain --timeout 0.1
    on a kill plain
}

# guest NODE PROCESSES FAULT: join the job "j" from a job of its own, $guest_job.
guest() {
    : >guest.log
    on "$1" run -n "$2" --nodes "$1" --env RINGMPI_JOIN=j --env "FAULT=$3" -- "$member" \
        >guest.log 2>&1 &
    guest_job=$!
}

guest_ends_with() {
    job=$guest_job ends_with "$1"
}

guest_pid() {
    netns_until 30 grep -q 'pid [0-9]' guest.log
    grep -o 'pid [0-9]*' guest.log | head -n 1 | cut -c 5-
}

newcomers_that_die_or_stall_are_passed_over() {
    begin a run -n 2 --name j -- "$member"
    has_ids 0 1
    touch dawdle # so that the job answers a process that is dead
    guest c 1 'invited 9 200000'
    guest_ends_with 137
    rm dawdle
    guest c 1 'connected 19'
    local stalled
    stalled=$(guest_pid)
    on a grow j >/dev/null
    has_ids 0 1 2
    kill -CONT "$stalled"
    has_ids 0 1 2 3
    finish
    guest_ends_with 0
}

a_newcomer_that_cannot_start_leaves_the_job_alive() {
    begin a run -n 1 --name j --env 'FAULT=connected 9' -- "$member"
    has_ids 0
    fails 1 'did not grow: added rank 0 on c was killed by signal 9' on a grow j
    finish
    logged 'the job goes on'
}

the_job_ends_without_a_newcomer_that_is_still_out() {
    begin a run -n 1 --name j --env 'FAULT=invited 19' -- "$member"
    has_ids 0
    contains 'to be added' "$(on a grow j --timeout 0)"
    netns_until 30 logged suffers
    finish
}

joining_by_name_can_fail() {
    fails 1 'no running job is called "j"' on c run -n 2 -- "$member" --join j 0
    begin a run -n 1 --name j -- sleep 60
    netns_until 10 is_running j
    fails 1 'did not admit this process in time' on c run -n 1 -- "$member" --join j 50
    on a kill j
}

the_crash_of_a_member_ends_the_job_and_not_the_ring() {
    begin a run -n 1 --name j -- "$member"
    has_ids 0
    guest d 1 ''
    has_ids 0 1
    on a grow j --nodes c >/dev/null
    netns_until 10 logged 'id 2 is pid'
    kill -KILL "$(sed -n 's/^id 2 is pid \([0-9]*\).*/\1/p' log)"
    ends_with 137 'on c was killed by signal 9'
    guest_ends_with 143

    begin a run -n 1 --name j -- "$member"
    has_ids 0
    guest d 1 desert
    ends_with 1 'lost the process with id 1'
    on a send 'still here'
}

# Each process goes on after MPI_Finalize, as one that writes results does, and c's are lost there.
a_node_is_needed_to_the_end_unless_the_job_has_left_it() {
    # shellcheck disable=SC2016 # for the inner shell
    local script='"$0"; echo "$RING_NODE is out"; until [ -e written ]; do sleep 0.05; done'
    lines a:1 c:1 >hosts
    begin a run --hostfile hosts --name j -- sh -c "$script" "$member"
    has_ids 0 1
    touch stop
    netns_until 30 logged 'c is out'
    pids_on c ringd-agent | xargs kill -KILL
    ends_with 1 'lost node c'

    rm stop
    begin a run --hostfile hosts --name j -- sh -c "$script" "$member"
    has_ids 0 1
    on a shrink j --id 1 --timeout 0 >/dev/null
    has_ids 0
    touch stop
    netns_until 30 logged 'c is out'
    netns_until 30 logged 'a is out'
    pids_on c ringd-agent | xargs kill -KILL
    touch written
    ends_with 0
}

# No member is lost, so the guest can learn of the end only from the empty roster.
a_guest_ends_with_a_job_that_is_killed() {
    # shellcheck disable=SC2016 # for the inner shell
    begin a run -n 1 --name j -- sh -c '"$0"; echo out; exec sleep 60' "$member"
    has_ids 0
    guest d 1 ''
    has_ids 0 1
    on a shrink j --id 0 --timeout 0 >/dev/null
    netns_until 30 grep -qx out log
    on a kill j
    ends_with 143
    guest_ends_with 143
}

spawn_places_by_hostfile_and_survives_mistakes() {
    local spawn=(on a run -n 2 -- "$examples/spawn" hosts)
    printf '# two\nd slots=2\nc\n' >hosts
    same "$(lines 'worker 0 runs on d' 'worker 1 runs on d' 'worker 2 runs on c')" "$("${spawn[@]}")"
    same 2 "$("${spawn[@]}" ./missing 2>&1 | grep -c 'has no workers: cannot start ./missing')"
    same 2 "$("${spawn[@]}" true 2>&1 | grep -c 'has no workers: cannot start true')" # no MPI in it

    local contents message
    for contents in 'c:0' 'c\nnowhere' ''; do
        printf '%b' "$contents" >hosts
        message=$(on a run --hostfile hosts -- true 2>&1 || true)
        same "$(lines "parent "{0,1}" has no workers: ${message#ringctl: }")" "$("${spawn[@]}" | sort)"
    done
    rm hosts
    same 2 "$("${spawn[@]}" | grep -c 'has no workers: hosts: .*No such file')"
}

nodes_may_share_a_host_name() {
    local name
    for name in a c d; do
        netns_run "$name" sh -c 'echo clone >/proc/sys/kernel/hostname'
    done
    begin a run --name j -- "$member"
    has_ids 0 1 2
    on a grow j -n 2 >/dev/null
    has_ids 0 1 2 3 4
    finish
}

run_cases \
    the_solver_follows_the_ring_and_equals_the_serial_run \
    the_ring_example_loses_no_message \
    grow_and_shrink_obey_or_say_why_not \
    newcomers_that_die_or_stall_are_passed_over \
    a_newcomer_that_cannot_start_leaves_the_job_alive \
    the_job_ends_without_a_newcomer_that_is_still_out \
    joining_by_name_can_fail \
    the_crash_of_a_member_ends_the_job_and_not_the_ring \
    a_node_is_needed_to_the_end_unless_the_job_has_left_it \
    a_guest_ends_with_a_job_that_is_killed \
    spawn_places_by_hostfile_and_survives_mistakes \
    nodes_may_share_a_host_name
