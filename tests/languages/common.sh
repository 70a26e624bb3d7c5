# shellcheck shell=bash disable=SC2034 # some variables are for the scripts that source this file
# What the tests of Fortran and Python share: ringd as it is installed, and the story of the walkers.
# shellcheck source=tests/ringmpi/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../ringmpi/common.sh"
here=$netns_root/tests/languages
unset PYTHONPATH LD_LIBRARY_PATH # Meson sets that to the build

skip() {
    echo "skipped: $*" >&2
    exit 77
}

# The mount is this script's own, so the machine's /usr/local stays as it is.
[[ $PREFIX == /usr/local ]] || skip "${0##*/} needs a build for the prefix /usr/local"
flock "$netns_build" meson install -C "$netns_build" --no-rebuild --quiet --destdir "$netns_work/stage" &&
    mount --bind "$netns_work/stage/usr/local" /usr/local || exit
PATH=$PATH:/usr/local/bin

# In a sanitized build, a program that was not needs the sanitizer loaded first. Python frees
# little at its exit.
sanitized=()
if [[ $SANITIZE != none ]]; then
    sanitized=(env "LD_PRELOAD=$(cc -print-file-name=libasan.so)" ASAN_OPTIONS=detect_leaks=0)
fi

# passes PROCESSES ARGUMENT...: run a job, each of whose processes must say that it passed.
passes() {
    on a run -n "$@" >log 2>&1
    same "$1" "$(grep -cx passed log)"
}

walked() {
    "$netns_build/tests/languages/walked" "$1"
}

# pid_on NODE: of the job's one process there.
pid_on() {
    on a ps walk --json | jq -r ".. | select(.node? == \"$1\" and .pid?) | .pid"
}

# walkers_grow_crash_and_shrink COMMAND...: on a ring of a and b. A line about the size comes after a
# save, so each crash has one to go back to.
walkers_grow_crash_and_shrink() {
    begin a run --elastic --restart 1 --name walk -- "$@" 2000000000 stop
    has_size 2
    join c
    has_size 3
    kill -KILL "$(pid_on a)"
    netns_until 30 grep -q '^resumed at step [1-9][0-9]* from 3 pieces' log
    netns_until 30 awk '/^resumed/ { resumed = 1 } resumed && / processes$/ { seen = 1 } END { exit !seen }' log
    leave b
    has_size 2
    finish
    same "$(walked "$(awk '/^result/ { print $2 }' log)")" "$(grep '^result' log)"
    echo "# $(grep '^resumed' log); $(grep '^result' log)"
}
