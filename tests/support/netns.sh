# shellcheck shell=bash
# Test hosts on a private network, for bash scripts. A host has its own network stack, host name,
# /tmp, /run and /dev/shm. The rest of the file system and the process ids are shared.
#
#     source tests/support/netns.sh
#     netns_enter "$@"
#     netns_add a b
#     netns_ringd a
#     netns_ctl a wait --members 1
#     netns_ringd b --join "$(netns_address a)"
#
# RINGD_BUILD names the build directory (default: build/ in the checkout), whose programs are put
# on PATH. NETNS_KEEP=1 keeps $netns_work, the directory that all hosts see, with the daemons' logs.

netns_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
netns_build=$(realpath -m "${RINGD_BUILD:-$netns_root/build}")
netns_work=${NETNS_WORK:-}
declare -A netns_number=() netns_holder=() # by host: its place in the subnet; what keeps it alive
declare -A netns_pid=()                    # by host: its latest ringd

# Call first, with the script's arguments. Starts the script again in namespaces of its own, so
# that however it ends, the kernel ends every process and removes every link and mount that it
# made. Exits with 77, "skipped", where namespaces cannot be made.
netns_enter() {
    if [[ $netns_work ]]; then
        unset NETNS_WORK
        PATH=$netns_build/daemon:$netns_build/ctl:$PATH
        ip link set lo up
        ip link add switch up type bridge
        return
    fi
    PATH=$PATH:/usr/sbin
    local isolate=(unshare --net --mount --pid --mount-proc --kill-child)
    if ((EUID)) || ! "${isolate[@]}" true; then
        echo "skipped: ${0##*/} needs root, to make network namespaces" >&2
        exit 77
    fi
    netns_work=$(mktemp -d /var/tmp/ringd-netns.XXXXXX)
    chmod 755 "$netns_work"
    trap '[[ ${NETNS_KEEP:-} ]] && echo "kept $netns_work" >&2 || rm -rf "$netns_work"' EXIT
    NETNS_WORK=$netns_work env --default-signal setpriv --pdeathsig KILL \
        "${isolate[@]}" "$BASH" "$0" "$@" <&0 &
    trap 'kill -KILL $!; wait 2>/dev/null; exit 130' HUP INT TERM
    wait $!
    exit
}

# netns_until SECONDS COMMAND...: repeat the command until it succeeds; fail after SECONDS.
netns_until() {
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        if ((SECONDS > deadline)); then
            echo "${0##*/}: waited $1 s in vain for: ${*:2}" >&2
            return 1
        fi
        sleep 0.02
    done
}

# Runs inside a new host. A checkout or a build that lives under /tmp stays in sight.
netns_furnish() {
    local name=$1 path
    mount -t tmpfs tmpfs /dev/shm
    mount -t tmpfs -o mode=755 tmpfs /run
    mkdir -m 1777 "$netns_work/$name/tmp"
    for path in "$netns_root" "$netns_build"; do
        [[ $path != /tmp/* ]] || mount --bind --mkdir "$path" "$netns_work/$name$path"
    done
    mount --rbind "$netns_work/$name/tmp" /tmp
    mount -t sysfs sysfs /sys
    echo "$name" >/proc/sys/kernel/hostname
    ip link set lo up
    ip address add "$(netns_address "$name")/16" dev eth0
    ip link set eth0 up
}

# netns_add NAME...: make hosts. Each has an eth0, whose other end is the switch's port "to-NAME".
netns_add() {
    local name
    for name; do
        netns_number[$name]=$((${#netns_number[@]} + 1))
        mkdir "$netns_work/$name"
        unshare --net --uts --mount --ipc sleep infinity &
        netns_holder[$name]=$!
        disown
        netns_until 10 grep -qx sleep "/proc/$!/comm"
        ip link add "to-$name" up master switch type veth peer name eth0 netns $!
        netns_run "$name" "$BASH" -ec "$(netns_save); netns_furnish $name"
    done
}

netns_address() {
    echo "10.77.$((netns_number[$1] / 256)).$((netns_number[$1] % 256))"
}

# netns_exec NAME COMMAND...: become the command, on that host. After `netns_exec ... &`, $! is
# the command itself.
netns_exec() {
    local directory=$PWD
    [[ $PWD != /tmp/* || $PWD/ == "$netns_root"/* || $PWD/ == "$netns_build"/* ]] || directory=/
    exec nsenter --target "${netns_holder[$1]}" --net --uts --mount --ipc \
        env --default-signal --chdir="$directory" "${@:2}"
}

# netns_run NAME COMMAND...: run the command on that host.
netns_run() {
    (netns_exec "$@")
}

# netns_ringd NAME [FLAG...]: start the host's daemon, in a process group of its own, and set
# netns_pid[NAME]. All hosts share one key, which the first daemon makes: wait for that one.
netns_ringd() {
    local home=$netns_work/$1
    netns_exec "$1" setsid ringd --listen "$(netns_address "$1")" --state-dir "$home/state" \
        --key-file "$netns_work/ring.key" --socket "$home/ringd.sock" "${@:2}" \
        >>"$home/ringd.log" 2>&1 &
    # shellcheck disable=SC2034 # for the scripts that source this file
    netns_pid[$1]=$!
}

# netns_ctl NAME ARGUMENT...: run ringctl on that host.
netns_ctl() {
    netns_run "$1" ringctl --socket "$netns_work/$1/ringd.sock" "${@:2}"
}

# Print the end of every daemon's log, for a test that has failed.
netns_logs() {
    tail -v -n "${1:-30}" "$netns_work"/*/ringd.log >&2
}

# netns_drop FROM TO [PERCENT]: lose packets that go one way. Either name may be '*'. They vanish in
# the switch, so the sender sees no error.
netns_drop() {
    nft -f - <<RULES
add table bridge faults
add chain bridge faults forward { type filter hook forward priority 0; }
add rule bridge faults forward iifname "to-$1" oifname "to-$2" numgen random mod 100 <= $((${3:-100} - 1)) drop
RULES
}

# netns_cut NAME [OTHER]: cut a host off from another, or from all, both ways.
netns_cut() {
    netns_drop "$1" "${2:-*}"
    netns_drop "${2:-*}" "$1"
}

# netns_drop_large NAME: lose every packet of over 1,200 bytes to or from a host, with no ICMP.
netns_drop_large() {
    nft -f - <<RULES
add table bridge faults
add chain bridge faults forward { type filter hook forward priority 0; }
add rule bridge faults forward iifname "to-$1" meta length > 1200 drop
add rule bridge faults forward oifname "to-$1" meta length > 1200 drop
RULES
}

# Undo every cut and drop.
netns_heal() {
    nft flush ruleset
}

# Print these functions and the hosts made so far, for another shell to source.
netns_save() {
    local -a functions
    mapfile -t functions < <(compgen -A function netns_)
    declare -p "${!netns_@}"
    declare -f "${functions[@]}"
}
