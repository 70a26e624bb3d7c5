#!/bin/bash
# The installed ringd.mpi, with the mpi4py of $MPI4PY_PYTHON, on a ring across test hosts.
# shellcheck source=tests/languages/common.sh
source "$(dirname "$0")/common.sh"
[[ ${MPI4PY_PYTHON:-} ]] || skip "scripts/test gets an mpi4py for MPICH if micromamba or conda is there"
"$MPI4PY_PYTHON" -m venv --without-pip --system-site-packages "$netns_work/env" &&
    "$netns_work/env/bin/python3" /usr/local/libexec/ringd/setup-python >/dev/null || exit
python=("${sanitized[@]}" "$netns_work/env/bin/python3")
calls=("${python[@]}" "$here/job_calls.py")

every_call_works() {
    join a b
    passes 3 -- "${calls[@]}" leaving
    passes 3 -- "${calls[@]}" splitting
}

a_piece_that_cannot_be_pickled_fails_the_save_for_all() {
    passes 3 --restart 1 -- "${calls[@]}" saving
}

a_job_is_joined_by_name() {
    begin a run -n 1 --name j -- "${calls[@]}" hosting
    netns_until 30 logged open
    same passed "$(on b run -n 1 --nodes b -- "${calls[@]}" joining)"
    ends_with 0 passed
}

an_exception_in_one_process_ends_the_job_and_is_no_crash() {
    begin a run -n 2 --restart 1 -- "${calls[@]}" failing
    ends_with 1
    same 1 "$(grep -c '^RuntimeError: only here' log)"
}

# This installation is the script's own, and is made to seem built for another release.
another_release_of_mpich_must_not_be_loaded_first() {
    local file
    file=$(find /usr/local -name mpich-release)
    cp "$file" release
    echo 9.9 >"$file"
    fails 1 "has loaded MPICH $(<release), and libringmpi needs the ring's MPICH 9.9; import ringd.mpi before" \
        on a run -n 1 -- "${python[@]}" -c 'import mpi4py.MPI, ringd.mpi'
    on a run -n 1 -- "${python[@]}" -c 'import ringd.mpi, mpi4py.MPI'
    cp release "$file"
}

the_example_grows_crashes_and_shrinks() {
    walkers_grow_crash_and_shrink "${python[@]}" "$netns_root/examples/walk.py"
}

run_cases every_call_works a_piece_that_cannot_be_pickled_fails_the_save_for_all a_job_is_joined_by_name \
    an_exception_in_one_process_ends_the_job_and_is_no_crash another_release_of_mpich_must_not_be_loaded_first \
    the_example_grows_crashes_and_shrinks
