#!/bin/bash
# Sweeps: their tasks, their results, and what a lost node does to them.
# shellcheck disable=SC2016 # single quotes keep variables for the jobs' shells
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"

settings=([a]='slots = 2;' [b]='slots = 2;' [c]='slots = 1;' [d]='slots = 1;')

ring_of_three() {
    ((members)) || join a b c
}

# tasks JOB FILTER: of each task's JSON, on one line.
tasks() {
    on a tasks "$1" --json | jq -r "[.tasks[] | $2] | join(\" \")"
}

has_lines() {
    [[ -e $1 ]] && (($(wc -l <"$1") >= $2))
}

# A task that notes its start, and lasts until there is a file "go".
gated=(sh -c 'echo $RING_TASK $RING_NODE >>starts; echo begun $RING_TASK; until [ -e go ]; do sleep 0.02; done; echo ended $RING_TASK')

output_comes_whole_and_in_task_order() {
    job=$(on a submit --array 0-499 -- sh -c 'echo $RING_TASK; echo e$0 >&2; printf "%s\n" x$0' {})
    on b logs -f "$job" >followed 2>errors
    on c wait "$job"
    same "$(seq 0 499 | sed 's/.*/&\nx&/')" "$(<followed)"
    same "$(seq -f e%.0f 0 499)" "$(<errors)"
    same "$(<followed)" "$(on a logs "$job" 2>/dev/null)"
    same "$(lines 77 e77 x77)" "$(on c logs "$job" --task 77 2>&1 | sort)"
    same "a b c" "$(on a tasks "$job" --json | jq -r '[.tasks[].node] | unique | join(" ")')"
    fails 1 'has no task 500' on a logs "$job" --task 500
    job=$(on a submit --array 1-3 -- sh -c 'seq $((RING_TASK * 100000)) | cat &')
    same "$( (seq 100000 && seq 200000 && seq 300000) | cksum)" "$(on b logs -f "$job" | cksum)"
}

a_line_is_data() {
    printf '\xef\xbb\xbf$(touch oops); *\r\n\r\n  two words \r\n-n\r\xff{}' >lines
    job=$(on a submit --each-line lines -- sh -c 'printf "%s [%s] [%s] %s\n" $RING_TASK "$RING_LINE" "$1" "$2"' - {} x{} 2>warning)
    contains 'only as a whole argument' "$(<warning)"
    rm lines
    on b wait "$job"
    same "$(lines '1 [$(touch oops); *] [$(touch oops); *] x{}' '2 [  two words ] [  two words ] x{}' \
        '3 [-n] [-n] x{}' $'4 [\xff{}] [\xff{}] x{}')" "$(on c logs "$job")"
    [[ ! -e oops ]]
    fails 1 'has no lines' on a submit --each-line /dev/null -- true
    fails 1 '/dev/zero:1: it has a zero byte' on a submit --each-line /dev/zero -- true
    fails 2 'up to 1000000' on a submit --array 0-1000000 -- true
    fails 2 'FIRST-LAST' on a submit --array 5-4 -- true
    fails 2 'a task is one process' on a submit --array 1-2 -n 2 -- true
}

retry_queues_just_the_tasks_that_failed() {
    job=$(seq -f line%.0f 20 | on a submit --each-line - -- sh -c 'echo $RING_LINE; [ -e ok$RING_TASK ] || [ $((RING_TASK % 5)) != 0 ]')
    fails 1 '4 of 20 tasks failed (task ' on b wait "$job"
    same "5:1 10:1 15:1 20:1" "$(on a tasks "$job" --failed --json | jq -r '[.tasks[] | "\(.task):\(.status)"] | join(" ")')"
    touch ok5 ok15
    job=$(on c retry "$job")
    fails 1 '2 of 4 tasks failed' on b wait "$job"
    same line15 "$(on a logs "$job" --task 15)"
    touch ok10 ok20
    job=$(on b retry "$job" --json | jq "select(.retries == $job and .tasks.total == 2) | .job")
    on a wait "$job"
    same "$(lines line10 line20)" "$(on a logs "$job")"
    fails 1 'nothing to retry' on a retry "$job"
    fails 1 'cannot run ./absent' on a wait "$(on a submit --array 1-2 -- ./absent)"
}

a_crash_is_restarted_but_an_error_or_a_limit_is_not() {
    job=$(on a submit --array 1-4 --restart 2 --time 1 -- sh -c 'echo $RING_TASK.$RING_ATTEMPT
        case $RING_TASK.$RING_ATTEMPT in 1.1 | 2.*) kill -KILL $$ ;; 3.*) exit 7 ;; 4.*) sleep 60 ;; esac')
    fails 1 '3 of 4 tasks failed' on a wait "$job"
    same "$(lines 1.2 2.3 3.1 4.1)" "$(on b logs "$job")"
    same "0 137 7 124time" "$(tasks "$job" '"\(.status)\(.limit // "")"')"
}

a_running_sweep_can_be_seen_and_killed() {
    job=$(on a submit --array 11-18 -- "${gated[@]}")
    netns_until 20 has_lines starts 5
    same "running running running running running queued queued queued" "$(tasks "$job" .state)"
    same "11 12 13 14 15" "$(on b ps "$job" --json | jq -r '[.processes[].rank] | join(" ")')"
    begin c logs -f "$((sweep = job))" --task 12
    netns_until 20 logged 'begun 12'
    on b kill "$sweep"
    ends_with 0
    fails 143 'ringctl kill' on a wait "$sweep"
    same "failed failed failed failed failed cancelled cancelled cancelled" "$(tasks "$sweep" .state)"
    same 5 "$(wc -l <starts)"
}

tasks_go_on_through_the_death_of_every_daemon() {
    job=$(on a submit --array 1-7 -- "${gated[@]}")
    netns_until 20 has_lines starts 5
    crash a && crash b && crash c
    touch go
    revive a b c
    on b wait "$job"
    same "$(seq 7)" "$(cut -d' ' -f1 starts | sort)"
    same 14 "$(on c logs "$job" | wc -l)"
}

a_lost_nodes_tasks_run_elsewhere_and_its_results_are_kept() {
    earlier=$(on a submit --array 1-3 --nodes a -- printenv RING_TASK)
    on a wait "$earlier"
    job=$(on a submit --array 1-5 --restart 1 --node-grace 1 -- "${gated[@]}")
    netns_until 20 has_lines starts 5
    power_off a
    touch go
    on b wait "$job"
    same "$(seq 5 | sed 's/.*/begun &\nended &/')" "$(on c logs "$job")"
    same 7 "$(wc -l <starts)"
    same "$(seq 3)" "$(on c logs "$earlier")"
    netns_heal
    revive a
    same 2 "$(tasks "$job" 'select(.attempt == 2) | .task' | wc -w)"
}

without_restart_they_are_lost_and_never_start_twice() {
    job=$(on a submit --array 1-5 -- "${gated[@]}")
    netns_until 20 has_lines starts 5
    power_off c
    touch go
    netns_until 20 eval 'on a jobs | grep -q "waits for c"'
    netns_heal
    revive c
    fails 1 '1 of 5 tasks was lost (c: ' on a wait "$job"
    fails 1 'it was lost with its node' on a logs "$job"
    same 5 "$(wc -l <starts)"
    on a wait "$(on a retry "$job")"
    same 6 "$(wc -l <starts)"
}

a_node_that_joins_takes_tasks_and_their_copies() {
    netns_run a sh -c 'mkdir /tmp/own && echo copied >/tmp/own/data'
    job=$(netns_run a sh -c 'cd /tmp/own && seq 6 | ringctl --socket "$0" submit --each-line - --copy-file data -- sh -c "$1" "$2"' \
        "$netns_work/a/ringd.sock" 'echo $RING_NODE >>$0/starts; until [ -e $0/go ]; do sleep 0.02; done; echo $RING_LINE $(cat data)' "$PWD")
    netns_until 20 has_lines starts 5
    join d
    netns_until 20 grep -qx d starts
    touch go
    contains 'running in work directories' "$(on d wait "$job" 2>&1)"
    same "$(seq -f '%.0f copied' 6)" "$(on b logs "$job")"
}

only_the_attempt_that_counts_is_fetched() {
    netns_run c mkdir /tmp/own-c
    job=$(netns_run c sh -c 'cd /tmp/own-c && ringctl --socket "$0" submit --nodes a --array 1-2 --restart 1 -- sh -c "$1"' \
        "$netns_work/c/ringd.sock" 'case $RING_TASK.$RING_ATTEMPT in 1.1) touch half; kill -KILL $$ ;; 2.*) touch whole ;; esac')
    contains 'tasks have left files' "$(on a wait "$job" 2>&1)"
    on b fetch "$job" got
    same got/2/whole "$(find got -type f)"
    rm -r "$netns_work"/a/state/work/*
}

a_sweep_whose_files_are_gone_fails() {
    on a drain a b c d
    job=$(on a submit --array 1-9 -- true)
    rm -r "$netns_work"/?/state/depot/deposits/*
    on a resume a b c d
    fails 1 "no node has the job's files" on a wait "$job"
}

a_node_that_leaves_finishes_its_tasks_and_passes_on_its_results() {
    earlier=$(on a submit --array 1-3 --nodes d -- printenv RING_TASK)
    on a wait "$earlier"
    sweep=$(on a submit --array 1-7 -- sh -c 'echo >>starts; until [ -e go ] || [ -e go-$RING_NODE ]; do sleep 0.02; done')
    netns_until 20 has_lines starts 6
    begin d leave --wait
    netns_until 20 logged 'its tasks here'
    touch go-d
    ends_with 0 'd has left'
    same 6 "$(wc -l <starts)"
    touch go
    on a wait "$sweep"
    power_off a # which had the second copy
    same "$(seq 3)" "$(on c logs "$earlier")"
}

before_each=ring_of_three
run_cases output_comes_whole_and_in_task_order \
    a_line_is_data \
    retry_queues_just_the_tasks_that_failed \
    a_crash_is_restarted_but_an_error_or_a_limit_is_not \
    a_running_sweep_can_be_seen_and_killed \
    tasks_go_on_through_the_death_of_every_daemon \
    a_lost_nodes_tasks_run_elsewhere_and_its_results_are_kept \
    without_restart_they_are_lost_and_never_start_twice \
    a_node_that_joins_takes_tasks_and_their_copies \
    only_the_attempt_that_counts_is_fetched \
    a_sweep_whose_files_are_gone_fails \
    a_node_that_leaves_finishes_its_tasks_and_passes_on_its_results
