#!/bin/bash
# Usage: tests/install/checkout.sh
#
# In a bare Debian 12 that has only micromamba and sudo, an ordinary user clones the latest commit
# and runs scripts/demo, scripts/test and scripts/install. The clone and the cache are then deleted,
# and another user, who cannot read the first one's home, compiles and runs a job.
set -euo pipefail
# shellcheck source=tests/install/roots.sh
source "$(dirname "$0")/roots.sh"

(($# == 0)) || usage 2
micromamba=$(command -v micromamba) || die "it needs micromamba on PATH"
work=$(mktemp -d /var/tmp/ringd-checkout.XXXXXX)
trap 'rm -rf "$work"' EXIT
debian=$work/debian

make_root "$debian"
install "$micromamba" "$debian/usr/local/bin"
in_root "$debian" <<'SCRIPT'
apt-get -qq update && apt-get -qq install -y --no-install-recommends sudo >/dev/null 2>&1
useradd --create-home --uid 2001 alice && chmod 700 /home/alice
useradd --create-home bob
echo 'alice ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/alice
SCRIPT
git clone --quiet "file://$root" "$debian/home/alice/ringd"
chown -R 2001:2001 "$debian/home/alice"

in_root "$debian" --user=alice --chdir=/home/alice/ringd <<<'scripts/demo'
passed "scripts/demo"
in_root "$debian" --user=alice --chdir=/home/alice/ringd <<<'scripts/install /opt/ringd'
passed "scripts/install"
in_root "$debian" --user=alice --chdir=/home/alice/ringd <<<'scripts/test'
passed "scripts/test"
in_root "$debian" --user=alice --chdir=/home/alice/ringd <<<'sudo scripts/install && id ringd && ringd --version'
passed "sudo scripts/install"

rm -rf "$debian"/home/alice/{ringd,.cache,.local}
in_root "$debian" --user=bob --private-network --bind-ro="$root/tests/install:/check" <<'SCRIPT'
cd
PATH=/opt/ringd/bin:$PATH
ringcc -o job /check/job.c
/check/ring.sh "$PWD/job"
PKG_CONFIG_PATH=/opt/ringd/lib/pkgconfig pkg-config --exists ring ringmpi
cd /opt/ringd
ls lib/systemd/system/ringd.service \
    share/man/{man8/ringd.8,man1/ringctl.1,man5/ringd.conf.5,man3/ring.3,man3/ringmpi.3}
for library in ring ringmpi; do
    readelf -d "lib/lib$library.so" | grep "SONAME.*lib$library.so.[0-9]"
    foreign=$(nm -D --defined-only "lib/lib$library.so" | sed "/ ${library}_/d; / A /d")
    [[ ! $foreign ]]
done
SCRIPT
passed "the installed tree is complete, and runs a ring and a job for another user"
