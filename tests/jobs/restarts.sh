#!/bin/bash
# Jobs with --restart: what starts them again and where, and the files that --checkpoint keeps. Each
# host has a /tmp of its own, so a job that works there has no shared directory.
# shellcheck disable=SC2016 # single quotes keep variables for the jobs' shells
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"

ring_of_four() {
    settings=([a]='slots = 2' [b]='slots = 1' [c]='slots = 1; labels = ["fast"]' [d]='slots = 3')
    ((members)) || join a b c d
    local name
    for name in a b c d; do netns_run $name sh -c 'rm -rf /tmp/own; mkdir /tmp/own'; done
}

has_kept() {
    [[ $(job_field a j '"\(.kept.files) \(.kept.copies)"') == "$1 2" ]]
}

come_back() {
    netns_heal
    revive "$@"
}

# The script says where it runs, and waits for the file "stop".
where='echo "$RING_ATTEMPT: $PMI_RANK of $PMI_SIZE on $RING_NODE"; until [ -e stop ]; do sleep 0.05; done'

a_crash_starts_it_again_as_the_same_job() {
    lines one two >input
    on a run --name j --nodes a,b --restart 2 -- sh -c '
        if [ $PMI_RANK = 0 ]; then echo $RING_ATTEMPT $(cat); touch read$RING_ATTEMPT; exit; fi
        until [ -e read$RING_ATTEMPT ]; do sleep 0.02; done
        [ $RING_ATTEMPT = 3 ] || kill -SEGV $$' <input >log 2>&1
    local cause='ended: rank 1 on b was killed by signal 11 (Segmentation fault)' job
    job=$(job_field a j .job)
    same "$(lines '1 one two' "ringctl: job $job: attempt 1 of 3 $cause" '2 one two' \
        "ringctl: job $job: attempt 2 of 3 $cause" '3 one two')" "$(<log)"
    same "$(<log)" "$(on c logs j 2>&1)"
    same "$(lines '1 one two' '2 one two' '3 one two')" "$(on c logs j --rank 0 2>/dev/null)"
    contains "attempt 2 of 3 $cause" "$(on d jobs)"
    same 'done 3 2 [1,2]' "$(job_field d j '"\(.state) \(.attempt) \(.restarts) \([.attempts[].attempt])"')"
}

its_attempts_run_out() {
    fails 137 'signal 9 (Killed); that was the last of its 2 attempts' \
        on a run -n 1 --restart 1 -- sh -c 'kill -KILL $$'
}

errors_and_limits_are_no_crashes() {
    fails 5 'exited with status 5' on a run --name j -n 2 --restart 3 -- sh -c 'exit 5'
    fails 127 'cannot run nothing' on a run --name k -n 2 --restart 3 -- nothing
    same '1 1' "$(job_field a j .attempt) $(job_field a k .attempt)"
    fails 124 'reached the limit of 1 s' \
        on a run -n 1 --time 1 --restart 100 -- sh -c 'sleep 0.3; kill -KILL $$'
}

a_script_passes_on_the_crash_of_its_mpi_program() {
    begin a run --name j -n 3 --restart 1 -- sh -c '"$0" count stop; exit $?' "$guest"
    netns_until 20 logged 'rank 1 line 2'
    same '[0,1,2]' "$(on b ps j --json | jq -c '[.processes[].rank]')"
    kill -KILL "$(pids_on b guest)"
    netns_until 20 logged 'attempt 1 of 2 ended: rank 1 on b exited with status 137'
    same '[0,1,2]' "$(on b ps j --json | jq -c '[.processes[].rank]')"
    touch stop
    ends_with 0 result
}

open_mpi_starts_again_too() {
    begin a run -n 4 --nodes a,b --restart 1 -- "$guest-openmpi" count stop
    netns_until 20 logged 'rank 1 line 2'
    kill -KILL "$(pids_on b guest-openmpi | head -n 1)"
    netns_until 20 logged 'attempt 1 of 2 ended'
    touch stop
    ends_with 0 result
}

# d has the most free slots.
a_lost_nodes_ranks_move_and_it_ends_its_own() {
    begin a run --name j --nodes a,b -n 4 --node-grace 2 --restart 1 -- sh -c "$where"
    netns_until 20 logged '1: 3 of 4 on b'
    netns_cut b
    netns_until 20 logged 'attempt 1 of 2 ended: lost node b: it was out of the ring for 2 s'
    netns_until 5 has_no_shell b
    touch stop
    ends_with 0
    same "$(lines '2: 0 of 4 on a' '2: 1 of 4 on d' '2: 2 of 4 on a' '2: 3 of 4 on d')" "$(grep ^2: log | sort)"
    netns_heal
    on b wait --members 4 --timeout 30
}

has_no_shell() {
    [[ ! $(pids_on "$1" sh) ]]
}

a_queued_job_waits_for_a_node_with_its_label() {
    on a submit --name j --label fast --node-grace 2 --restart 1 -- sh -c "$where" >/dev/null
    netns_until 20 has_spare
    power_off c
    netns_until 20 jobs_say 'waits for a node to start again on: no member has its labels'
    come_back c
    touch stop
    on a wait j
    contains '2: 0 of 1 on c' "$(on a logs j 2>&1 || true)"
}

has_spare() {
    (($(pgrep -cf "^ringd-agent $(job_field a j .job)-") == 2))
}

jobs_say() {
    [[ $(on a jobs) == *"$1"* ]]
}

# Rank 0 has one file whole, and another of its name and a new one half-written.
half_writer='
    if [ $RING_ATTEMPT != 1 ]; then
        [ $PMI_RANK != 0 ] || echo "$RING_NODE has" $(cd /tmp/own; grep -r . | grep -v "^\.\|/\." | sort); exit
    fi
    if [ $PMI_RANK = 0 ]; then
        mkdir /tmp/own/ck; echo gone >/tmp/own/old.cpt
        until [ -e go1 ]; do sleep 0.02; done
        echo whole >"/tmp/own/a b.cpt"; echo deep >/tmp/own/ck/x; rm /tmp/own/old.cpt
        until [ -e go2 ]; do sleep 0.02; done
        exec 7>"/tmp/own/a b.cpt" 8>/tmp/own/new.cpt; echo half >&7; echo half >&8; echo writing
    fi
    exec sleep 60'

begin_half_writer() {
    begin a run --name j --nodes b,c --node-grace 2 --restart 1 --checkpoint '/tmp/own/*.cpt' \
        --checkpoint /tmp/own/ck/ -- sh -c "$half_writer"
    netns_until 20 has_kept 1
    touch go1
    netns_until 20 has_kept 2
    contains 'has 2 checkpoint files from' "$(on a jobs)"
    touch go2
    netns_until 20 logged writing
}

a_file_that_a_crash_cut_short_is_not_used() {
    begin_half_writer
    on a kill j --signal KILL
    ends_with 0 'b has a b.cpt:whole ck/x:deep'
    lacks half "$(<log)"
    same half "$(netns_run b cat /tmp/own/.new.cpt.unfinished)"
}

checkpoints_follow_a_rank_to_its_new_node() {
    begin_half_writer
    power_off b
    ends_with 0 'd has a b.cpt:whole ck/x:deep'
    lacks old.cpt "$(<log)"
    lacks 'has no checkpoint' "$(<log)"
    come_back b
}

# On a network file system, no other node hears of what one writes. Here none is watching yet.
a_file_that_a_lost_machine_left_in_a_shared_directory_is_not_used() {
    touch --date '1 minute ago' 0.cpt
    begin a run --name j --nodes b --node-grace 2 --restart 1 --checkpoint '*.cpt' -- sh -c '
        [ $RING_ATTEMPT = 1 ] || exec echo has *.cpt
        echo whole >1.cpt; sleep 1.1; exec 7>2.cpt; echo half >&7; echo writing; exec sleep 60'
    netns_until 20 logged writing
    netns_until 20 has_kept 1
    power_off b
    ends_with 0 has
    same 'has 0.cpt 1.cpt' "$(grep ^has log)"
    same half "$(<.2.cpt.unfinished)"
    logged 'may have left 1 checkpoint file half-written'
    come_back b
}

a_file_that_was_renamed_just_before_a_crash_counts() {
    same 3 "$(on a run -n 1 --restart 3 --checkpoint count -- sh -c '
        n=$(cat count 2>/dev/null); [ "$n" != 3 ] || exec echo $n
        echo $((n + 1)) >new; mv new count; kill -KILL $$' 2>log)"
}

a_restart_with_no_checkpoint_says_so() {
    on a run --nodes a,b --restart 1 --checkpoint state.ctp -- sh -c '
        [ $RING_ATTEMPT = 2 ] || { echo 1 >new$$; mv new$$ state.cpt; kill -KILL $$; }' >log 2>&1
    same 1 "$(grep -c 'attempt 2 has no checkpoint, since no file that matches' log)"
}

# This comes last, since c stays out.
leave_tells_the_jobs_that_start_again_from_those_that_end() {
    local spent fresh script='[ $RING_ATTEMPT != $0 ] || kill -KILL $$; exec sleep 60'
    spent=$(on a run --detach --name spent --nodes c -n 1 --restart 1 -- sh -c "$script" 1)
    netns_until 20 is_in_attempt spent 2
    fresh=$(on a run --detach --name j --nodes c -n 1 --restart 1 -- sh -c "$script" 0)
    netns_until 20 has_spare
    fails 0 "leaving ends job $spent (spent), and costs job $fresh (j) an attempt" on c leave
    fails 1 'lost node c' on a wait spent
    netns_until 20 is_in_attempt j 2
    on a kill j
}

is_in_attempt() {
    [[ $(job_field a "$1" .attempt) == "$2" ]]
}

mistakes_are_refused() {
    fails 2 '--checkpoint keeps files for a restart; add --restart N' on a run --checkpoint x -- true
    fails 2 'name files or a directory' on a run --restart 1 --checkpoint ./ -- true
    fails 2 'does not go with it' on a submit --array 1-2 --restart 1 --checkpoint x -- true
    fails 2 1000 on a run --restart 1001 -- true
    head -c 2000000 /dev/zero >large
    fails 1 'at most 1 MiB of standard input' on a run --restart 1 -- true <large
    contains 'only the first attempt gets this standard input' "$(echo x | on a run -n 1 --restart 1 -- cat 2>&1)"
}

before_each=ring_of_four
run_cases \
    a_crash_starts_it_again_as_the_same_job \
    its_attempts_run_out \
    errors_and_limits_are_no_crashes \
    a_script_passes_on_the_crash_of_its_mpi_program \
    open_mpi_starts_again_too \
    a_lost_nodes_ranks_move_and_it_ends_its_own \
    a_queued_job_waits_for_a_node_with_its_label \
    a_file_that_a_crash_cut_short_is_not_used \
    checkpoints_follow_a_rank_to_its_new_node \
    a_file_that_a_lost_machine_left_in_a_shared_directory_is_not_used \
    a_file_that_was_renamed_just_before_a_crash_counts \
    a_restart_with_no_checkpoint_says_so \
    mistakes_are_refused \
    leave_tells_the_jobs_that_start_again_from_those_that_end
