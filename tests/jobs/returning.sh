#!/bin/bash
# Leaving a job to itself and coming back to it: detach, wait, logs, attach, ps, and signals.
# shellcheck disable=SC2016 # single quotes keep variables for the jobs' shells
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"

ring_of_three() {
    ((members)) || join a b c
}

a_detached_job_is_read_from_another_node() {
    local number
    number=$(on a run --detach --name first -- sh -c 'echo out $PMI_RANK; printf err$PMI_RANK >&2
        until [ -e go ]; do sleep 0.05; done; exit $PMI_RANK')
    same 1 "$number"
    fails 1 'timed out; job 1 is still running' on b wait 1 --timeout 0.1
    same 'true root' "$(job_field c first '"\(.detached) \(.user)"')"
    begin c logs -f first
    netns_until 20 logged 'out 2'
    touch go
    ends_with 0 err1
    local status=0
    on b wait first --json >ended 2>reason || status=$?
    same "$status failed" "$(jq -r '"\(.status) \(.state)"' ended)"
    contains "rank $status on" "$(<reason)"
    on b logs 1 >out 2>err
    same "$(lines 'out '{0,1,2})" "$(sort out)"
    same "$(lines err{0,1,2})" "$(fold -w 4 err | sort)"
    same 'out 1' "$(on c logs 1 --rank 1 2>/dev/null)"
}

mistakes_are_named() {
    fails 1 'there is no job "9"' on a logs 9
    fails 1 'has no rank 3; its ranks are 0 to 2' on a logs first --rank 3
    fails 1 'has already ended (failed)' on a attach first
    fails 1 'has already ended (failed)' on a ps first
    fails 2 'give one job' on a logs
    fails 2 'give one job' on a wait 1 --members 3
    fails 2 'use a name such as USR1' on a kill 1 --signal NOPE
    fails 2 '--node-grace is "soon"' on a run --node-grace soon -- true
}

a_detached_job_reads_a_file_that_nobody_else_has_begun() {
    seq 100000 >input
    on b wait "$(on a exec --detach --nodes c --name reader -- cat <input)"
    on b logs reader | cmp - input
    local line
    while read -r line; do
        on a run --detach -n 1 -- echo "$line"
    done < <(seq 2) >numbers 2>/dev/null
    same 2 "$(wc -l <numbers)"
    head -c 5000000 /dev/zero >large
    fails 1 'at most 4 MiB of standard input' on a run --detach -- cat <large
}

a_job_changes_hands() {
    begin a run --name talk --nodes c -- sh -c 'echo ready; read x; echo "1 $x"; read x; echo "2 $x"; exit 4'
    netns_until 20 logged ready
    on b detach talk
    ends_with 0 'goes on without this ringctl'
    begin b attach talk
    echo one >&7
    netns_until 20 logged '1 one'
    logged ready
    local first=$job
    exec 8>&7 # or its input would end
    begin c attach talk
    job=$first ends_with 0
    echo two >&7
    ends_with 4 '2 two'

    on a run --detach --name held -- sleep 600 >number
    begin b attach held
    netns_until 20 has_field held .detached false
    disown "$job"
    kill -KILL "$job"
    fails 1 'its ringctl on b vanished' on a wait held
}

has_field() {
    [[ $(job_field a "$1" "$2") == "$3" ]]
}

ps_shows_where_each_rank_hangs() {
    on a run --detach --name hung -n 4 -- sh -c '[ $PMI_RANK = 3 ] && set -- hang wait
        "$0" "$@"; true' "$guest" >number
    netns_until 30 stacks_are_folded
    same '0a 1b 2c 3a' "$(jq -r '[.processes[] | "\(.rank)\(.node)"] | join(" ")' ps.json)"
    same "$(pids_on b guest)" "$(jq '.processes[1].pid' ps.json)"
    jq -e 'all(.processes[]; .memory_bytes > 1000000 and .cpu_seconds > 0)' ps.json >/dev/null
    on c ps hung --stacks >table
    contains "$(lines 'ranks 0-2:' '  MPI_Allreduce')" "$(<table)"
    on a kill hung
}

stacks_are_folded() {
    on b ps hung --stacks --json >ps.json &&
        [[ $(jq -c '[.stacks[] | [.ranks, .stack[0]]]' ps.json) == \
            '[[[0,1,2],"MPI_Allreduce"],[[3],"MPI_Barrier"]]' ]]
}

signals_reach_the_ranks() {
    begin a run --name saver -- bash -c 'trap "echo usr1 $PMI_RANK" USR1; trap "echo usr2 $PMI_RANK" USR2
        trap "sleep 2.3; echo saved $PMI_RANK; exit" TERM
        echo ready $PMI_RANK; while :; do sleep 0.05; done 2>/dev/null'
    local rank
    for rank in 0 1 2; do netns_until 20 logged "ready $rank"; done
    kill -USR1 "$job"
    on c kill saver --signal usr2
    for rank in 0 1 2; do
        netns_until 20 logged "usr1 $rank"
        netns_until 20 logged "usr2 $rank"
    done
    on b kill saver --grace 1m
    ends_with 143
    same 3 "$(grep -c saved log)"
}

all_are() {
    [[ $(on b ps "$1" --json | jq -r '[.processes[].state == "stopped"] | unique[]') == "$2" ]]
}

ctrl_z_pauses_the_ranks() {
    set -m
    begin a run --name napper -- sh -c 'echo ready; exec sleep 600'
    set +m
    netns_until 20 logged ready
    kill -TSTP "$job"
    netns_until 20 all_are napper true
    netns_until 20 grep -q '^State:.*stopped' "/proc/$job/status"
    kill -CONT "$job"
    netns_until 20 all_are napper false
    kill -TSTP "$job"
    netns_until 20 all_are napper true
    on c detach napper
    netns_until 20 all_are napper false
    kill -CONT "$job"
    ends_with 0
    on a kill napper
}

output_outlives_a_restart_of_all_and_the_oldest_gives_way() {
    local name
    for name in a b c; do power_off "$name"; done
    netns_heal
    echo 'job_output_mib = 2;' >ringd.conf
    netns_ringd c --config "$PWD/ringd.conf"
    ((++members))
    revive a b
    same "$(lines 'out '{0,1,2})" "$(on b logs first 2>/dev/null | sort)"

    on a wait "$(on a run --detach --name flood --nodes c -- seq 1000000)"
    fails 1 'from c is missing: it gave way to newer output' on a logs flood
    same 1000000 "$({ on a logs flood 2>/dev/null || true; } | tail -n 1)"
    fails 1 'from c is missing' on a logs first
    same 'out 0' "$(on a logs first --rank 0 2>/dev/null)"
    (($(du -sk "$netns_work/c/state/logs" | cut -f 1) <= 2300))
    # In the foreground nothing is dropped, however slow the reader.
    same 1000000 "$(on a run --nodes c -- seq 1000000 | { sleep 0.5; wc -l; })"
}

before_each=ring_of_three
run_cases a_detached_job_is_read_from_another_node mistakes_are_named \
    a_detached_job_reads_a_file_that_nobody_else_has_begun a_job_changes_hands \
    ps_shows_where_each_rank_hangs signals_reach_the_ranks ctrl_z_pauses_the_ranks \
    output_outlives_a_restart_of_all_and_the_oldest_gives_way
