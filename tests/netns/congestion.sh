#!/bin/bash
# Hosts whose congestion control is BBR.
# shellcheck source=tests/netns/common.sh
source "$(dirname "$0")/common.sh"

setting=/proc/sys/net/ipv4/tcp_congestion_control
if ! echo bbr 2>/dev/null >$setting; then
    echo "skipped: this kernel lets no namespace choose BBR"
    exit 77
fi

# controls NAME PROGRAM: the congestion controls of that program's connections to other hosts.
controls() {
    netns_run "$1" ss --no-header --oneline --tcp --info --processes state established \
        not dst "$(netns_address "$1")" | grep "\"$2\"" | grep -owE 'bbr|cubic|reno' | sort -u
}

links_avoid_it_and_the_rest_does_not() {
    local host
    netns_add a b
    for host in a b; do
        netns_run $host sh -c "echo bbr >$setting"
    done
    join a b
    for host in a b; do
        [[ $(controls $host ringd-engine) =~ ^(cubic|reno)$ ]]
        same bbr "$(controls $host ringd)"
    done
}

a_route_can_ask_for_it() {
    local host
    for host in a b; do
        netns_run $host ip route replace 10.77.0.0/16 dev eth0 congctl bbr
    done
    fresh_ring a b
    for host in a b; do
        same bbr "$(controls $host ringd-engine)"
    done
}

run_cases links_avoid_it_and_the_rest_does_not a_route_can_ask_for_it
