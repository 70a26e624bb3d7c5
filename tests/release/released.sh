# shellcheck shell=bash
# What pin and upgrade share: a build of a release.
# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/setup.sh"

# Print the build directory of a commit: $RELEASE_BUILD, or else one in the cache, which that
# commit's own scripts build.
build_release() {
    if [[ ${RELEASE_BUILD:-} ]]; then
        [[ -x $RELEASE_BUILD/daemon/ringd ]] || die "RELEASE_BUILD is $RELEASE_BUILD, which is no build"
        realpath "$RELEASE_BUILD"
        return
    fi
    local commit
    need_packages git
    commit=$(git -C "$root" rev-parse --verify --quiet "$1^{commit}") ||
        die "git has no commit $1 here; fetch it, or set RELEASE_BUILD to a build of it"
    local tree=$cache/release-$commit
    if [[ ! -f $tree/complete ]]; then
        rm -rf "$tree"
        mkdir -p "$tree"
        git -C "$root" archive "$commit" | tar -x -C "$tree" &&
            bash -c 'source "$1/scripts/lib/setup.sh" && build "$1/build"' "$0" "$tree" >&2 ||
            exit
        touch "$tree/complete"
    fi
    echo "$tree/build"
}
