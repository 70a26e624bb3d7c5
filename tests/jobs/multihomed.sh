# shellcheck shell=bash
# Test hosts with several addresses each.
# shellcheck source=tests/jobs/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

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
    netns_until 10 has_settled "$1"
}

# decoy NAME: its default route leads nowhere, through another interface.
decoy() {
    netns_run "$1" sh -c "ip link add decoy up type veth peer name decoy-end &&
        ip link set decoy-end up && ip address add 10.1.${netns_number[$1]}.1/24 dev decoy &&
        ip route add default dev decoy"
}

has_settled() {
    local tentative
    tentative=$(netns_run "$1" ip address show tentative) && [[ ! $tentative ]]
}

# start NAME ADDRESS [FLAG...]: its daemon listens there, and so does its engine.
start() {
    netns_ringd "$1" --listen "$2" "${@:3}"
    netns_until 30 engine_is_at "$1" "${expected:-$2}"
}

stop() {
    kill "${netns_pid[$1]}"
    netns_until 30 gone "${netns_pid[$1]}"
}

# doctor NAME ARGUMENT...: of a host without a daemon.
doctor() {
    on "$1" doctor --state-dir "$netns_work/$1/state" --key-file "$netns_work/ring.key" "${@:2}"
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
