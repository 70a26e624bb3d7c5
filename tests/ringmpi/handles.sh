#!/bin/bash
# Usage: handles.sh MPIEXEC LEAKY LIBRINGMPI MPICH_INCLUDEDIR
#
# The counting of handles, on which the other tests of libringmpi rely, can fail and misses no call.
set -euo pipefail
export LC_ALL=C
mpiexec=$1 leaky=$2 library=$3 headers=$4

echo 1..2
status=0
output=$(timeout 60 "$mpiexec" -iface lo -n 1 "$leaky" 2>&1) || status=$?
diff <(printf 'MPI_%s\n' Comm_group Comm_split Info_create Irecv Op_create Type_create_resized_c) \
    <(sed -n 's/.*leaked a handle from //p' <<<"$output" | sort) >&2
((status == 97))
echo 'ok 1 - a leak of each kind is named, and fails the program'

# The calls that are given the address of a handle; of those, two make none that must be released.
with_handle=$(cat "$headers"/mpi*.h | tr '\n;' ' \n' |
    grep -oP '\bint \KMPI_\w+(?=\([^)]*MPI_(Comm|Datatype|Errhandler|Group|Info|Op|Request) *\*)' |
    grep -vx -e MPI_Comm_get_parent -e MPI_Type_commit)
called=$(nm -D --undefined-only -j "$library" | grep -Fx "$with_handle")
counted=$(nm -D --defined-only -j "$leaky")
while read -r call; do
    grep -qFx "$call" <<<"$counted" || { echo "add $call to handles.c" >&2 && exit 1; }
done <<<"$called"
echo "ok 2 - all $(wc -l <<<"$called") such calls of libringmpi's are counted"
