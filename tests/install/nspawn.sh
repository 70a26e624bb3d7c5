#!/bin/bash
# systemd-nspawn in a control group of its own, so that it also works where the host has no systemd.
set -euo pipefail

if [[ ${1:-} != --unshared ]]; then
    exec unshare --mount "$0" --unshared "$@"
fi
shift
mount --mkdir -t tmpfs tmpfs /run/systemd/nspawn
mount -t tmpfs tmpfs /sys/fs/cgroup # the same file system cannot be mounted twice in one place
mount -t cgroup2 none /sys/fs/cgroup
group=$(mktemp -d "/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)/ringd-check.XXXXXX")
chmod 755 "$group"
trap 'find "$group" -depth -type d -delete' EXIT
(
    echo 0 >"$group/cgroup.procs"
    exec systemd-nspawn --register=no --keep-unit "$@"
)
