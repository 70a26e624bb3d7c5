#!/bin/bash
# Usage: tests/io/ring.sh COMMAND...
#
# Starts a ring of the hosts a, b and c, each with a host name of its own, since that is what ROMIO
# picks aggregators by, and runs the command on a. Needs root. RINGD_BUILD names the build.
set -euo pipefail
# shellcheck source=tests/support/netns.sh
source "$(dirname "$0")/../support/netns.sh"
netns_enter "$@"

netns_add a b c
netns_ringd a
netns_ctl a wait --members 1 --timeout 60
# One at a time, since the tests count on the ranks being in this order.
netns_ringd b --join "$(netns_address a)"
netns_ctl b wait --members 2 --timeout 60
netns_ringd c --join "$(netns_address a)"
for host in a b c; do
    netns_ctl $host wait --members 3 --timeout 60
done
netns_run a env RINGD_TEST_WORK="$netns_work" RINGD_BUILD="$netns_build" \
    RING_SOCKET="$netns_work/a/ringd.sock" PYTHONDONTWRITEBYTECODE=1 "$@" || {
    netns_logs 20
    exit 1
}
