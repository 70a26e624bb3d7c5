#!/bin/bash
# Usage: tests/install/systemd.sh [DEB]
#
# Boots two Debian 12 containers with systemd on a private network, and takes the package through
# its life there: enrolment, a job, reload, watchdog, reboot, upgrade, the user unit, and purge.
set -euo pipefail
# shellcheck source=tests/install/roots.sh
source "$(dirname "$0")/roots.sh"

[[ $# -gt 1 || ${1:-} == -* ]] && usage 2
need_package "$@"

# Packages are fetched first, since the private network leads nowhere.
if [[ ! ${NETNS_WORK:-} ]]; then
    need_packages "${test_packages[@]}"
    work=$(mktemp -d /var/tmp/ringd-systemd.XXXXXX)
    trap 'rm -rf "$work"' EXIT
    make_root "$work/a"
    cp "$package" "$work/a/root/new.deb"
    in_root "$work/a" <<SCRIPT
apt-get -qq update
apt-get -qq satisfy -y --no-install-recommends systemd dbus dbus-user-session sudo \
    '$(dpkg-deb --field "$package" Depends)' >/dev/null 2>&1
useradd --create-home alice && chmod 700 /home/alice
: >/etc/machine-id
SCRIPT
    build_job "$work/a/home/alice/job"
    cp -a "$work/a" "$work/b"
    export SYSTEMD_ROOTS=$work
    # shellcheck source=tests/support/netns.sh
    (source "$root/tests/support/netns.sh" && netns_enter "$package")
    exit
fi

# shellcheck source=tests/support/netns.sh
source "$root/tests/support/netns.sh"
netns_enter "$package"
netns_add a b
declare -A nspawn=()

init_of() {
    pgrep --parent "$(pgrep --parent "${nspawn[$1]}" --exact systemd-nspawn)" --exact systemd
}

# on HOST COMMAND: a shell command, as root in that container.
on() {
    nsenter --all --target "$(init_of "$1")" \
        env -i PATH=/usr/sbin:/usr/bin bash -euo pipefail -c "$2" </dev/null
}

as_alice() {
    on "$1" "runuser --login alice --command ${2@Q}"
}

is_up() {
    [[ $(on "$1" 'systemctl is-system-running' 2>&1) =~ ^(running|degraded)$ ]]
}

boot() {
    "$root/tests/install/nspawn.sh" --boot --console=read-only --directory "$SYSTEMD_ROOTS/$1" \
        --resolv-conf=off --network-namespace-path "/proc/${netns_holder[$1]}/ns/net" \
        >"$netns_work/$1/console" 2>&1 &
    nspawn[$1]=$!
    netns_until 120 is_up "$1"
}

power_off() {
    kill -RTMIN+4 "$(init_of "$1")" || true # systemd's signal for that
    wait "${nspawn[$1]}" || true
    unset "nspawn[$1]"
}

clean_up() {
    local status=$? host
    for host in "${!nspawn[@]}"; do
        ((status == 0)) || on "$host" 'journalctl --no-pager -n 25' || cat "$netns_work/$host/console"
        power_off "$host"
    done
}
trap clean_up EXIT

# is_member HOST RANK: in a ring of two.
is_member() {
    on "$1" 'ringctl wait --members 2 --timeout 60' >/dev/null
    [[ $(on "$1" 'ringctl status --json' | jq .rank) == "$2" ]]
}

main_pid() {
    on "$1" 'systemctl show --value -p MainPID ringd'
}

for host in a b; do
    echo "$host" >"$SYSTEMD_ROOTS/$host/etc/hostname"
    boot $host
    on $host 'dpkg --install /root/new.deb'
done
on a 'systemd-analyze verify --man=no ringd.service
    systemd-analyze security --threshold=25 ringd.service | tail -n 1'
passed "the package installs, and its unit scores 2.5 or lower"

on a 'systemctl enable --now ringd; ringctl wait --members 1 --timeout 60'
invitation=$(on a 'ringctl invite' | grep -o 'ringd --join .*')
refusal=$(on b "sudo ${invitation% *} $(tr 0-9a-f 1-9a-f0 <<<"${invitation##* }")" 2>&1) &&
    die "a wrong token was accepted"
grep 'cannot join' <<<"$refusal"
on b 'systemctl show --value -p ActiveState ringd | grep -Ex "inactive|failed"
    systemctl show --value -p UnitFileState ringd | grep -x disabled
    test ! -e /run/ringd-enrol'
passed "a failed enrolment says why, and leaves the service off"

on b "sudo $invitation"
on b "sudo $invitation" 2>&1 | grep 'already has a ring'
is_member b 1
on b 'systemctl is-enabled ringd; systemctl show --value -p StatusText ringd | grep .'
passed "sudo ringd --join enrols the service and returns"

denial=$(as_alice b 'ringctl status' 2>&1) && die "a user outside the group got in"
grep usermod <<<"$denial"
on b 'usermod -aG ringd alice'
as_alice b 'ringctl run -n 4 --copy -- ./job' | grep -x '4 ranks add up to 6'
on b 'test -s /var/lib/ringd/ring.key'
as_alice b 'test ! -r /var/lib/ringd/ring.key'
passed "a user of the group, whose home is private, runs a job on both machines"

pid=$(main_pid b)
on b 'systemctl reload ringd'
netns_until 10 on b 'journalctl -u ringd -o cat _COMM=ringd | grep -i reload'
[[ $(main_pid b) == "$pid" ]]
passed "a reload keeps the daemon running"

on b "kill -STOP $pid"
netns_until 150 on b "[[ ! -d /proc/$pid ]]"
is_member b 1
passed "the watchdog replaces a frozen daemon"

power_off b
boot b
is_member b 1
passed "after a reboot the node is back with its rank"

on b 'echo "# mine" >>/etc/ringd/ringd.conf
    sha256sum /etc/ringd/ringd.conf /var/lib/ringd/ring.key >/root/sums
    dpkg-deb --raw-extract /root/new.deb /root/next
    sed -i "/^Version:/s/$/.1/" /root/next/DEBIAN/control
    dpkg-deb -Znone --build /root/next /root/next.deb'
pid=$(main_pid b)
on b 'dpkg --install /root/next.deb; sha256sum --check /root/sums'
is_member b 1
new_pid=$(main_pid b)
[[ $new_pid != "$pid" ]]
passed "an upgrade restarts the node, and keeps its rank, key and config"

on b 'ringctl leave; rm /var/lib/ringd/ring.key'
install -m 600 "$SYSTEMD_ROOTS/a/var/lib/ringd/ring.key" "$SYSTEMD_ROOTS/b/root/key"
on b "ringd --join $(netns_address a) --key-file /root/key --listen :7480; systemctl restart ringd"
is_member b 2
on b 'ringctl status --json' | jq -r .address | grep :7480
passed "a node that has left enrols again, by key file, and remembers where to listen"

on b 'ringctl leave; dpkg --purge ringd'
left=$(on b 'find /etc /var/lib /run /usr -path /run/systemd -prune -o -name "*ringd*" -print
    sed -n /ringd/p /etc/passwd /etc/group
    pgrep ringd || (($? == 1))')
[[ ! $left ]] || die "left behind: $left"
passed "a purge leaves nothing"

on a 'systemctl disable --now ringd; loginctl enable-linger alice'
as_alice a 'systemctl --user enable --now ringd'
power_off a
boot a
netns_until 60 on a 'pgrep --euid alice --exact ringd'
as_alice a "ringctl wait --members 1 --timeout 60 && ringctl exec -- id -un" | grep 'a: alice'
as_alice a "ringctl run -n 2 -- ./job" | grep -x '2 ranks add up to 1'
passed "with lingering, the user unit starts at boot and runs jobs as its user"
