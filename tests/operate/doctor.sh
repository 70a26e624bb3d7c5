#!/bin/bash
# ringctl doctor recognises each fault that is made here, and gives its remedy. Hosts a and b form a
# ring; c has no daemon, and wants to join.
# shellcheck disable=SC2317 # run_cases calls the functions
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/../jobs/common.sh"

# examine HOST [ARGUMENT...]: keep the report in "log", and see that the exit status agrees.
examine() {
    local status=0
    on "$1" doctor --json --state-dir "$netns_work/$1/state" "${@:2}" >log || status=$?
    same "$(jq 'if .healthy then 0 else 1 end' log)" "$status"
}

# newcomer [ARGUMENT...]: examine c, which has the key, against a.
newcomer() {
    examine c "$(netns_address a)" --key-file "$netns_work/ring.key" "$@"
}

# problems CHECK...: exactly these found one.
problems() {
    same "$*" "$(jq -r '[.findings[] | select(.level == "problem").check] | join(" ")' log)"
}

# says LEVEL TEXT [REMEDY]
says() {
    jq -e --arg level "$1" --arg text "$2" --arg remedy "${3:-}" 'any(.findings[];
        .level == $level and (.text | contains($text)) and (.remedy // "" | contains($remedy)))' \
        log >/dev/null
}

# firewall HOST [RULE]: replace its rule for what comes in.
firewall() {
    netns_run "$1" nft "flush ruleset; table inet wall {
        chain in { type filter hook input priority 0; ${2:+iif eth0 $2}; }; }"
}

a_sound_ring_and_a_sound_newcomer_pass() {
    join a b
    netns_add c
    local view
    view=$(on a status --json | jq .view)
    examine b
    problems
    says ok 'accepts and connects'
    says ok 'a has the same key; control and MPI ports are open both ways'
    newcomer
    problems
    says ok 'open both ways'
    same "$view" "$(on a status --json | jq .view)"
    [[ ! -e $netns_work/c/state ]]
}

no_daemon_no_key_and_a_bad_config_are_named() {
    examine c
    problems daemon
    says problem 'cannot reach ringd' 'start ringd'
    examine c "$(netns_address a)"
    problems
    says skipped 'ring.key does not exist' 'joining'
    echo 'hartbeat_ms = 5;' >bad.conf
    fails 1 'fix:  did you mean "heartbeat_ms"?' on c doctor --config "$PWD/bad.conf"
}

an_mpich_that_cannot_connect() {
    UNFIT_VERSION=4.0.2 UNFIT_DEVICE=ch4:ofi ASAN_OPTIONS=verify_asan_link_order=0 \
        LD_PRELOAD=$netns_build/tests/operate/libunfit_mpich.so newcomer
    problems mpich
    says problem 'MPICH 4.0.2 (ch4:ofi) cannot accept and connect' scripts/install
}

a_faster_fabric_is_named_with_the_way_to_use_it() {
    ASAN_OPTIONS=verify_asan_link_order=0 OTHER_FABRIC='verbs;ofi_rxm' \
        LD_PRELOAD=$netns_build/tests/operate/libother_fabric.so newcomer
    problems
    says ok 'the faster fabric verbs here' '--env FI_PROVIDER=verbs'
    same verbs "$(on a run -n 1 --env FI_PROVIDER=verbs -- printenv FI_PROVIDER)"
    netns_run c sh -c 'mount -t tmpfs tmpfs /sys/class && mkdir -p /sys/class/infiniband/mlx5_0'
    newcomer
    netns_run c umount /sys/class
    says ok 'has an RDMA device, but MPI cannot use it' MPICH_PREFIX
}

a_closed_control_port_at_either_end() {
    firewall a "ip saddr $(netns_address c) tcp dport 7470 drop"
    newcomer
    problems control_port
    says problem '10.77.0.1:7470, cannot be reached: Connection timed out' 'allow TCP port 7470'
    firewall a
    firewall c 'tcp dport 7470 reject with tcp reset'
    newcomer
    problems control_port
    says problem "cannot reach this machine's control port" 'allow TCP port 7470'
    firewall c
    examine c "$(netns_address a):7471"
    says problem 'Connection refused' 'start ringd there'
}

a_closed_mpi_port_at_either_end() {
    local rule='tcp dport != 7470 tcp flags == syn reject with tcp reset'
    firewall a "ip saddr $(netns_address c) $rule"
    newcomer
    problems mpi_port
    says problem "$(on a status --json | jq -r .mpi_address), cannot be reached" 'ringd.conf there'
    firewall a
    firewall c "$rule"
    newcomer
    problems mpi_port
    says problem "cannot reach this machine's MPI port" 'ringd.conf here'

    echo 'mpi_port_low = 7500; mpi_port_high = 7599;' >remedy.conf
    firewall c "tcp dport != 7500-7599 $rule"
    newcomer --config "$PWD/remedy.conf"
    problems
    firewall c
}

a_wrong_key() {
    install -m 600 <(echo 'the key of some other ring') other.key
    newcomer --key-file "$PWD/other.key"
    problems key
    says problem 'wrong key' 'ringctl invite'
    chmod 644 other.key
    newcomer --key-file "$PWD/other.key"
    says problem 'open to other users' 'chmod 600'
}

a_host_name_that_resolves_to_loopback() {
    echo '127.0.1.1 c a' >hosts
    netns_run c mount --bind "$PWD/hosts" /etc/hosts
    examine c a
    problems host_name control_port
    says warning 'the name c resolves to loopback' /etc/hosts
    says problem 'the name a resolves to loopback' /etc/hosts
    newcomer --listen c
    problems host_name interface
    netns_run c umount /etc/hosts
}

the_wrong_interface() {
    netns_run c sh -c 'ip link add side up type veth peer name side-end &&
        ip address add 10.2.0.1/24 dev side'
    newcomer --interface side
    problems interface
    says problem 'this node is at 10.2.0.1:7470, on side' '--interface eth0'
    newcomer --interface eth9
    problems interface
    says problem 'eth9 is not up' 'ip address'
}

has_no_quorum() {
    [[ $(on b status) == 'no quorum'* ]]
}

a_lost_quorum() {
    disown "${netns_pid[a]}"
    kill -KILL "${netns_pid[a]}"
    netns_until 30 has_no_quorum
    examine b
    problems quorum control_port
    says problem 'without a quorum: waiting for a' 'ringctl evict a --force'
    contains 'no answer' "$(on b top --interval 0.1)"
}

run_cases \
    a_sound_ring_and_a_sound_newcomer_pass \
    no_daemon_no_key_and_a_bad_config_are_named \
    an_mpich_that_cannot_connect \
    a_faster_fabric_is_named_with_the_way_to_use_it \
    a_closed_control_port_at_either_end \
    a_closed_mpi_port_at_either_end \
    a_wrong_key \
    a_host_name_that_resolves_to_loopback \
    the_wrong_interface \
    a_lost_quorum
