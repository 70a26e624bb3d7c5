#!/bin/bash
# Usage: sudo tests/ringmpi/kills.sh [KILLS [SEED]]
#
# The solver on four nodes, through 100 random kills of processes and machines, must equal the serial
# run bit for bit: once as an elastic job, and once at a fixed size. A fifth node only watches. It
# takes minutes, so it is run by hand, after a build.
#
# A machine is killed only while the others are up and the save has its second copies, since a job
# rightly fails if both are lost.
# shellcheck source=tests/ringmpi/common.sh
source "$(dirname "$0")/common.sh"
kills=${1:-100}
RANDOM=${2:-1}
workers=(b c d e)
grid=(-r 1024 -c 256)
declare -A tally=()
down=

field() {
    job_field a j "$1"
}

# It has made a save of its own in this attempt, and has all its processes.
is_at_work() {
    ! gone "$job" || return 0
    local state
    state=$(field '"\(.attempt - (.attempts | length)) \(.kept.copies) \(.waiting) \(.members != null)"')
    [[ $state == '1 2 null true' ]] && has_saved_in "$(field .attempt)"
}

has_saved_in() {
    local name
    for name in "${workers[@]}"; do
        [[ $name == "$down" ]] ||
            ! compgen -G "/proc/${netns_holder[$name]}/root/dev/shm/ringd-saves-*/s$(printf %03x "$1")*" >/dev/null ||
            return 0
    done
    return 1
}

await_work() {
    netns_until 60 is_at_work
    ! gone "$job"
}

# Spins, since a save takes only milliseconds.
await_save() {
    local deadline=$((SECONDS + 30))
    until compgen -G "/proc/${netns_holder[$1]}/root/dev/shm/ringd-saves-*/.s*" >/dev/null; do
        ((SECONDS < deadline))
    done
}

has_new_process() {
    [[ $(pgrep -nx heat) -gt $1 ]]
}

# strike WHAT NODE PID WHEN
strike() {
    if [[ $1 == machine ]]; then
        power_off "$2"
        down=$2
    else
        kill -KILL "$3" 2>/dev/null || return 0
    fi
    tally[$1 $4]=$((${tally[$1 $4]:-0} + 1))
    ((++done))
}

# The ring lets a dead machine go within a second, and the job after its grace.
bring_back() {
    [[ $down ]] || return 0
    netns_heal
    revive "$down"
    down=
}

has_ended_attempt() {
    (($(field '.attempts | length') >= $1))
}

one_round() {
    local attempt victim node pid what=process when=computing newest
    attempt=$(field .attempt)
    case $((RANDOM % 4)) in
    0) victim='.members[0]' when='of rank 0' ;;
    1) victim=.coordinator when='of the coordinator' ;;
    *) victim=".members | .[$RANDOM % length]" ;;
    esac
    read -r node pid < <(field "$victim"' | "\(.node) \(.pid)"')
    [[ $node != null ]] || return 0
    ((RANDOM % 3)) || [[ $node == a ]] || what=machine
    if [[ $when == computing ]] && ((RANDOM % 2)); then
        when='in a save'
        await_save "$node"
    fi
    newest=$(pgrep -nx heat)
    strike $what "$node" "$pid" "$when"
    [[ $what$victim != process.coordinator ]] || return 0

    # Sometimes the machine is back within the grace.
    [[ $what == process ]] || ((RANDOM % 4)) || bring_back
    netns_until 60 has_ended_attempt "$attempt"
    case $((RANDOM % 6)) in
    0)
        netns_until 60 has_new_process "$newest"
        strike process - "$(pgrep -nx heat)" 'in a recovery'
        ;;
    1) strike process - "$(field .coordinator.pid)" 'of the coordinator, in a recovery' ;;
    2) [[ $what == machine ]] || strike machine "${workers[RANDOM % 4]}" - 'in a recovery' ;;
    esac
    sleep 0.2
    [[ $down ]] || return 0
    on a wait --members 4 --timeout 30
    await_work
    newest=$(pgrep -nx heat)
    bring_back
    if [[ $elastic ]] && ((RANDOM % 2)) && netns_until 3 has_new_process "$newest" 2>/dev/null; then
        sleep "0.$((RANDOM % 20 / 10))$((RANDOM % 10))"
        strike process - "$newest" 'in a resize'
    fi
}

survive() {
    local done=0 steps kind elastic=${1:-}
    tally=()
    ((members)) || join a "${workers[@]}"
    begin a run --name j --nodes ^a --node-grace 2 --restart 1000 "$@" -- \
        "$examples/heat" "${grid[@]}" -u stop -p 20 -o cells
    netns_until 30 is_running j
    while ((done < kills)); do
        await_work
        one_round
    done
    await_work
    echo "# $done kills, $(field .attempt) attempts, $(field .processes) processes at the end"
    for kind in "${!tally[@]}"; do echo "# ${tally[$kind]} $kind"; done | sort -k 3
    touch stop
    on a wait j
    netns_until 30 gone "$job"
    steps=$(sed -n 's/^result: \([0-9]*\) steps.*/\1/p' log)
    same "$(grep '^result' log)" "$("$examples/heat" "${grid[@]}" -1 -s "$steps" -o serial)"
    cmp cells serial
    echo "# $(grep '^result' log)"
    same 1 "$(grep -c '^step 0:' log)"
}

an_elastic_solver_survives() {
    survive --elastic
}

one_of_a_fixed_size_survives() {
    survive
}

run_cases an_elastic_solver_survives one_of_a_fixed_size_survives
