#!/bin/bash
# The Fortran module, as the installed ringfort gives it to programs, on a ring across test hosts.
# shellcheck source=tests/languages/common.sh
source "$(dirname "$0")/common.sh"
[[ $(find /usr/local -name mpi_f08.mod) ]] || skip "this MPICH was built without Fortran"

# The flags only make it stricter.
compile() {
    local checks=('-fcheck=all,no-array-temps')
    if [[ $SANITIZE != none ]]; then
        cc -c "$netns_root/tests/ringmpi/leaks.c" -o leaks.o
        checks+=("-fsanitize=$SANITIZE" leaks.o)
    fi
    # shellcheck disable=SC2086 # it is a list
    ringfort $FORTRAN_STRICT -Werror "${checks[@]}" "$@"
}

every_call_works() {
    compile "$@" "$here/calls.F90" -o calls
    passes 3 -- ./calls leaving
    passes 1 -- ./calls unpacking
    passes 2 -- ./calls mistakes
    passes 3 --restart 1 -- ./calls saving
    fails 1 'ringmpi: no running job is called "nobody"' on a run -n 1 -- ./calls unchecked
}

every_call_works_with_mpi() {
    join a b
    every_call_works
}

every_call_works_with_mpi_f08() {
    every_call_works -DF08
}

the_example_grows_crashes_and_shrinks() {
    compile "$netns_root/examples/walk.f90" -o walk
    walkers_grow_crash_and_shrink ./walk
}

run_cases every_call_works_with_mpi every_call_works_with_mpi_f08 the_example_grows_crashes_and_shrinks
