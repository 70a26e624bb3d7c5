#!/bin/bash
# Usage: public.sh LIBRINGMPI MPICH_INCLUDEDIR
#
# What the library shows to programs: its soname, its symbols, and its headers in C and C++.
set -uo pipefail
library=$1 here=$(dirname "$0") number=0
lib=$here/../../lib
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

verdict() {
    (($1 == 0)) || printf 'not '
    echo "ok $((++number)) - $2"
}

echo 1..4
readelf -d "$library" | grep -qF 'soname: [libringmpi.so.0]'
verdict $? 'it has a soname'

declared=$(grep -o 'ringmpi_[a-z_]*(' "$lib/ringmpi/ringmpi.h" | tr -d '(' | sort -u) &&
    nm -D --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort |
    diff <(echo "$declared") - >&2
verdict $? 'it exports what its header declares, and nothing else'

c++ -std=c++11 -Wall -Wextra -pedantic -Werror -c "$here/public.cpp" -o "$work/public.o" \
    -I"$lib/ring" -I"$lib/ringmpi" -isystem "$2" -DMPICH_SKIP_MPICXX &&
    [[ $(nm -u "$work/public.o" | grep -cw 'ringmpi_even_share\|ring_strerror') == 2 ]]
verdict $? 'the headers compile as C++, with C linkage'

# field MEMBER COMPILER...: prints "takes" or "refuses"; any other error is printed as it is.
field() {
    "${@:2}" -Wall -Wextra -pedantic -Werror -fsyntax-only -I"$lib/ringmpi" -isystem "$includes" \
        -DMPICH_SKIP_MPICXX - 2>"$work/errors" <<SOURCE && echo takes && return
#include <ringmpi.h>
struct record { $1; };
struct ringmpi_field fields[] = { RINGMPI_FIELD(struct record, m, MPI_CHAR) };
SOURCE
    if grep -q 'error: .*cannot.send.a.pointer' "$work/errors"; then echo refuses; else cat "$work/errors"; fi
}

includes=$2
for compiler in 'cc -std=c99 -xc' 'cc -std=c11 -xc' 'c++ -std=c++11 -xc++'; do
    for member in 'int m' 'const char m[8]' 'double m[2][3]' 'struct { int x; } m' 'char *m' \
        'const void *const m' 'char *m[4]'; do
        # shellcheck disable=SC2086 # it is a command
        field "$member" $compiler
    done
done | diff <(printf '%s\n' {,,}{takes,takes,takes,takes,refuses,refuses,refuses}) - >&2
verdict $? 'RINGMPI_FIELD refuses a pointer, and nothing else'
