#!/bin/bash
# Rings whose interfaces have other addresses too, which libfabric would prefer and which lead
# nowhere. Engines and jobs must keep to the node's own.
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"

# host NAME ADDRESS...: a host whose eth0 also has these addresses. Nothing that is sent to an IPv6
# link-local address arrives, as if there were a router on the way.
host() {
    netns_add "$1"
    local address
    for address in "${@:2}"; do
        netns_run "$1" ip address add "$address" dev eth0
    done
    netns_run "$1" nft -f - <<RULES
add table ip6 router
add chain ip6 router in { type filter hook input priority 0; }
add rule ip6 router in meta l4proto tcp ip6 daddr fe80::/10 drop
RULES
}

has_settled() {
    [[ ! $(netns_run "$1" ip address show tentative) ]]
}

# start NAME ADDRESS [FLAG...]: its daemon listens there, and so does its engine.
start() {
    netns_until 10 has_settled "$1"
    netns_ringd "$1" --listen "$2" "${@:3}"
    netns_until 30 engine_is_at "$1" "${expected:-$2}"
}

engine_is_at() {
    [[ $(on "$1" status --json 2>/dev/null | jq -r .mpi_address) == "$2":* ]]
}

# Messages pass between the two, and so does a job's MPI traffic.
pair_works() {
    on "$1" wait --members 2 --timeout 30
    on "$2" send hello
    same "$(lines "0/2 on $1 with 1: sum 1" "1/2 on $2 with 1: sum 1")" \
        "$(on "$1" run -n 2 -- "$guest" collectives | sort)"
}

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

a_newcomer_of_the_other_family_is_refused() {
    host e fd00::e/64
    netns_until 10 has_settled e
    netns_ringd e --join fd00::c
    netns_until 30 gone "${netns_pid[e]}"
    contains "that ring uses IPv6" "$(<"$netns_work/e/ringd.log")"
    netns_run a ip address add fd00::a/64 dev eth0 nodad
    netns_ringd e --listen '[fd00::e]' --join "$(netns_address a)"
    netns_until 30 gone "${netns_pid[e]}"
    contains "that ring uses IPv4" "$(<"$netns_work/e/ringd.log")"
}

a_founder_on_every_address_follows_its_first_newcomer() {
    host f fd00::f/64
    expected=$(netns_address f) start f '[::]'
    start e '[fd00::e]' --join fd00::f
    pair_works f e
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

run_cases a_second_address_is_left_alone the_program_still_sees_every_address \
    a_ring_on_ipv6_keeps_to_it a_job_grows_over_ipv6 a_newcomer_of_the_other_family_is_refused \
    a_founder_on_every_address_follows_its_first_newcomer \
    an_address_on_loopback_serves_if_it_is_routed
