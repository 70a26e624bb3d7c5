#!/bin/bash
# MPI cannot link IPv4 to IPv6, so a ring has one family. A node that listens on [::] finds out
# which; any other is told.
# shellcheck source=tests/jobs/multihomed.sh
source "$(dirname "$0")/multihomed.sh"

# refused NAME TEXT FLAG...: its daemon exits, and says so.
refused() {
    rm -f "$netns_work/$1/ringd.log"
    netns_ringd "$1" "${@:3}"
    netns_until 30 gone "${netns_pid[$1]}"
    contains "$2" "$(<"$netns_work/$1/ringd.log")"
}

# found NAME: a ring of one that listens on every address, and starts out with IPv4.
found() {
    expected=$(netns_address "$1") start "$1" '[::]'
    on "$1" wait --members 1 --timeout 30
}

a_founder_does_not_follow_one_whom_it_refuses() {
    local letter
    for letter in a b c d e; do
        host "$letter" "fd00::$letter/64"
    done
    found a
    refused c "the name a is taken" --name a --listen '[fd00::c]' --join fd00::a
    engine_is_at a "$(netns_address a)"
    rm -r "$netns_work/c/state"
}

a_founder_follows_its_first_newcomer() {
    found d
    doctor e --listen '[fd00::e]' fd00::d >log
    expected='[fd00::e]' start e '[::]' --interface eth0 --join fd00::d
    pair_works d e
    engine_is_at d '[fd00::d]'
}

a_member_returns_with_the_family_of_its_ring() {
    stop e
    expected='[fd00::e]' start e '[::]' --interface eth0
    pair_works d e
}

a_member_that_starts_before_its_ipv6_address_moves_to_it() {
    stop e
    on d wait --members 1 --timeout 30
    stop d
    netns_run d ip address delete fd00::d/64 dev eth0
    found d
    netns_run d ip address add fd00::d/64 dev eth0
    netns_until 30 engine_is_at d '[fd00::d]'
    start e '[fd00::e]'
    pair_works d e
}

a_newcomer_of_the_other_family_is_refused() {
    refused c "that ring uses IPv6" --join fd00::d
    refused c "that ring uses IPv6" --listen :7470 --join fd00::d
}

the_doctor_foresees_that() {
    fails 1 "fd00::d uses IPv6, and MPI cannot link it" doctor c --listen :7470 fd00::d
    doctor c --listen '[::]' "$(netns_address d)" >log
    host f
    found f
    fails 1 "uses IPv4, and MPI cannot link it" doctor c --listen '[fd00::c]' "$(netns_address f)"
}

a_member_that_is_absent_holds_the_ring_to_its_family() {
    start b "$(netns_address b)" --join "$(netns_address a)"
    pair_works a b
    stop b
    on a wait --members 1 --timeout 30
    refused c "that ring uses IPv4" --listen '[fd00::c]' --join fd00::a
    engine_is_at a "$(netns_address a)"
}

a_newcomer_on_every_address_takes_the_family_of_the_ring() {
    expected=$(netns_address c) start c '[::]' --join fd00::a
    pair_works a c
}

an_ipv6_address_to_join_shows_the_interface_for_ipv4() {
    host g fd00::10/64
    decoy g
    expected=$(netns_address g) start g :7470 --join fd00::a
    on g wait --members 3 --timeout 30
    on g leave >log
}

a_member_that_returns_with_the_other_family_is_told() {
    refused b "that ring uses IPv4" --listen '[fd00::b]'
    netns_run a ip address delete fd00::a/64 dev eth0
    netns_run c ip address delete fd00::c/64 dev eth0
    start b '[fd00::b]'
    netns_until 30 grep -q "an IPv4 address on both" "$netns_work/b/ringd.log"
}

an_interface_without_ipv4_needs_the_right_wildcard() {
    stop b
    netns_run b ip -4 address flush dev eth0
    refused b "for IPv6, give --listen '[::]'" --listen :7470 --interface eth0
}

run_cases \
    a_founder_does_not_follow_one_whom_it_refuses \
    a_founder_follows_its_first_newcomer \
    a_member_returns_with_the_family_of_its_ring \
    a_member_that_starts_before_its_ipv6_address_moves_to_it \
    a_newcomer_of_the_other_family_is_refused \
    the_doctor_foresees_that \
    a_member_that_is_absent_holds_the_ring_to_its_family \
    a_newcomer_on_every_address_takes_the_family_of_the_ring \
    an_ipv6_address_to_join_shows_the_interface_for_ipv4 \
    a_member_that_returns_with_the_other_family_is_told \
    an_interface_without_ipv4_needs_the_right_wildcard
