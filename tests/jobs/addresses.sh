#!/bin/bash
# Rings whose interfaces have other addresses too, which libfabric would prefer and which lead
# nowhere. Engines and jobs must keep to the node's own.
# shellcheck source=tests/jobs/multihomed.sh
source "$(dirname "$0")/multihomed.sh"

a_second_address_is_left_alone() {
    host a 10.0.1.1/32 10.99.1.1/32
    host b 10.0.2.1/32 10.99.2.1/32
    start a "$(netns_address a)"
    on a wait --members 1 --timeout 30
    start b "$(netns_address b)" --join "$(netns_address a)"
    pair_works a b
}

the_program_still_sees_every_address() {
    contains libringd-ownaddress "$(on a run -n 1 --nodes a -- printenv LD_PRELOAD)"
    same "$(netns_run a hostname -I)" "$(on a run -n 1 --nodes a -- hostname -I)"
}

a_sanitizer_in_the_program_changes_nothing() {
    guest=$guest-intercepting pair_works a b
}

a_ring_on_ipv6_keeps_to_it() {
    host c fd00::c/64
    host d fd00::d/64
    netns_run d ip -4 address flush dev eth0
    start c '[fd00::c]'
    on c wait --members 1 --timeout 30
    start d '[fd00::d]' --join fd00::c
    pair_works c d
}

a_job_grows_over_ipv6() {
    begin c run -n 1 --name small -- "$netns_build/examples/grow" 4
    netns_until 30 on d grow small -n 3 &>/dev/null
    ends_with 0 "4 processes"
}

an_address_on_loopback_serves_if_it_is_routed() {
    host g
    host h
    netns_run g sh -c "ip address add 10.5.0.1 dev lo && ip route add 10.5.0.2 via $(netns_address h)"
    netns_run h sh -c "ip address add 10.5.0.2 dev lo && ip route add 10.5.0.1 via $(netns_address g)"
    start g 10.5.0.1
    start h 10.5.0.2 --join 10.5.0.1
    pair_works g h
}

the_doctor_knows_that_a_founder_will_follow() {
    host i
    host j
    decoy i
    expected=10.1.${netns_number[i]}.1 start i :7470
    on i wait --members 1 --timeout 30
    doctor j "$(netns_address i)" >log
    logged "will move to the network that leads here"
    expected=$(netns_address j) start j :7470 --join "$(netns_address i)"
    pair_works i j
}

a_member_that_starts_before_its_network_moves_to_it() {
    stop j
    netns_run j ip -4 address flush dev eth0
    expected=127.0.0.1 start j :7470
    netns_run j ip address add "$(netns_address j)/16" dev eth0
    pair_works i j
}

run_cases \
    a_second_address_is_left_alone \
    the_program_still_sees_every_address \
    a_sanitizer_in_the_program_changes_nothing \
    a_ring_on_ipv6_keeps_to_it \
    a_job_grows_over_ipv6 \
    an_address_on_loopback_serves_if_it_is_routed \
    the_doctor_knows_that_a_founder_will_follow \
    a_member_that_starts_before_its_network_moves_to_it
