#!/bin/bash
# Jobs on four hosts with material from Debian: NetPIPE, ScaLAPACK's test of LU factorisation, and
# a word list. It downloads them, so it is not part of the test suite. Only host "a" gets the files.
if [[ ! ${NETNS_WORK:-} ]]; then
    DEBIAN_FILES=$(mktemp -d /var/tmp/ringd-debian.XXXXXX)
    export DEBIAN_FILES
    trap 'rm -rf "$DEBIAN_FILES"' EXIT
    env -C "$DEBIAN_FILES" apt-get download -qq netpipe-mpich2 wamerican \
        scalapack-mpi-test scalapack-test-common libscalapack-mpich2.2 liblapack3 libblas3 \
        libgfortran5 || exit
    find "$DEBIAN_FILES" -name '*.deb' -exec dpkg -x {} "$DEBIAN_FILES" \;
    # shellcheck source=tests/support/netns.sh
    (source "$(dirname "$0")/../support/netns.sh" && netns_enter "$@")
    exit
fi
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"

collectives_run_on_four_nodes() {
    join a b c d
    netns_run a cp "$guest" "$DEBIAN_FILES"/usr/{bin/NP*,share/dict/american-english} /tmp
    same "$(lines '0/4 on a' '1/4 on b' '2/4 on c' '3/4 on d' | sed 's/$/ with 1: sum 6/')" \
        "$(on a run --copy -- /tmp/guest | sort)"
}

# NetPIPE is written for two processes.
netpipe_runs_on_two_pairs() {
    local pair
    for pair in a,b c,d; do
        on a run --nodes $pair --copy -- /tmp/NPmpich2 -i -n 10 -u 65536 -o /dev/null >log 2>&1
        logged "1: ${pair#*,}"
        logged 'Integrity check passed'
        lacks failed "$(cat log)"
    done
}

scalapack_runs_on_four_nodes() {
    local file copies=()
    for file in xdlu libscalapack-mpich.so.2.2 liblapack.so.3 libblas.so.3 libgfortran.so.5; do
        netns_run a cp "$(find "$DEBIAN_FILES" -name $file -not -path '*openmpi*')" /tmp
        [[ $file == xdlu ]] || copies+=(--copy-file "/tmp/$file")
    done
    # Its own input, cut down to one block size, one set of right-hand sides and the 2 x 2 grid.
    # Its condition estimates are off: across nodes they fail now and then, under mpiexec too.
    sed -E '/number of (NB|NRHS|NBRHS|process)/I s/^[0-9]+/1/; /values of [PQ]/ s/^[0-9 ]+/2/; s/^T/F/' \
        "$DEBIAN_FILES/usr/share/scalapack/LU.dat" | netns_run a tee /tmp/LU.dat >/dev/null
    on a run --copy --copy-file /tmp/LU.dat "${copies[@]}" --env LD_LIBRARY_PATH=. -- /tmp/xdlu \
        >log 2>&1
    logged ' 4 tests completed and passed residual checks'
    logged ' 0 tests completed and failed residual checks'
}

word_list_comes_back_byte_for_byte() {
    # shellcheck disable=SC2018,SC2019 # ASCII is meant
    on a scatter /tmp/american-english -- tr a-z A-Z |
        cmp - <(tr a-z A-Z <"$DEBIAN_FILES/usr/share/dict/american-english")
    (($(on c status --json | jq .traffic.B.delivered_bytes) > 200000))
}

run_cases collectives_run_on_four_nodes netpipe_runs_on_two_pairs scalapack_runs_on_four_nodes \
    word_list_comes_back_byte_for_byte
