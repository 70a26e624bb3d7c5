#!/bin/bash
# Usage: tests/install/package.sh [DEB]
#
# In a bare Debian 12, the package alone runs a ring and an MPI job, and a purge leaves nothing.
set -euo pipefail
# shellcheck source=tests/install/roots.sh
source "$(dirname "$0")/roots.sh"

[[ $# -gt 1 || ${1:-} == -* ]] && usage 2
need_package "$@"
work=$(mktemp -d /var/tmp/ringd-package.XXXXXX)
trap 'rm -rf "$work"' EXIT
debian=$work/debian

make_root "$debian"
cp "$package" "$debian/root/new.deb"
build_job "$debian/usr/local/bin/job"
in_root "$debian" <<<'apt-get -qq update
apt-get -qq install -y --no-install-recommends /root/new.deb | tail -n 5'
passed "it installs"

in_root "$debian" --user=ringd --private-network --bind-ro="$root/tests/install:/check" \
    <<<'/check/ring.sh /usr/local/bin/job'
passed "it runs a ring and an MPI job"

in_root "$debian" --bind-ro="$root/examples:/examples" <<'SCRIPT'
apt-get -qq install -y --no-install-recommends gfortran python3 | tail -n 1
python3 -c 'import ringd'
ringfort /examples/walk.f90 -o /tmp/walk
SCRIPT
passed "Python imports it, and Fortran finds its module"

in_root "$debian" --private-network <<'SCRIPT'
dpkg --purge ringd
left=$(find / -xdev \( -name '*ringd*' -o -name 'libring*' \) && sed -n /ringd/p /etc/{passwd,group})
[[ ! $left ]] || { echo "left behind: $left"; exit 1; }
SCRIPT
passed "a purge leaves nothing"
