#!/bin/bash
# Usage: tests/install/lintian.sh [DEB]
#
# Lintian finds no error in the package, but in the files of the MPICH that it carries.
set -euo pipefail
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "$0")/../../scripts/lib/setup.sh"

[[ $# -gt 1 || ${1:-} == -* ]] && usage 2
need_packages lintian
package=${1:-$("$root/scripts/package")}

report=$(lintian --no-cfg --allow-root --no-override --fail-on none --tag-display-limit 0 "$package") ||
    die "lintian cannot check $package"
ours=$(awk '/^E: / && !/\[usr\/lib\/ringd\/mpich\/[^]]*\]$/' <<<"$report")
[[ ! $ours ]] || die "lintian finds errors:"$'\n'"$ours"
echo "ok: lintian finds no error, but $(grep -c '^E: ' <<<"$report") in the bundled MPICH"
