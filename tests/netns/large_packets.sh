#!/bin/bash
# A switch loses the large packets of one host, and passes its small ones.
# shellcheck source=tests/netns/common.sh
source "$(dirname "$0")/common.sh"

the_node_steps_out_and_everyone_says_why() {
    enter a
    enter b
    enter c
    netns_drop_large c
    head -c 100000 /dev/zero | tr '\0' x | on a send
    netns_until 30 warns a large_packets "the path between a and c drops large packets"
    netns_until 30 warns c large_packets "ip link set"
    on a wait --members 2 --timeout 30
    view=$(field a .view)
    contains 'kind="large_packets"' "$(on a metrics | grep -v ' 0$')"
    fails 1 "the path between this machine and c drops large packets" on b doctor
}

a_newcomer_behind_such_a_path_waits() {
    netns_add d
    netns_drop_large d
    netns_ringd d --config "$brisk" --join "$(netns_address a)"
    netns_until 30 warns d large_packets "between d and a"
    same joining "$(field d .state)"
}

# The cases above have taken many times the delay before a first return.
neither_enters_until_the_path_is_mended() {
    same "$view" "$(field a .view)"
    netns_heal
    on a wait --members 4 --timeout 30
    netns_until 10 has_no_warning a
    netns_until 10 has_no_warning d
}

run_cases \
    the_node_steps_out_and_everyone_says_why \
    a_newcomer_behind_such_a_path_waits \
    neither_enters_until_the_path_is_mended
