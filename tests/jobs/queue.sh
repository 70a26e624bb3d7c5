#!/bin/bash
# The queue: what waits for what, what a job is given, and what it comes through.
# shellcheck disable=SC2016 # single quotes keep variables for the jobs' shells
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"

settings=([a]='slots = 2; memory = "1G"; gpus = 0;' [b]='slots = 2; memory = "4G"; gpus = 2; labels = "fast";'
    [c]='slots = 1; memory = "1G"; gpus = 0;' [d]='slots = 3; gpus = 0; labels = "new";')

ring_of_three() {
    ((members)) || join a b c
}

# hold NAME OPTION...: queue a job that says where it runs, and lasts until there is a file NAME.
hold() {
    on a submit --name "$1" "${@:2}" -- sh -c 'echo $RING_NODE; until [ -e $0 ]; do sleep 0.02; done' "$1" >/dev/null
}

has_state() {
    [[ $(job_field a "$1" .state) == "$2" ]]
}

starts() {
    netns_until 20 has_state "$1" running
}

waits_because() {
    same queued "$(job_field c "$1" .state)"
    contains "$2" "$(job_field c "$1" .reason)"
}

finish() {
    local each
    touch "$@"
    for each; do
        on b wait "$each"
    done
}

an_mpi_job_and_a_plain_command_get_their_options() {
    on a submit -n 5 --name mpi -- "$guest" >/dev/null
    on c wait mpi
    same "a b c" "$(job_field a mpi '.nodes | join(" ")')"
    echo typed >input
    job=$(MINE=kept OMP_NUM_THREADS=64 on a submit --cores 2 -- sh -c 'echo $MINE $OMP_NUM_THREADS "[$CUDA_VISIBLE_DEVICES]" $RING_JOB; cat; exit 3' <input)
    fails 3 'status 3' on b wait "$job"
    same "$(lines "kept 2 [] $job" typed)" "$(on c logs "$job")"
    lines c a:2 >hosts
    job=$(on a submit --hostfile hosts -- sh -c 'cat; echo $PMI_RANK $RING_NODE')
    same "$(lines '0 c' '1 a' '2 a')" "$(on c logs -f "$job" | sort)"
}

jobs_wait_for_slots_and_say_so() {
    on a run --detach --name load --nodes a -n 2 -- sh -c 'until [ -e load ]; do sleep 0.02; done' >/dev/null
    hold one -n 3
    hold two
    starts one
    same "b c" "$(job_field a one '.nodes | join(" ")')"
    waits_because two 'waits for 1 slot (0 free)'
    same "full full full" "$(on b nodes --json | jq -r '[.nodes[].state] | join(" ")')"
    fails 1 'still queued' on a ps two
    finish load two
    finish one
    same a "$(on a logs two)"
}

labels_gpus_and_memory_choose_the_node() {
    local each
    for each in g1 g2 g3; do
        on a submit --name $each --gpus 1 -- sh -c 'echo $RING_NODE $CUDA_VISIBLE_DEVICES; until [ -e $0 ]; do sleep 0.02; done' $each >/dev/null
    done
    starts g2
    waits_because g3 'waits for 1 GPU (0 free)'
    finish g2 g3
    finish g1
    same "$(lines 'b 0' 'b 1' 'b 1')" "$(on a logs g1 && on a logs g2 && on a logs g3)"
    hold m1 --mem 3G
    hold m2 --mem 2G
    starts m1
    waits_because m2 '2.0 GiB of memory'
    finish m1 m2
    same b "$(on a run --label fast -- printenv RING_NODE)"
    same "$(lines 0 1)" "$(on a run -n 2 --gpus 1 -- printenv CUDA_VISIBLE_DEVICES | sort)"
    fails 1 'a lacks those labels' on a run --nodes a,b --label fast -- true
}

brief_work_fills_a_gap_and_a_large_job_is_not_starved() {
    hold first
    starts first
    hold large -n 5
    hold small
    hold brief --time 1m
    starts brief
    waits_because small "waits behind job $(job_field a large .job)"
    finish first
    hold late --time 1m
    waits_because late 'waits behind job'
    finish brief
    starts large
    finish large small late
}

a_job_follows_another_or_ends_with_it() {
    hold lead
    hold next --after lead
    waits_because next "waits for job $(job_field a lead .job) to be done"
    hold doomed --after next
    on c kill next
    same killed "$(job_field a next .state)"
    fails 1 'it never started' on a wait doomed
    fails 1 'would never start' on a submit --after doomed -- true
    hold last --after lead
    finish lead last
}

a_drained_node_finishes_and_gets_no_more_even_after_a_restart() {
    hold old --nodes c
    starts old
    on a drain c --reason $'new \e[1mdisk'
    contains 'new \x1b[1mdisk' "$(on b nodes)"
    same draining "$(on b nodes --json | jq -r '.nodes[2].state')"
    finish old
    crash a && crash b && crash c
    revive a b c
    hold new --nodes c
    waits_because new 'drained'
    on b resume c
    finish new
    fails 1 nowhere on a drain nowhere
}

the_queue_and_its_copies_outlive_their_node_and_a_power_cut() {
    on a drain a b c
    netns_run a sh -c 'mkdir /tmp/own && echo copied >/tmp/own/data'
    job=$(netns_run a sh -c 'cd /tmp/own && ringctl --socket "$0" submit --nodes ^a --copy-file data -- cat data' "$netns_work/a/ringd.sock")
    power_off a && power_off b && power_off c
    netns_heal
    revive b c
    on b resume a b c
    contains 'running in' "$(on b wait "$job" 2>&1)"
    same copied "$(on c logs "$job")"
    revive a
}

a_job_that_a_power_cut_ended_does_not_start_again() {
    on a submit --name once --nodes c -- sh -c 'echo >>starts; exec sleep 60' >/dev/null
    netns_until 20 test -e starts
    power_off c
    netns_heal
    revive c
    fails 1 'it has restarted' on a wait once
    same 1 "$(wc -l <starts)"
}

has_deposits() {
    (($(netns_run "$1" find "$netns_work/$1/state/depot/deposits" -mindepth 1 -maxdepth 1 -type d | wc -l) == $2))
}

a_job_that_cannot_fit_says_so_and_starts_when_the_ring_grows() {
    contains 'cannot start until the ring grows: it needs 6 slots (5 offered)' "$(hold wide -n 6 2>&1)"
    contains 'on nodes labelled new' "$(hold picky --label new 2>&1)"
    hold small
    finish small
    waits_because wide 'ring grows'
    hold later --label new --label absent 2>/dev/null
    netns_add d
    mkdir "$netns_work/d/state"
    netns_run d mount -t tmpfs -o size=8m,mode=700 tmpfs "$netns_work/d/state"
    join d
    netns_until 20 has_deposits d 3
    on a kill later
    finish wide picky
    same d "$(on a logs picky)"
}

is_without_disk() {
    [[ $(on a nodes --json | jq -r '.nodes[3].state') == 'no disk' ]]
}

a_node_with_a_full_disk_gets_no_work_and_lost_output_is_a_failure() {
    earlier=$(on a submit --array 1-1 --label new -- seq 10000)
    on a wait "$earlier"
    job=$(on a submit --array 1-1 --label new -- sh -c 'touch begun; until [ -e go ]; do sleep 0.02; done; seq 100000')
    netns_until 20 test -e begun
    fails 1 'No space' netns_run d cp /dev/zero "$netns_work/d/state/fill"
    touch go
    fails 1 'its output could not be written' on a wait "$job"
    netns_until 20 is_without_disk
    hold roomy --label new
    waits_because roomy 'full disk'
    until [[ -e calm ]]; do on a kv put busy yes >/dev/null && sleep 0.1; done &
    netns_run d rm "$netns_work/d/state/fill"
    finish roomy
    touch calm
    wait $!
    crash a # which had the other copy
    same "$(seq 10000)" "$(on b logs "$earlier")"
}

before_each=ring_of_three
run_cases an_mpi_job_and_a_plain_command_get_their_options \
    jobs_wait_for_slots_and_say_so \
    labels_gpus_and_memory_choose_the_node \
    brief_work_fills_a_gap_and_a_large_job_is_not_starved \
    a_job_follows_another_or_ends_with_it \
    a_drained_node_finishes_and_gets_no_more_even_after_a_restart \
    the_queue_and_its_copies_outlive_their_node_and_a_power_cut \
    a_job_that_a_power_cut_ended_does_not_start_again \
    a_job_that_cannot_fit_says_so_and_starts_when_the_ring_grows \
    a_node_with_a_full_disk_gets_no_work_and_lost_output_is_a_failure
