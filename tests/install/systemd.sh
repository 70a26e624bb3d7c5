#!/bin/bash
# Usage: tests/install/systemd.sh [DEB]
#
# Boots two Debian 12 containers with systemd on a private network, and takes the package through
# its life there: enrolment, users' jobs, reload, watchdog, reboot, upgrade, the user unit, and purge.
# RELEASE_PACKAGE may name a package of the first release, which is otherwise built.
# shellcheck disable=SC2016 # single quotes keep variables for the containers' shells
set -euo pipefail
# shellcheck source=tests/install/roots.sh
source "$(dirname "$0")/roots.sh"
# shellcheck source=tests/release/released.sh
source "$root/tests/release/released.sh"

[[ $# -gt 1 || ${1:-} == -* ]] && usage 2
need_package "$@"

# Packages are fetched first, since the private network leads nowhere.
if [[ ! ${NETNS_WORK:-} ]]; then
    need_packages "${test_packages[@]}"
    work=$(mktemp -d /var/tmp/ringd-systemd.XXXXXX)
    trap 'rm -rf "$work"' EXIT
    make_root "$work/a"
    cp "$package" "$work/a/root/new.deb"
    first=$(<"$root/tests/release/fixtures/0.1.0/commit")
    cp "${RELEASE_PACKAGE:-$("$(build_release "$first")/../scripts/package")}" "$work/a/root/old.deb"
    in_root "$work/a" <<SCRIPT
apt-get -qq update
apt-get -qq satisfy -y --no-install-recommends systemd dbus dbus-user-session sudo libopenmpi3 \
    '$(dpkg-deb --field "$package" Depends)' >/dev/null 2>&1
useradd --create-home alice && useradd --create-home bob && chmod 700 /home/*
: >/etc/machine-id
SCRIPT
    build_job "$work/a/home/alice/job"
    cp "$work/a/home/alice/job" "$work/a/usr/local/bin"
    mpicc.openmpi "$root/tests/install/job.c" -o "$work/a/usr/local/bin/job-openmpi"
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

as_bob() {
    on "$1" "runuser --login bob --command ${2@Q}"
}

# refused TEXT COMMAND...: it fails, and says so.
refused() {
    local words
    words=$("${@:2}" 2>&1) && die "this was allowed: ${*:2}"
    grep -F -- "$1" <<<"$words" || die "refused in other words: $words"
}

# set_job_user HOST VALUE
set_job_user() {
    on "$1" "sed -i 's/^job_user.*/job_user = \"$2\";/' /etc/ringd/ringd.conf
        /usr/libexec/ringd/setup-service"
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

# begin_ticks AS HOST: start a job that counts until it is told to stop, as $ticks.
begin_ticks() {
    ticks=$("$1" "$2" "ringctl run --detach -- sh -c 'i=0; stop=; trap stop=yes USR1
        until [ \$stop ]; do echo \$((i += 1)); sleep 0.05 || true; done 2>/dev/null'")
    netns_until 30 "$1" "$2" "ringctl logs $ticks --rank 0 | grep -x 1"
}

# end_ticks AS HOST RANK: it succeeds, and that rank has skipped and repeated nothing.
end_ticks() {
    "$1" "$2" "ringctl kill $ticks --signal USR1 && ringctl wait $ticks"
    "$1" "$2" "ringctl logs $ticks --rank $3" | awk '$1 != NR { exit 1 } END { exit NR < 2 }'
}

for host in a b; do
    echo "$host" >"$SYSTEMD_ROOTS/$host/etc/hostname"
    boot $host
    on $host 'dpkg --install /root/new.deb'
done
on a 'systemd-analyze verify --man=no ringd.service ringd-launcher.socket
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

on b 'systemctl stop ringd'
on a 'ringctl rekey' | grep 'shut out: b'
on b 'systemctl start ringd'
netns_until 30 on b 'systemctl show -p StatusText ringd | grep "key was replaced"'
on b "sudo $(on a 'ringctl invite')"
is_member b 1
passed "and lets it back in when it has missed a new key"

refused usermod as_alice b 'ringctl status'
on b 'usermod -aG ringd alice; usermod -aG ringd bob'
refused 'usermod -aG ringd alice' as_alice b 'ringctl run -n 2 -- true'
on a 'usermod -aG ringd alice; usermod -aG ringd bob'
as_alice b 'ringctl run -n 4 --copy -- ./job' | grep -x '4 ranks add up to 6'
on b 'test -s /var/lib/ringd/ring.key'
as_alice b 'test ! -r /var/lib/ringd/ring.key'
passed "a user of the group, whose home is private, runs a job on both machines"

for user in alice bob; do
    as_$user a 'ringctl run -n 2 -- sh -c "job && id >\$HOME/result"' | grep -x '2 ranks add up to 1'
    for host in a b; do
        on $host "cd /home/$user; id $user | cmp - result; stat -c %U:%G result | grep -x $user:$user"
    done
done
passed "two users each run an MPI job that writes in their own homes, with their own ids"

begin_ticks as_alice a
refused "is alice's" as_bob b "ringctl kill $ticks"
refused "is alice's" as_bob b "ringctl logs $ticks"
refused 'for administrators' as_bob b 'ringctl invite'
for as in as_bob on; do
    for secret in /var/lib/ringd/ring.key "/var/lib/ringd-users/$(on b 'id -u alice')/."; do
        refused 'Permission denied' $as a "ringctl exec --nodes b -- cat $secret"
    done
done
refused 'Permission denied' on a "ringctl exec --nodes b -- ls /proc/$(main_pid b)/root/"
end_ticks as_alice a 1
passed "neither a colleague nor a job, even root's, reaches another's job or the key"

as_bob a 'ringctl exec --nodes b -- cat /proc/self/status' | grep 'Seccomp_filters:' |
    grep -w "$(on b 'grep Seccomp_filters: /proc/1/status | cut -f 2')"
as_bob a 'ringctl exec --nodes b -- sh -c "ulimit -l"' |
    grep -x "b: $(on b 'systemd-run -qP -p LimitMEMLOCK=infinity sh -c "ulimit -l"')"
as_bob a 'ringctl exec --nodes b -- ls /dev' | cut -c 4- | cmp - <(on b 'ls /dev')
on b "test ! -e /proc/$(main_pid b)/root/home/bob; ! find /usr/libexec/ringd -perm /6000 | grep ."
passed "jobs are outside the daemon's sandbox, which has no homes, and nothing is setuid"

as_alice b 'ringexec -n 2 -bind-to core job-openmpi' | grep -x '2 ranks add up to 1'
as_alice b 'script -qec "ringctl exec --nodes a --tty -- tty" /dev/null' | grep /dev/pts/
passed "a job may use Open MPI, binding and a terminal"

job=$(on a 'ringctl exec --detach --nodes b -- sh -c "env -i setsid sleep 1234 & echo up; wait"')
netns_until 30 on a "ringctl logs $job | grep up"
on a "ringctl ps $job --stacks --json" | jq -e '.stacks[0].stack | length > 0'
on b 'grep "^0::.*/ringd-launcher@.*/job-" /proc/$(pgrep -fx "sleep 1234")/cgroup'
on b 'kill -KILL $(pgrep -f "^ringd-agent '"$job"'-")'
netns_until 30 on b '! pgrep -fx "sleep 1234"'
passed "a job has a cgroup, by which even a process that hides is ended; and its stack can be read"

job=$(as_bob b "ringctl run --detach --nodes b --restart 1 -- sh -c 'touch \$RING_SAVES/mark /dev/shm/mark
    while [ -e /dev/shm/mark ]; do sleep 0.1; done; test -e \$RING_SAVES/mark'")
on b "timeout 60 ringctl wait $job"
passed "saves stay when logind empties /dev/shm after their owner's logout"

begin_ticks on a
on a 'systemctl restart ringd'
on b 'systemctl restart ringd'
is_member a 0
pid=$(main_pid b)
on b 'systemctl reload ringd'
netns_until 10 on b 'journalctl -u ringd -o cat _COMM=ringd | grep -i reload'
[[ $(main_pid b) == "$pid" ]]
passed "a reload keeps the daemon running"

on b "kill -STOP $pid"
netns_until 150 on b "[[ ! -d /proc/$pid ]]"
is_member b 1
passed "the watchdog replaces a frozen daemon"
end_ticks on a 1
passed "a job has come through the restart of both daemons, and through that"

power_off b
boot b
is_member b 1
on a "ringctl logs $ticks --rank 1" | grep -x 2
passed "after a reboot the node is back with its rank, and with that job's output"

on b 'echo "# mine" >>/etc/ringd/ringd.conf
    sha256sum /etc/ringd/ringd.conf /var/lib/ringd/ring.key >/root/sums
    dpkg-deb --raw-extract /root/new.deb /root/next
    sed -i "/^Version:/s/$/.1/" /root/next/DEBIAN/control
    dpkg-deb -Znone --build /root/next /root/next.deb'
pid=$(main_pid b)
begin_ticks on a
on b 'dpkg --install /root/next.deb; sha256sum --check /root/sums'
is_member b 1
new_pid=$(main_pid b)
[[ $new_pid != "$pid" ]]
end_ticks on a 1
passed "an upgrade restarts the node, and keeps its rank, key, config and job"

forbid='printf "#!/bin/sh\nexit 101\n" >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d'
begin_ticks on a
on b "$forbid; dpkg --install /root/next.deb; dpkg --remove ringd; dpkg --install /root/next.deb"
# A unit that was removed while it ran has lost its socket.
on b 'rm /usr/sbin/policy-rc.d; systemctl restart ringd-launcher.socket'
[[ $(main_pid b) == "$new_pid" ]]
end_ticks on a 1
passed "where policy-rc.d forbids it, neither an upgrade nor a removal touches the daemon or its job"

on b 'mv /run/ringd/ringd.sock.jobs /run/ringd/hidden; dpkg --install /root/next.deb
    systemctl show --value -p RestartKillSignal ringd | grep -x "$(kill -l USR2)"'
is_member b 1
[[ $(main_pid b) != "$new_pid" ]]
passed "a daemon that looks like release 0.1.0 is restarted too, and the unit is left as it was"

set_job_user b daemon
is_member b 1
netns_until 10 on a '{ ringctl status || true; } | grep job_user'
on b 'test ! -e /run/ringd-launcher.sock'
as_alice b 'ringexec -host b -n 1 -bind-to core job-openmpi' | grep -x '1 ranks add up to 0'
as_alice b 'script -qec "ringctl exec --nodes b --tty -- id -un" /dev/null' | grep -w ringd
set_job_user b submitter
is_member b 1
as_alice b 'ringctl exec --nodes b -- id -un' | grep -x 'b: alice'
passed "job_user can be changed either way, and members that disagree say so"

on b 'ringctl leave; rm /var/lib/ringd/ring.key'
install -m 600 "$SYSTEMD_ROOTS/a/var/lib/ringd/ring.key" "$SYSTEMD_ROOTS/b/root/key"
on b "ringd --join $(netns_address a) --key-file /root/key --listen :7480; systemctl restart ringd"
is_member b 2
on b 'ringctl status --json' | jq -r .address | grep :7480
passed "a node that has left enrols again, by key file, and remembers where to listen"

begin_ticks on a
on b 'dpkg --purge ringd'
on a 'ringctl evict b'
left=$(on b 'find /etc /var/lib /run /usr -path /run/systemd -prune -o -name "*ringd*" -print
    sed -n /ringd/p /etc/passwd /etc/group
    pgrep ringd || (($? == 1))')
[[ ! $left ]] || die "left behind: $left"
passed "a purge leaves nothing, not even a job"

# What bob may do: run as whom, invite, and end a job of alice's.
rights_of_bob() {
    on b 'ringctl wait --members 1 --timeout 60' >/dev/null
    as_alice b 'ringctl exec -- sh -c "echo up; exec sleep 600"' >"$netns_work/up" 2>&1 &
    netns_until 30 grep -q 'b: up' "$netns_work/up"
    as_bob b "ringctl kill $(on b 'ringctl jobs --json' | jq '[.jobs[].job] | max') >/dev/null &&
        ringctl invite >/dev/null && ringctl exec -- id -un"
    wait $! || rm "$netns_work/up"
}

on b 'dpkg --install /root/old.deb; systemctl enable --now ringd
    usermod -aG ringd alice; usermod -aG ringd bob'
[[ $(rights_of_bob) == 'b: ringd' ]]
on b 'dpkg --install /root/new.deb; test ! -e /run/ringd-launcher.sock'
[[ $(rights_of_bob) == 'b: ringd' ]]
on b 'dpkg --purge ringd'
passed "an upgrade from the first release changes nobody's rights"

on a 'systemctl disable --now ringd; loginctl enable-linger alice'
as_alice a 'systemctl --user enable --now ringd'
power_off a
boot a
netns_until 60 on a 'pgrep --euid alice --exact ringd'
as_alice a "ringctl wait --members 1 --timeout 60 && ringctl exec -- id -un" | grep 'a: alice'
as_alice a "ringctl run -n 2 -- ./job" | grep -x '2 ranks add up to 1'
passed "with lingering, the user unit starts at boot and runs jobs as its user"

begin_ticks as_alice a
as_alice a 'systemctl --user restart ringd && ringctl wait --members 1 --timeout 60'
# "ringctl ps" would name the largest process, which may be a sleep that is about to end.
on a 'grep "^0::.*/ringd.service/job-" "/proc/$(pgrep --oldest --full "^sh -c i=0")/cgroup"'
end_ticks as_alice a 0
passed "there too a job has a cgroup, and comes through a restart"
