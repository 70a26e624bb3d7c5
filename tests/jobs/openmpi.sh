#!/bin/bash
# Programs for Open MPI, which find their job by PMIx. OPEN_MPI_GUEST names another build of guest.c.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shells
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"
guest=${OPEN_MPI_GUEST:-$guest-openmpi}
if [[ ! -x $guest ]]; then
    echo "skipped: there was no Open MPI to build with; install libopenmpi-dev, and remove the build" >&2
    exit 77
fi

ranks_form_one_world_and_know_their_neighbours() {
    join a b c
    same "$(lines '0/4 on a with 2' '1/4 on b with 1' '2/4 on c with 1' '3/4 on a with 2' |
        sed 's/$/: sum 6/')" "$(on a run -n 4 -- "$guest" 2>&1 | sort)"
    same "$(lines '0: program 0 on b' '1: program 1 on c' '2: program 1 on c' |
        sed 's/$/ in a universe of 5/')" \
        "$(mpiexec_on a -hosts b,c:4 -n 1 "$guest" facts : -n 2 "$guest" facts 2>&1 | sort)"
}

it_keeps_to_the_rings_network_and_shares_memory() {
    crash c
    echo 'mpi_port_low = 7500; mpi_port_high = 7502;' >"$netns_work/ports.conf"
    netns_ringd c --config "$netns_work/ports.conf"
    on c wait --members $((++members)) --timeout 30
    begin a run --nodes b,c -n 4 --name idle -- "$guest" hang never
    netns_until 30 logged ready
    local pid ports
    pid=$(on a ps idle --json | jq '.processes[1].pid')
    ports=$(netns_run c ss -Hltnp | grep -F "pid=$pid," | awk '{ sub(/.*:/, "", $4); print $4 }')
    [[ $ports && $(grep -cv '^750[0-2]$' <<<"$ports" || true) == 0 ]] || mismatch ports 75xx "$ports"
    lacks 10.1.0.1 "$(netns_run c ss -Htn)"
    (($(grep -o '/dev/shm/ringd-.*_segment.*' "/proc/$pid/maps" | sort -u | wc -l) == 2))
    on a kill idle
    ends_with 143
}

# One of c's three is its daemon's, and a port would stay in use for a minute.
few_ports_serve_job_after_job() {
    local round
    for ((round = 0; round < 4; round++)); do
        contains '3/4 on c with 2: sum 6' "$(on a run --nodes b,c -n 4 -- "$guest")"
    done
    crash c
    revive c
}

another_address_on_the_interface_is_left_out() {
    netns_run b ip address add 10.9.0.1/24 dev eth0
    crash b
    revive b
    contains '1/3 on b with 1: sum 3' "$(on a run -- "$guest")"
    netns_run b ip address del 10.9.0.1/24 dev eth0
}

failures_end_the_job_with_their_cause() {
    fails 7 'rank 2 on c aborted with code 7' on a run -- "$guest" hang abort
    fails 1 'aborted with code 0' on a run -- "$guest" hang abort-zero
    fails 1 'build all programs with one MPI' mpiexec_on a -n 1 "$guest" : -n 1 "$netns_build/tests/jobs/guest"
    fails 6 'invalid rank' on a run -- "$guest" hang misuse
    # Another rank may notice first, and abort with a code of its own.
    contains 'rank 2 on c was killed by signal 9' \
        "$(on a run -- "$guest" hang crash 2>&1 || echo "status $?")"
    fails 1 'rank 1 on a exited with status 0 before MPI_Finalize' \
        on a run --nodes a -n 2 -- "$guest" hang exit
}

spawn_obeys_a_hostfile_and_the_jobs_hosts() {
    printf 'b slots=2\r\nc\r\n' >hosts
    same "$(lines 'child '{0,1}'/3 on b: 42 a $b\;' 'child 2/3 on c: 42 a $b\;')" \
        "$(on a run --nodes a,b -- "$guest" parent self 3 hostfile hosts 2>&1 | sort)"
    same "$(lines 'child 0/2 on c: 42 c' 'child 1/2 on b: 42 b')" \
        "$(on a run -n 1 -- "$guest" parent-of-two c b 2>&1 | sort)"
    contains $'on b: 42 two\nlines %41' "$(on a run -n 1 -- "$guest" pass $'two\nlines %41')"
    fails 0 '"z" is not in the ring' on a run -n 1 -- "$guest" parent self 1 host z
    fails 0 'cannot run absent' on a run -n 1 -- "$guest" parent absent 1 host b
}

two_jobs_meet_by_a_published_name() {
    begin b run --nodes b -- "$guest" server 'my service'
    netns_until 30 logged published
    echo >&7
    same taken "$(on c run --nodes c -- "$guest" server 'my service')"
    same 'my service' "$(on c names --json | jq -r '.names[].name')"
    same absent "$(on c run --nodes c -- "$guest" client other)"
    same 'answer 42' "$(on c run --nodes c -- "$guest" client 'my service')"
    ends_with 0
    same '[a b\c]' "$(on a run -n 1 -- "$guest" echo-port 'a b\c')"
}

start_comes_through_the_coordinators_death() {
    begin a run --name patient -- sh -c '[ $PMI_RANK != 2 ] || until [ -e go ]; do sleep 0.05; done
        exec "$0"' "$guest"
    netns_until 30 has_server a
    netns_until 30 has_server b
    kill -KILL "$(job_field a patient .coordinator.pid)"
    touch go
    ends_with 0 '2/3 on c with 1: sum 3'
}

has_server() {
    [[ $(pids_on "$1" ringd-pmix) ]]
}

# Were it let in, the library would take its word for who it is.
another_user_is_hung_up_on() {
    local call='exec 4<>"/dev/tcp/127.0.0.1/${PMIX_SERVER_URI4##*:}"; read -r -t "$0" -u 4; echo $?'
    same 1 "$(on a run -n 1 -- setpriv --reuid nobody bash -c "$call" 30)"
    same 142 "$(on a run -n 1 -- bash -c "$call" 1)"
}

ranks_that_start_alone_are_an_error() {
    fails 1 'cut off from the job, as rank 0 of 1' on a run -- env -i PATH="$PATH" HOME="$HOME" "$guest"
    contains '0/1 on' "$(on a run -n 1 -- env -i PATH="$PATH" HOME="$HOME" RING_NODE=a "$guest")"
    # Alone, Open MPI 5 leaves its shared memory where no agent looks.
    on a exec -- find /dev/shm -name 'sm_segment.*' -delete
}

# A process that spins is switched out a few times in a tick of its own CPU time.
gives_way() {
    local pid switches
    pid=$(on a ps "$1" --json | jq '.processes[0].pid')
    switches=$(awk '/ctxt_switches/ { sum += $2 } END { print sum }' "/proc/$pid/status" 2>/dev/null)
    ((switches > 1000 && switches > 50 * $(awk '{ print $14 + $15 }' "/proc/$pid/stat")))
}

jobs_of_either_mpi_that_share_a_core_yield() {
    local core
    core=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
    on a run --detach -n 1 --name open -- taskset -c "$core" "$guest" hang receive >/dev/null
    on a run --detach -n 1 --name mpich -- taskset -c "$core" "$netns_build/tests/jobs/guest" hang receive >/dev/null
    netns_until 30 gives_way open
    netns_until 30 gives_way mpich
    on a kill open
    on a kill mpich
}

run_cases ranks_form_one_world_and_know_their_neighbours \
    it_keeps_to_the_rings_network_and_shares_memory few_ports_serve_job_after_job \
    another_address_on_the_interface_is_left_out failures_end_the_job_with_their_cause \
    spawn_obeys_a_hostfile_and_the_jobs_hosts two_jobs_meet_by_a_published_name \
    start_comes_through_the_coordinators_death another_user_is_hung_up_on \
    ranks_that_start_alone_are_an_error jobs_of_either_mpi_that_share_a_core_yield
