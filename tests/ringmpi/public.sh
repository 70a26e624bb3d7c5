#!/bin/bash
# Usage: public.sh LIBRINGMPI MPICH_INCLUDEDIR
#
# What the library shows to programs: its soname, its symbols, and headers that C++ accepts.
set -uo pipefail
library=$1 here=$(dirname "$0") number=0
lib=$here/../../lib
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

verdict() {
    (($1 == 0)) || printf 'not '
    echo "ok $((++number)) - $2"
}

echo 1..3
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
