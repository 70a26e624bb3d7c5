#!/bin/bash
# exec, run, spawn, names and scatter on a healthy ring of hosts that share no temporary directory.
# shellcheck disable=SC2016 # single quotes keep variables for the jobs' shells
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"

arguments_arrive_as_typed() {
    join a b c
    local words=('two  words' '$HOME;' "'\"" '' : -n $'\xff')
    same "$(printf '[%s]' "${words[@]}")" "$(on b run -n 1 --nodes c printf '[%s]' "${words[@]}")"
    same "$(lines 'a: a' 'b: b' 'c: c')" "$(on c exec -- hostname | sort)"
}

processes_get_their_place_and_no_secrets() {
    same "c: c 2 $netns_work/c/ringd.sock $PWD x=y kept unset" "$(KEEP=kept on a exec --nodes 2 \
        --env SET=x=y --env KEEP -- \
        sh -c 'echo $RING_NODE $RING_RANK $RING_SOCKET $(pwd) $SET $KEEP ${SECRET-unset}')"
    same "$(realpath "$netns_build")/jobs/preload" \
        "$(on a run -n 1 --env LD_LIBRARY_PATH= -- printenv LD_LIBRARY_PATH)"
    same "$(lines 'b: '{0,1,2})" "$(on a exec --nodes b -- sh -c 'ls /proc/$$/fd; true')"
}

input_waits_for_its_reader_and_lines_stay_whole() {
    same 30000000 "$(head -c 30000000 /dev/zero | on b run -n 1 -- wc -c)"
    on a run -n 6 -- seq -f 'line %020.0f' 30000 >out
    same 180000 "$(grep -cE '^line [0-9]{20}$' out)"
    same "$(lines x x)" "$(on a run -n 2 -- printf x)"
    same y "$({ on a run -- yes || true; } | head -n 1)"
}

status_is_the_jobs() {
    fails 3 'rank 1 on b exited with status 3' on a run -- sh -c 'exit $((PMI_RANK % 2 * 3))'
    fails 4 'the command on c exited with status 4' on a exec --nodes c -- sh -c 'exit 4'
    fails 7 'rank 1 on b aborted with code 7' on a run -n 2 -- "$guest" hang abort
    fails 137 'rank 1 on b was killed by signal 9' on a run -n 2 -- "$guest" hang crash
    fails 1 'exited with status 0 before MPI_Finalize' on a run -n 2 -- "$guest" hang exit
    fails 1 'before MPI_Init' on a run -n 2 -- sh -c '[ $PMI_RANK = 1 ] || exec $0' "$guest"
    contains '"state":"failed"' "$(on c jobs --json | tr -d ' ')"
}

collectives_run_with_copy() {
    netns_run a cp "$guest" /tmp/private
    fails 127 'b: cannot run /tmp/private: No such file or directory; install it there, or ship it with --copy' \
        on a run --nodes b -- /tmp/private
    same "$(lines '0/4 on a with 2' '1/4 on b with 1' '2/4 on c with 1' '3/4 on a with 2' |
        sed 's/$/: sum 6/')" "$(on a run -n 4 --copy -- /tmp/private | sort)"
    same "$(lines 2 2)" "$(on a run -n 2 -- "$guest" session)"
}

barrier_may_span_some_ranks() {
    same "$(lines 'cmd=barrier_out tag=9'{,})" "$(on a run -- sh -c '[ $PMI_RANK = 1 ] ||
        { echo cmd=barrier_in group=0,2:9 >&3; head -n 1 <&3; }')"
}

# ask_pmi FORMAT COUNT: one process makes numbered requests, and prints each reply.
ask_pmi() {
    on a run -n 1 -- sh -c 'seq -f "$0" "$1" | while read -r request; do
        echo "$request" >&3; read -r reply <&3; echo "$reply"; done' "$@"
}

pmi_has_limits() {
    same 4096 "$(ask_pmi 'cmd=put key=k%g value=v' 4096 | grep -c rc=0)"
    fails 1 'put more than 4096 PMI values' ask_pmi 'cmd=put key=k%g value=v' 4097
    fails 1 'or a value of over 1024' ask_pmi 'cmd=put key=k value=%01025g' 1
    same 300 "$(ask_pmi 'cmd=barrier_in group=0:%g' 300 | grep -c barrier_out)"
    fails 1 'more than 256 PMI barriers' \
        on a run -n 1 -- sh -c 'seq -f "cmd=barrier_in group=0,1:%g" 257 >&3; sleep 600'
}

written_files_are_kept_and_copies_are_not() {
    netns_run a sh -c 'mkdir -p /tmp/mine/data && cd /tmp/mine && echo in >data/in && echo x >edit'
    netns_run a env -C /tmp/mine ringctl --socket "$netns_work/a/ringd.sock" exec --nodes a,b \
        --copy-file data/in --copy-file edit -- sh -c 'cp data/in out; echo y >edit' 2>log
    logged 'user root cannot enter /tmp/mine (No such file or directory); create it on that node'
    local kept=("$netns_work"/b/state/work/job-*)
    logged "b: the files that the job wrote are in ${kept[0]}"
    same "$(lines edit out)" "$(ls "${kept[0]}")"
    same "$(lines in in)" "$(netns_run a cat /tmp/mine/out /tmp/mine/data/in)"
    rm -r "${kept[0]}"
}

job_that_cannot_start_is_recorded() {
    rm -rf "$netns_work/b/state/work"
    touch "$netns_work/b/state/work"
    fails 1 'cannot make the work directory' on a run --name stillborn --copy -- "$guest"
    rm "$netns_work/b/state/work"
    contains 'cannot make the work directory' "$(job_field c stillborn .reason)"
    fails 1 'cannot make the work directory' on c wait stillborn
    same "" "$(on c logs stillborn)"
}

hostfile_is_obeyed_or_refused() {
    printf '\xef\xbb\xbfC.example.org slots=2\r\n%s:1 # b\r\n' "$(netns_address b)" >hosts
    same "$(lines 'rank 0: c' 'rank 1: c' 'rank 2: b')" "$(on a run --hostfile hosts --dry-run)"
    same "$(lines 0c 1c 2b)" "$(on a run --hostfile hosts sh -c 'echo $PMI_RANK$(hostname)' | sort)"
    echo z >>hosts
    fails 1 'hosts:3: "z" is not in the ring, whose members are a, b, c' \
        on a run --hostfile hosts -- true
}

spawn_reaches_a_node_that_joined_later() {
    netns_run a cp "$guest" /tmp/private
    begin a run -n 2 --copy --name late -- /tmp/private parent self 2 hostfile /tmp/hosts
    netns_until 10 is_running late
    join d
    netns_run a sh -c 'echo "D slots=2" >/tmp/hosts'
    echo >&7
    ends_with 0
    same "$(lines 'child '{0,1}'/2 on d: 42 a $b\;')" "$(sort log)"
    same "$(lines 'child 0/2 on d: 42 d' 'child 1/2 on b: 42 b')" \
        "$(on c run -n 1 -- "$guest" parent-of-two d b | sort)"
}

bad_spawn_leaves_the_job_alive() {
    echo a:0 >hosts
    fails 0 'hosts:1: the count is "0"' on a run -n 1 -- "$guest" parent self 1 hostfile hosts
    fails 0 '1 lives on' on a run -n 2 -- "$guest" parent absent 2 hosts c,d
    # The second program names no file, so nothing can start even if the sum goes unchecked.
    lines mcmd=spawn nprocs=40000 execname=true totspawns=2 spawnssofar=1 endcmd \
        mcmd=spawn nprocs=40000 totspawns=2 spawnssofar=2 endcmd >request
    fails 0 'add up to more than the limit of 65536' \
        on a run -n 1 -- sh -c 'cat request >&3; head -n 1 <&3'
}

names_belong_to_the_ring_until_their_job_ends() {
    begin b run --nodes b -- "$guest" server 'my service'
    netns_until 20 logged published
    contains 'b     my service' "$(on d names)"
    same taken "$(on c run --nodes c -- "$guest" server 'my service')"
    echo >&7
    same 'answer 42' "$(on d run --nodes d -- "$guest" client 'my service')"
    ends_with 0
    same absent "$(on a run -n 1 -- "$guest" client 'my service')"
    same '1 1 0' "$(on a run -n 1 -- "$guest" withdraw other)"
}

scatter_equals_the_local_result() {
    {
        seq -f 'word %g' 100000
        printf 'nul\0 \xff\r\n\n'
        head -c 9000000 /dev/zero | tr '\0' x
        printf '\nno newline'
    } >input
    # shellcheck disable=SC2018,SC2019 # ASCII is meant
    tr a-z A-Z <input >expected
    on b scatter input -- tr a-z A-Z | cmp - expected
    on b scatter -- tr a-z A-Z < <(cat input) | cmp - expected
    same "$(lines 3 3 2 2)" "$(seq 10 | on a scatter -- wc -l)"
    same "$(lines 1 1 0 0)" "$(seq 2 | on a scatter -- wc -l)"
    seq 8 >eight
    fails 1 'lines 3-4: the command on b exited with status 1' on a scatter eight -- grep -v '[34]'
}

scatter_without_a_command_reaches_subscribers() {
    begin c recv --json --count 2
    netns_until 10 logged '"view"'
    same "$(lines 'a: 3 lines' 'c: 2 lines')" "$(printf '1\n2\n3\n\nlast' | on b scatter --nodes a,c)"
    ends_with 0 '"last"'
    same 2 "$(grep -c '"B"' log)"
}

run_cases arguments_arrive_as_typed processes_get_their_place_and_no_secrets \
    input_waits_for_its_reader_and_lines_stay_whole status_is_the_jobs collectives_run_with_copy \
    barrier_may_span_some_ranks pmi_has_limits written_files_are_kept_and_copies_are_not \
    job_that_cannot_start_is_recorded hostfile_is_obeyed_or_refused \
    spawn_reaches_a_node_that_joined_later bad_spawn_leaves_the_job_alive \
    names_belong_to_the_ring_until_their_job_ends scatter_equals_the_local_result \
    scatter_without_a_command_reaches_subscribers
