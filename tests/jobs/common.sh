# shellcheck shell=bash
# What the job tests share: a ring across test hosts, and cases that report in TAP.
# shellcheck source=tests/support/netns.sh
source "$(dirname "${BASH_SOURCE[0]}")/../support/netns.sh"
netns_enter "$@"
export LC_ALL=C
# shellcheck disable=SC2034 # for the scripts that source this file
guest=$netns_build/tests/jobs/guest
members=0
declare -A settings=() # by host: lines for its daemon's config
failure_mark="[this command failed]"

# start_daemon NAME [FLAG...]
start_daemon() {
    if [[ ${settings[$1]:-} ]]; then
        echo "${settings[$1]}" >"$netns_work/$1/ringd.conf"
        set -- "$@" --config "$netns_work/$1/ringd.conf"
    fi
    SECRET=hunter2 netns_ringd "$@"
}

# join NAME...: start daemons, and wait until all are in the ring. Each host first gets a decoy
# interface, which sorts before the real one and leads nowhere.
join() {
    local name
    for name; do
        if [[ ! ${netns_number[$name]:-} ]]; then
            netns_add "$name"
            netns_run "$name" sh -c 'ip link add decoy up type veth peer name decoy-end &&
                ip link set decoy-end up && ip address add 10.1.0.1/24 dev decoy &&
                ip route add default dev decoy'
        fi
        if ((members++)); then
            start_daemon "$name" --join "$(netns_address a)"
        else
            start_daemon "$name"
        fi
        netns_ctl "$name" wait --members "$members" --timeout 30
    done
    netns_ctl a wait --members "$members" --timeout 30
}

# fresh_ring NAME...: replace the ring, in whatever state it is, with a new one of these hosts.
fresh_ring() {
    local name
    for name in "${!netns_pid[@]}"; do
        gone "${netns_pid[$name]}" || crash "$name"
        rm -rf "${netns_work:?}/$name"/{state,ringd.log}
    done
    netns_heal
    members=0
    join "$@"
}

crash() {
    kill -KILL -- "-${netns_pid[$1]}"
    wait "${netns_pid[$1]}" 2>/dev/null || true
    members=$((members - 1))
}

# pids_on NAME PATTERN: that host's processes whose names match.
pids_on() {
    pgrep --ns "${netns_holder[$1]}" --nslist net -x "$2" || true
}

# power_off NAME: lose a machine and all its processes, with no word to the others.
power_off() {
    netns_cut "$1"
    pids_on "$1" '.*' | grep -vx "${netns_holder[$1]}" | xargs -r kill -KILL 2>/dev/null || true
    wait "${netns_pid[$1]}" 2>/dev/null || true
    members=$((members - 1))
    rm -rf "$netns_work/$1/ringd.sock.jobs" # which is in /run on a real one
    netns_run "$1" find /dev/shm -mindepth 1 -delete
}

# revive NAME...: start daemons again, and wait until all are in the ring.
revive() {
    local name
    for name; do
        start_daemon "$name"
        members=$((members + 1))
    done
    for name; do
        on "$name" wait --members "$members" --timeout 30
    done
}

# job_field NODE JOB FILTER: of a job's JSON, by its name.
job_field() {
    on "$1" jobs --json | jq -r "last(.jobs[] | select(.name == \"$2\")) | $3"
}

# on NAME ARGUMENT...: ringctl on that host, with a deadline.
on() {
    netns_run "$1" timeout 60 ringctl --socket "$netns_work/$1/ringd.sock" "${@:2}"
}

# mpiexec_on NAME ARGUMENT...: the same with ringexec.
mpiexec_on() {
    netns_run "$1" timeout 60 ringexec --socket "$netns_work/$1/ringd.sock" "${@:2}"
}

# begin NAME ARGUMENT...: the same in the background, as $job. It reads what is written to
# descriptor 7, and writes to the file "log".
begin() {
    rm -f keyboard log
    mkfifo keyboard
    exec 7<>keyboard
    netns_exec "$1" ringctl --socket "$netns_work/$1/ringd.sock" "${@:2}" <keyboard >log 2>&1 7>&- &
    job=$!
}

logged() {
    grep -qsF -- "$1" log
}

is_running() {
    on a jobs | grep -q "running.*\[$1\]"
}

gone() {
    ! kill -0 "${1:?}" 2>/dev/null
}

# ends_with STATUS [TEXT]: the background ringctl exits so, having said TEXT.
ends_with() {
    netns_until 30 gone "$job"
    local status=0
    wait "$job" || status=$?
    same "$1" "$status"
    [[ ! ${2:-} ]] || contains "$2" "$(<log)"
}

# The shell drops the status of "$(COMMAND)" in an argument. So within a case, a command that fails
# there adds a mark to its output, and these three comparisons refuse a text that has it.
same() {
    [[ $1 == "$2" && $2 != *"$failure_mark"* ]] || mismatch expected "$@"
}

contains() {
    [[ $2 == *"$1"* && $2 != *"$failure_mark"* ]] || mismatch 'expected a part' "$@"
}

lacks() {
    [[ $2 != *"$1"* && $1$2 != *"$failure_mark"* ]] || mismatch 'expected no part' "$@"
}

mismatch() {
    printf '%s:\n%s\ngot:\n%s\n' "$@" >&2
    return 1
}

lines() {
    printf '%s\n' "$@"
}

# fails STATUS TEXT COMMAND...: the command exits so, and says TEXT.
fails() {
    local status=0 output
    output=$("${@:3}" 2>&1) || status=$?
    contains "$2" "$output"
    same "$1" "$status"
}

# The script has its own process ids, so these are all the jobs' processes.
a_job_runs() {
    grep -qsaz '^RING_NODE=' /proc/[0-9]*/environ
}

no_job_runs() {
    ! a_job_runs
}

no_helper_runs() {
    ! pgrep '^ringd-(ag|co)' --runstates R,S,D,T >/dev/null
}

# A rank that is killed just as MPICH makes a segment for collectives leaves that behind.
nothing_is_left() {
    netns_until 10 no_job_runs
    netns_until 20 no_helper_runs
    local name
    for name in "${!netns_number[@]}"; do
        same "" "$(netns_run "$name" find /dev/shm -mindepth 1 ! -name 'mpich_shar_tmp*')"
        [[ ! -d $netns_work/$name/state/work ]] || same "" "$(ls "$netns_work/$name/state/work")"
    done
}

report_failure() {
    echo "not ok $1"
    echo "at lines ${BASH_LINENO[*]} of ${FUNCNAME[*]:1}" >&2
    [[ ! -f log ]] || head -v -c 4000 log >&2
    netns_logs 10
}

# run_cases FUNCTION...: run each in a directory that all hosts see, and stop at the first failure.
# The function that $before_each names, if any, goes first each time. CASES="FUNCTION..." runs those
# instead, in that order.
run_cases() {
    # shellcheck disable=SC2086 # it is a list
    [[ ! ${CASES:-} ]] || set -- $CASES
    set -eE -o pipefail
    exec 5>&1 6>&2
    trap 'if ((BASH_SUBSHELL)); then echo "$failure_mark"
        else report_failure "$number - ${name//_/ }" >&5 2>&6; fi' ERR
    echo "1..$#"
    local name number=0
    for name; do
        ((++number))
        mkdir "$netns_work/case-$number"
        cd "$netns_work/case-$number" || return
        "${before_each:-true}" </dev/null
        "$name" </dev/null
        nothing_is_left
        echo "ok $number - ${name//_/ }"
    done
}
