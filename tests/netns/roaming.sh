#!/bin/bash
# Addresses change, and interfaces come and go, under running nodes. a and b listen on every address,
# c on a named interface, and d at a fixed address.
# shellcheck source=tests/netns/common.sh
source "$(dirname "$0")/common.sh"

renumber() {
    netns_run "$1" sh -c "ip -4 address flush dev eth0 && ip address add $2/16 dev eth0"
}

# settles ADDRESS...: those of the members, by rank; and each takes a job.
settles() {
    local expected
    expected=$(printf '%s:7470 ' "$@")
    netns_until 30 says a '.state + " " + (.members | map(.address + " ") | add)' "working $expected"
    netns_until 30 all_run_a_job $#
}

all_run_a_job() {
    local output
    output=$(on a exec -- echo ran 2>&1) && [[ $(grep -c ran <<<"$output") == "$1" ]]
}

stop() {
    kill "${netns_pid[$1]}"
    wait "${netns_pid[$1]}"
}

a_founder_follows_alone() {
    enter a --listen :7470
    renumber a 10.77.1.1
    settles 10.77.1.1
    renumber a 10.77.0.1
    settles 10.77.0.1
}

a_member_follows_and_only_its_mpi_job_is_lost() {
    enter b --listen '[::]'
    enter c --listen :7470 --interface eth0
    on a run --detach --name mpi --node-grace 2 -- sleep 1000 >number
    begin a exec --nodes c -- sh -c 'echo began; cat'
    netns_until 30 logged began
    renumber c 10.77.1.3
    settles 10.77.0.1 10.77.0.2 10.77.1.3
    echo 'still there' >&7
    exec 7>&-
    ends_with 0 'c: still there'
    fails 1 'lost node c' on b wait mpi
}

all_move_to_another_subnet_at_once() {
    renumber a 10.88.0.7
    renumber b 10.88.0.8
    renumber c 10.88.0.9
    settles 10.88.0.7 10.88.0.8 10.88.0.9
}

an_absent_node_finds_a_ring_that_has_moved_too() {
    netns_run c ip -4 address flush dev eth0
    netns_until 10 warns c no_network "c: interface eth0 is down, or has no address"
    on a wait --members 2 --timeout 30
    renumber a 10.77.0.1
    renumber b 10.77.0.2
    settles 10.77.0.1 10.77.0.2
    renumber c 10.77.0.3
    settles 10.77.0.1 10.77.0.2 10.77.0.3
    netns_until 10 has_no_warning c
}

a_node_sits_out_the_time_that_its_interface_is_down() {
    enter d
    netns_run d ip link set eth0 down
    netns_until 10 warns d no_network "with the address to listen on, 10.77.0.4"
    netns_until 30 says d .state "no quorum"
    netns_until 30 says d '.engine_replacements > 3 or (.warnings | length > 1)' true
    is_calm d
    netns_run d ip link set eth0 up
    settles 10.77.0.1 10.77.0.2 10.77.0.3 10.77.0.4
}

nodes_that_start_too_early_wait_for_their_network() {
    stop c
    stop d
    netns_run c ip link set eth0 down
    netns_run d ip -4 address flush dev eth0
    fails 1 "give --listen one of this machine's addresses" netns_run d \
        ringd --listen 10.77.0.44 --state-dir "$netns_work/d/state" --key-file ../ring.key
    netns_ringd c --config "$brisk" --listen :7470 --interface eth0
    netns_ringd d --config "$brisk"
    netns_until 10 warns c no_network "interface eth0"
    netns_until 10 warns d no_network 10.77.0.4
    netns_run c ip link set eth0 up
    renumber d 10.77.0.4
    settles 10.77.0.1 10.77.0.2 10.77.0.3 10.77.0.4
}

# The proposals that d hears when it is back list d itself as missing.
a_node_without_a_quorum_does_not_advise_evicting_itself() {
    kill -STOP "${netns_pid[a]}" "${netns_pid[b]}" "${netns_pid[d]}"
    netns_until 30 says c .state "no quorum"
    crash a
    crash b
    kill -CONT "${netns_pid[d]}"
    netns_until 30 waits_for_the_dead d
    contains 'ringctl evict a --force", which makes two rings' "$(field d .detail)"
    fails 1 "the others still run, that makes two rings" on d doctor
    lacks '"d"' "$(<awaited)"
}

waits_for_the_dead() {
    [[ $(field "$1" '.waiting_for | map(.name) | tojson' | tee -a awaited) == '["a","b"]' ]]
}

run_cases \
    a_founder_follows_alone \
    a_member_follows_and_only_its_mpi_job_is_lost \
    all_move_to_another_subnet_at_once \
    an_absent_node_finds_a_ring_that_has_moved_too \
    a_node_sits_out_the_time_that_its_interface_is_down \
    nodes_that_start_too_early_wait_for_their_network \
    a_node_without_a_quorum_does_not_advise_evicting_itself
