# shellcheck shell=bash
# What the checks of installation share: bare Debian 12 roots to run things in. They need root.

# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/setup.sh"

((EUID == 0)) || {
    say "skipped: it needs root"
    exit 77
}

# make_root DIR: a fresh copy of what debootstrap makes. It trusts this site's own certificates.
make_root() {
    local base=$cache/debian-12
    need_packages debootstrap systemd-container git
    if [[ ! -d $base ]]; then
        say "making $base with debootstrap"
        rm -rf "$base.new"
        mkdir -p "$base.new"
        quietly debootstrap --variant=minbase bookworm "$base.new"
        mv "$base.new" "$base"
    fi
    cp -a "$base" "$1"
    [[ ! -d /usr/local/share/ca-certificates ]] ||
        cp -r /usr/local/share/ca-certificates "$1/usr/local/share"
}

# in_root DIR [NSPAWN OPTION...] <SCRIPT: run bash there, stopping at the first command that fails.
in_root() {
    "$root/tests/install/nspawn.sh" --quiet --as-pid2 --console=pipe --directory "$1" \
        --resolv-conf=copy-host --setenv=DEBIAN_FRONTEND=noninteractive "${@:2}" \
        bash -euo pipefail -c "$(cat)" </dev/null
}

# passed CLAIM
passed() {
    echo "ok: $*"
}

# Set `package` to the .deb that the script was given, or to a new one.
need_package() {
    package=${1:-$("$root/scripts/package")}
    package=$(realpath -e "$package")
}

# build_job OUTPUT: compile job.c against the package's own MPICH, as its ringcc would.
build_job() {
    local tree=$1.tree
    dpkg-deb --extract "$package" "$tree"
    cc -o "$1" "$root/tests/install/job.c" -I"$tree/usr/lib/ringd/mpich/include" \
        "$tree/usr/lib/ringd/mpich/lib/libmpi.so" -Wl,-rpath,/usr/lib/ringd/mpich/lib
    rm -r "$tree"
}
