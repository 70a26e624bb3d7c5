#!/bin/bash
# A job uses up the tasks of the cgroup that it shares with its daemon, as under the systemd unit.
# shellcheck source=tests/netns/common.sh
source "$(dirname "$0")/common.sh"

cgroups=/sys/fs/cgroup
[[ ! -d $cgroups/pids ]] || cgroups+=/pids
cgroup=$cgroups/${netns_work##*/}
if ! mkdir "$cgroup" || ! echo 100 >"$cgroup/pids.max"; then
    rmdir "$cgroup" || true
    echo "skipped: ${0##*/} needs a cgroup that bounds its tasks" >&2
    exit 77
fi

remove_cgroup() {
    echo 0 >"$cgroup/pids.max"
    xargs -r kill -KILL <"$cgroup/cgroup.procs"
    rmdir "$cgroup"
} 2>/dev/null
trap 'netns_until 10 remove_cgroup' EXIT

is_full() {
    (($(<"$cgroup/pids.current") >= 100))
}

# use_up_tasks NAME: by a job on b that is started from that host.
use_up_tasks() {
    grep -q "${cgroup##*/}" "/proc/${netns_pid[b]}/cgroup"
    begin "$1" exec --name forks --nodes b -- "$netns_build/tests/netns/forks"
    netns_until 30 is_full
}

kill_ends_every_process() {
    enter a
    enter b
    enter c
    echo "${netns_pid[b]}" >"$cgroup/cgroup.procs"
    use_up_tasks a
    fails 1 "ringd is out of tasks" on b exec --nodes b -- true
    netns_until 10 warns a no_resource "b: ringd is out of tasks"
    on c kill forks >killed
    netns_until 10 no_job_runs
    netns_until 10 has_no_warning a
}

the_daemon_comes_back_from_a_cut_beside_it() {
    use_up_tasks a
    netns_cut b
    on a wait --members 2 --timeout 30
    netns_heal
    on b wait --members 3 --timeout 30
    on a kill forks >killed 2>&1 || true # it has given way already if b has needed a new engine
    netns_until 10 no_job_runs
    on a exec --nodes b -- true
}

# No order reaches it while the node has no engine. The lower
# limit stands for the job taking the dead engine's tasks first.
a_local_job_gives_way_to_a_new_engine() {
    use_up_tasks b
    echo 90 >"$cgroup/pids.max"
    kill -KILL "$(field b .engine_pid)"
    ends_with 1 "no task for a new engine"
    on b wait --members 3 --timeout 30
}

run_cases \
    kill_ends_every_process \
    the_daemon_comes_back_from_a_cut_beside_it \
    a_local_job_gives_way_to_a_new_engine
