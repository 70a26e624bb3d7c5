#!/bin/bash
# The installed Python package, in Pythons that have no mpi4py for MPICH, on a ring across test hosts.
# shellcheck source=tests/languages/common.sh
source "$(dirname "$0")/common.sh"
system=("${sanitized[@]}" /usr/bin/python3)
bare=("${sanitized[@]}" "$netns_work/bare/bin/python3")

each_python_imports_it_once_it_is_set_up() {
    join a b
    /usr/bin/python3 -m venv --without-pip "$netns_work/bare"
    fails 1 "No module named 'ringd'" "${bare[@]}" -c 'import ringd'
    PATH=$netns_work/bare/bin:$PATH /usr/local/libexec/ringd/setup-python >/dev/null
    /usr/bin/python3 /usr/local/libexec/ringd/setup-python >/dev/null
    local script='import ringd; print(ringd.Client().members().rank, "libmpi" in open("/proc/self/maps").read())'
    same "$(lines '0 False' '1 False')" "$(on a run -- "${bare[@]}" -c "$script" | sort)"
    same "$(lines '0 False' '1 False')" "$(on a run -- "${system[@]}" -c "$script" | sort)"
}

every_call_of_the_client_works() {
    netns_run a timeout 120 "${bare[@]}" "$here/client_calls.py" "$netns_work"/{a,b}/ringd.sock >log 2>&1
    grep '^Ran [1-9]' log | sed 's/^/# /'
}

the_example_deals_each_ticket_once() {
    on a run -n 4 -- "${bare[@]}" "$netns_root/examples/tickets.py" 4 >log
    same "$(lines 'drew '{1..4})" "$(cut -d ';' -f 1 log | sort)"
    [[ $(cut -d ';' -f 2 log | sort -u) == ' heard 1 to '[ab]', 2 to '[ab]', 3 to '[ab]', 4 to '[ab] ]]
}

a_missing_or_wrong_mpi4py_is_an_error_with_a_remedy() {
    fails 1 'needs mpi4py, which this Python lacks; use an mpi4py for MPICH' "${bare[@]}" -c 'import ringd.mpi'
    # A program that goes on without ringd still has its Open MPI, whichever it imported first.
    local first
    for first in pass 'import mpi4py.MPI'; do
        on a run -n 1 -- "${system[@]}" -c "$(lines "$first" 'try: import ringd.mpi' \
            'except ImportError as error: print(error)' 'from mpi4py import MPI' \
            'print("the sum is", MPI.COMM_WORLD.allreduce(1))')" >log 2>&1
        logged "(Debian's is for Open MPI); use an mpi4py for MPICH"
        logged 'the sum is 1'
    done
}

run_cases each_python_imports_it_once_it_is_set_up every_call_of_the_client_works \
    the_example_deals_each_ticket_once a_missing_or_wrong_mpi4py_is_an_error_with_a_remedy
