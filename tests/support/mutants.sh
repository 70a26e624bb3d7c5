# shellcheck shell=bash
# What the mutants of the jobs' and the queue's simulators share. Source it from the tree's root.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
seeds=5000
survivors=0

compile() {
    cc -std=c11 -O1 -w -D_GNU_SOURCE -I. -Itests -c "$1" -o "$work/$(tr / _ <<<"$2").o"
}

run() {
    cc "$work"/*.o -ljansson -o "$work/simulator"
    "$work/simulator" 1 "$1"
}

# build_unbroken SOURCE...: the simulator's own, and those that only it needs.
build_unbroken() {
    local source
    for source in jobs/core/*.c lib/base/{address,bytes,error,escape,file,frame,text,utf8}.c \
        tests/support/seeded.c "$@"; do
        compile "$source" "$source"
    done
    run 100 >/dev/null || { echo "the unbroken code fails" >&2 && exit 1; }
}

# mutant WHAT FILE SED-SCRIPT
mutant() {
    local verdict
    sed "$3" "$2" >"$work/mutant.c"
    if cmp -s "$2" "$work/mutant.c"; then
        echo "$1: its edit no longer applies to $2; mend it here" >&2
        exit 1
    fi
    compile "$work/mutant.c" "$2"
    if verdict=$(run "$seeds" 2>&1 | grep . | tail -n 1); then
        verdict="NOT CAUGHT in $seeds seeds"
        survivors=$((survivors + 1))
    fi
    printf '%-44s %s\n' "$1" "$verdict"
    compile "$2" "$2"
}
