#!/bin/bash
# What people who are used to mpiexec, pdsh and ssh expect.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shells
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"
where=(sh -c 'echo $PMI_RANK$RING_NODE')

placed() {
    mpiexec_on "$@" | sort | paste -sd' '
}

ringexec_places_as_mpiexec_does() {
    join a b c
    same '0b 1c 2a 3b' "$(placed b -np 4 "${where[@]}")"
    same '0c 1c 2a' "$(placed a -H c:2,a "${where[@]}")"
    same '0b 1b 2c 3c 4b' "$(placed a --hosts=b,c -ppn 2 -n 5 "${where[@]}")"
    printf 'c slots=2\nb\n' >hosts
    local flag
    for flag in -f -hostfile --machinefile; do
        same '0c 1c 2b' "$(placed a $flag hosts "${where[@]}")"
    done
    same '0c 1a 2c 3b' \
        "$(placed a -f hosts -n 1 "${where[@]}" : -host a "${where[@]}" : -n 2 "${where[@]}")"
    same "$(lines '0: program 0 on a' '1: program 1 on b' | sed 's/$/ in a universe of 9/')" \
        "$(mpiexec_on a -usize 9 -n 1 "$guest" facts : -n 1 "$guest" facts | sort)"
    fails 2 'ringexec: -mca is not a flag that it takes' mpiexec_on a -mca btl tcp true
    fails 2 'no program is given after a ":"' mpiexec_on a true :
    fails 2 '-n needs a value' mpiexec_on a -n
    same 2 "$(on a run -np 2 -- echo | wc -l)"
    fails 0 'ringexec runs several programs' on a run -n 1 -- echo a : b
}

each_program_has_its_variables_and_directory() {
    local show=(sh -c 'echo $ALL $OWN $X $MINE ${SSH_AUTH_SOCK:-none} ${PWD##*/}')
    mkdir inner
    same "$(lines '[0] g 1 x m none inner' "[1] g 2 x m none ${PWD##*/}")" \
        "$(MINE=m OWN=0 SSH_AUTH_SOCK=s mpiexec_on a -l -genv ALL g -x X=x \
            -n 1 -env OWN 1 -wdir inner "${show[@]}" : -n 1 -env OWN=2 "${show[@]}" | sort)"
}

each_program_is_copied_and_runs_as_itself() {
    local name
    for name in one/model two/model three; do
        mkdir -p "$(dirname $name)"
        printf '#!/bin/sh\necho %s\n' $name >$name
        chmod +x $name
    done
    netns_run a mv three /tmp
    same 'one/model three two/model' \
        "$(placed a --copy -n 1 one/model : -n 1 two/model : -n 1 /tmp/three)"
}

surroundings_reach_the_job() {
    local show=(-n 1 -- sh -c 'echo ${OMP_A:-no} ${OTHER:-no}')
    export OMP_A=1 OTHER=2
    same 'no no' "$(on a run "${show[@]}" 2>&1)"
    same '1 no' "$(on a run --env 'OMP_*' "${show[@]}")"
    same '3 2' "$(on a run --env OMP_A=3 --env-all "${show[@]}")"
    # The note also names whatever else of the kind this machine has set.
    contains OMP_A "$(in_terminal 'ringctl run -n 1 -- true' </dev/null | grep 'does not get your')"
    lacks OMP_A "$(in_terminal "ringctl run --env OMP_A -n 1 -- true" </dev/null)"
    unset OMP_A OTHER
    same 'b: 4321 99 0071 19' "$(ulimit -Ss 4321 -Sn 99 && umask 071 && renice 19 $BASHPID >/dev/null &&
        on a exec --nodes b -- bash -c 'echo $(ulimit -s) $(ulimit -n) $(umask) $(nice)')"
}

# in_terminal COMMAND: on host a.
in_terminal() {
    RING_SOCKET=$netns_work/a/ringd.sock netns_run a timeout 60 script -qefc "$1" /dev/null
}

bound_ranks_have_separate_cores() {
    local cpus=(sh -c 'sed -n "s/Cpus_allowed_list:.//p" /proc/self/status; touch $PMI_RANK
        until [ -e 0 ] && [ -e $((PMI_SIZE - 1)) ]; do sleep 0.05; done') count
    count=$(nproc)
    same "$count" "$(on a run --nodes b -n "$count" --bind hwthread -- "${cpus[@]}" | sort -u | wc -l)"
    fails 126 'run fewer there' mpiexec_on a -H b -n $((count + 1)) -bind-to hwthread sleep 60
    same '1 1' "$(on a run -n 1 --cores 1 --bind hwthread -- \
        sh -c 'echo $OMP_NUM_THREADS $(env -u OMP_NUM_THREADS nproc)')"
    fails 126 'cannot give 1 process' on a run -n 1 --cores 4096 -- true
}

wrappers_are_told_the_cure() {
    fails 1 'close_fds=False' on a run -- sh -c '"$0" 3>&-' "$guest"
    local bare=(env -u PMI_FD -u PMI_RANK -u PMI_SIZE "$guest" count /)
    fails 1 'cut off from the job' on a run -- "${bare[@]}"
    contains 'sum 3' "$(on a run -- sh -c '"$@" >/dev/null; "$0"' "$guest" "${bare[@]}" 2>&1)"
    mkdir bin
    echo 'echo helped' >bin/helper
    printf '#!/bin/sh\n. "$(dirname "$0")/helper"\n' >bin/main
    chmod +x bin/main
    same helped "$(on a run --nodes b --copy --copy-file bin/helper -- bin/main)"
}

children() {
    on a run -n 1 "${@:1:$#-3}" -- "$guest" parent self "${@: -3}" | sort | cut -d' ' -f4 | tr -d ':\n'
}

children_go_on_round_the_jobs_hosts() {
    printf 'c:2\nb max_slots=1\n' >hosts
    same cbccc "$(children --hostfile hosts 5 no key)"
    same bca "$(children 3 no key)"
    same cbc "$(children --nodes b,c 3 no key)"
    same aa "$(children --nodes c 2 add-host a)"
    same ccb "$(children --nodes a 3 add-hostfile hosts)"
    contains 'universe of 3' "$(on a run -n 1 --hostfile hosts -- "$guest" facts)"
    local one
    one=$(on a run -n 1 --nodes b -- "$guest" facts)
    contains "universe of $((3 * ${one##* }))" "$(on a run -n 1 -- "$guest" facts)"
}

arguments_and_ports_arrive_exactly_or_not_at_all() {
    contains ': 42  a=b \c ' "$(on a run -n 1 -- "$guest" pass ' a=b \c ')"
    fails 0 'with a newline' on a run -n 1 -- "$guest" pass $'two\narg3=lines'
    same '[a b\c\\d]' "$(on a run -n 1 -- "$guest" echo-port 'a b\c\\d')"
    fails 0 'has " port=" in it' on a run -n 1 -- "$guest" echo-port 'a port=b'
}

prompt_shows_and_is_not_mixed() {
    begin a run -n 2 -- sh -c 'if [ $PMI_RANK = 0 ]; then printf "How many? "; read -r n; echo "$n"
        else until [ -e go ]; do sleep 0.05; done; echo other; fi'
    netns_until 10 logged 'How many? '
    touch go
    netns_until 10 logged other
    echo 3 >&7
    ends_with 0
    same "$(lines 'How many? ' other 3)" "$(<log)"
}

exec_shapes_its_input_and_output() {
    head -c 300000 /dev/urandom >data
    on a exec --nodes b --no-prefix -- cat data | cmp - data
    same "$(lines '== a,c ==' same '== b ==' odd)" \
        "$(on a exec --fold -- sh -c '[ $RING_NODE = b ] && printf odd || echo same')"
    same "$(lines {a,b,c}': 1288895')" "$(seq 200000 | on a exec --stdin-all -- wc -c 2>&1 | sort)"
    same "$(lines {a,b,c}': used: 5')" "$(on a exec -- sh -c 'printf "used: "; sleep 0.2; echo 5' | sort)"
    fails 0 'standard input goes only to a' on a exec -- cat <<<text
    same "$(lines 'b: 1' 'b: 2')" "$(seq 2 | while read -r n; do
        on a exec --nodes b --no-stdin -- sh -c 'cat; echo $0' "$n"; done)"
}

terminal_passes_keys_and_sizes() {
    mkfifo keys
    exec 8<>keys
    in_terminal 'stty rows 11 cols 77; tty >terminal; stty -g >before
        ringctl exec --nodes b --tty -- env PS1=ready: bash --norc; echo status $?; stty -g >after' \
        <keys >log 8>&- &
    job=$!
    netns_until 10 logged ready:
    echo 'stty size; sleep 600' >&8
    netns_until 10 logged '11 77'
    netns_until 10 pgrep -fx 'sleep 600' >/dev/null
    netns_run a stty -F "$(<terminal)" rows 22
    printf '\3' >&8
    netns_until 10 is_resized
    echo 'exit 5' >&8
    ends_with 0 'status 5'
    exec 8>&-
    cmp before after
    fails 2 'needs a terminal' on a exec --tty -- true
}

is_resized() {
    echo 'stty size' >&8
    sleep 0.1
    logged '22 77'
}

nodes_that_are_down_are_named() {
    crash b
    on a wait --members 2 --timeout 30
    fails 0 'not in the ring now: b' on a exec -- true
    fails 0 'not in the ring now: b' on a exec --nodes 0-1 -- true
    same 'c: c' "$(on a exec --nodes '^b,^a' -- hostname 2>&1)"
    fails 1 '"z" is not in the ring' on a exec --nodes ^z -- true
    revive b
}

spawn_takes_a_processors_name() {
    netns_add d
    netns_ringd d --name node04 --join "$(netns_address a)"
    on a wait --members $((++members)) --timeout 30
    contains 'on d in' "$(on a run --nodes 'node[04]' -- "$guest" facts)"
    same node04 "$(children 1 host d)"
}

run_cases ringexec_places_as_mpiexec_does each_program_has_its_variables_and_directory \
    each_program_is_copied_and_runs_as_itself surroundings_reach_the_job \
    bound_ranks_have_separate_cores wrappers_are_told_the_cure \
    children_go_on_round_the_jobs_hosts arguments_and_ports_arrive_exactly_or_not_at_all \
    prompt_shows_and_is_not_mixed exec_shapes_its_input_and_output terminal_passes_keys_and_sizes \
    nodes_that_are_down_are_named spawn_takes_a_processors_name
