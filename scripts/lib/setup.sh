# shellcheck shell=bash
# What the scripts share: installing Debian packages, and configuring and building the tree.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ringd

build_packages=(gcc gfortran libc6-dev meson ninja-build pkg-config libconfig-dev libsodium-dev
    libsystemd-dev libjansson-dev libssl-dev libdw-dev libhwloc-dev libpmix-dev libarchive-dev
    libopenmpi-dev libpam0g-dev check)
[[ $HOSTTYPE != x86_64 ]] || build_packages+=(libipsec-mb-dev)
# shellcheck disable=SC2034 # for the scripts that source this file
test_packages=(git strace iproute2 nftables jq procps g++ abigail-tools libfabric1 openmpi-bin
    python3-mpi4py)

say() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
}

die() {
    say "$@"
    exit 1
}

# Print the comment that opens the running script, and exit with the given status.
usage() {
    sed -n '2,/^[^#]/s/^# \?//p' "$0" >&"$(($1 ? 2 : 1))"
    exit "$1"
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "this needs root, and there is no sudo; run as root: $*"
    fi
}

# Install those of the named Debian packages that are missing.
need_packages() {
    if ! command -v apt-get >/dev/null; then
        say "no apt-get here; going on as if this system had its own versions of: $*"
        return
    fi
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    say "installing with apt-get: ${missing[*]}"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    as_root "${apt[@]}" update || say "some package lists are stale; trying with those at hand"
    as_root "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null ||
        die "apt-get could not install ${missing[*]}"
}

# need_peers 'SERVICE...' PACKAGE...: the same for a benchmark. Debian starts services when they are
# installed, so those that are new are kept from running. Each is named after one of its programs.
need_peers() {
    local peer fresh=()
    for peer in $1; do
        PATH=$PATH:/usr/sbin command -v "$peer" >/dev/null || fresh+=("$peer")
    done
    for peer in "${fresh[@]}"; do
        [[ ! -d /run/systemd/system ]] || quietly systemctl mask --runtime "$peer"
    done
    need_packages "${@:2}"
    for peer in "${fresh[@]}"; do
        say "disabling the $peer service"
        [[ ! -d /run/systemd/system ]] || quietly systemctl unmask --runtime "$peer"
        quietly systemctl disable "$peer" || quietly update-rc.d "$peer" disable
    done
}

# Run a command, showing its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) && return
    printf '%s\n' "$output" >&2
    return 1
}

# configure DIR [MESON OPTION...]: install what the build needs, and set up a build directory.
configure() {
    local dir=$1
    shift
    need_packages "${build_packages[@]}"
    find_mpich
    local options=("-Dpkg_config_path=$mpich_pc_dir" "$@")
    [[ -f $dir/build.ninja && $(cat "$dir/options" 2>/dev/null) == "${options[*]}" ]] && return

    # Meson remembers options and dependencies that are no longer asked for.
    rm -rf "$dir/meson-private"
    quietly meson setup "${options[@]}" "$dir" "$root" || die "cannot configure $dir"
    echo "${options[*]}" >"$dir/options"
}

# build DIR [MESON OPTION...]: the same, then compile.
build() {
    configure "$@"
    say "building in $1"
    quietly ninja -C "$1" || die "the build failed"
}

# shellcheck source=scripts/lib/mpich.sh
source "$root/scripts/lib/mpich.sh"
