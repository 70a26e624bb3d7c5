#!/bin/bash
# The addresses that an invitation names, and seeds that do not answer.
# shellcheck source=tests/netns/common.sh
source "$(dirname "$0")/common.sh"

# a's default route is a tunnel's. It has another network too, which leads nowhere.
an_invitation_names_every_address() {
    netns_add a b
    netns_run a sh -ec 'ip link add vpn up arp off type veth peer name far
        ip link set far up; ip address add 10.8.0.6/24 dev vpn; ip route add default dev vpn
        ip link add unplugged up type veth peer name other; ip address add 10.9.0.1/24 dev unplugged'
    netns_ringd a --config "$brisk" --listen :7470
    on a wait --members 1 --timeout 30
    netns_until 10 lists 10.77.0.1:7470,10.8.0.6:7470,10.9.0.1:7470
    same 10.8.0.6:7470 "$(on a invite --json | jq -r .address)"

    local -a line
    read -ra line <<<"$(on a invite)"
    same "ringd --join 10.77.0.1:7470,10.8.0.6:7470,10.9.0.1:7470 --token" "${line[*]:0:4}"
    netns_ringd b --config "$brisk" --listen :7470 --key-file b.key "${line[@]:1}"
    on b wait --members 2 --timeout 30
}

lists() {
    [[ $(on a invite --json | jq -r '.addresses | join(",")') == "$1" ]]
}

# Waited out, each of the three would take 5 s.
silent_addresses_are_soon_passed_over() {
    netns_add c
    local last
    for last in 1 2 3; do
        netns_run c ip neighbour add "10.77.9.$last" lladdr 02:00:00:00:00:09 dev eth0
    done
    netns_ringd c --config "$brisk" --key-file c.key --join 10.77.9.1,10.77.9.2,10.77.9.3,10.77.0.1 \
        --token "$(on a invite --json | jq -r .token)"
    on c wait --members 3 --timeout 9
}

# The host's name server is at an address whose packets vanish, and it waits 30 s for each answer.
a_resolver_that_hangs_holds_up_nothing() {
    netns_add d
    netns_run d ip neighbour add 10.77.9.53 lladdr 02:00:00:00:00:09 dev eth0
    lines 'nameserver 10.77.9.53' 'options timeout:30' >resolv.conf
    echo 'hosts: files dns' >nsswitch.conf
    echo '10.77.0.1 known.test' >hosts
    local file
    for file in resolv.conf nsswitch.conf hosts; do
        netns_run d mount --bind "$PWD/$file" "/etc/$file"
    done
    netns_ringd d --config "$brisk" --join unknown.test
    netns_until 9 says d .detail "unknown.test: the look-up of its name gets no answer"
    kill "${netns_pid[d]}"
    netns_until 9 gone "${netns_pid[d]}"
    netns_ringd d --config "$brisk" --listen :7470 --join unknown.test,known.test
    on d wait --members 4 --timeout 9
}

run_cases \
    an_invitation_names_every_address \
    silent_addresses_are_soon_passed_over \
    a_resolver_that_hangs_holds_up_nothing
