#!/bin/bash
# Programs that nobody here wrote, on three hosts with no sshd: Debian's LAMMPS, GROMACS, HPCC and
# mpi4py, each beside its own mpirun; conda-forge's Open MPI 5; and a CMake project. It installs
# them, and takes minutes, so it is not part of the test suite.
# shellcheck disable=SC2016 # single quotes keep variables for the inner shells
if [[ ! ${NETNS_WORK:-} ]]; then
    set -euo pipefail
    # shellcheck source=scripts/lib/setup.sh
    source "$(dirname "$0")/../../scripts/lib/setup.sh"
    need_packages "${test_packages[@]}" openmpi-bin lammps gromacs hpcc python3-mpi4py cmake make gfortran
    build "$root/build"
    export OPEN_MPI_5=$cache/openmpi-5 INSTALLED=$cache/installed
    [[ -x $OPEN_MPI_5/bin/mpirun ]] ||
        quietly micromamba create -y -q -p "$OPEN_MPI_5" --override-channels -c conda-forge openmpi=5
    quietly "$root/scripts/install" "$INSTALLED"
    cc -I"$OPEN_MPI_5/include" "$root/tests/jobs/guest.c" -o "$OPEN_MPI_5/bin/guest" \
        "$OPEN_MPI_5/lib/libmpi.so" -Wl,-rpath,"$OPEN_MPI_5/lib"
    OPEN_MPI_GUEST=$OPEN_MPI_5/bin/guest "$root/tests/jobs/openmpi.sh"
fi
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"
export OMP_NUM_THREADS=1

# both RANKS FILTER COMMAND...: what FILTER makes of the output is the same under ringexec and under
# $mpirun, and goes to the file "result".
both() {
    netns_run a timeout 300 "${mpirun:-mpirun.openmpi}" --allow-run-as-root --oversubscribe \
        --mca btl_tcp_if_include eth0 -n "$1" "${@:3}" >log 2>&1
    "$2" <log >expected
    netns_run a timeout 300 ringexec --socket "$netns_work/a/ringd.sock" -n "$1" "${@:3}" >log 2>&1
    "$2" <log >result
    same '["a","b","c"]' "$(on a jobs --json | jq -c '.jobs[-1].nodes')"
    same "$(<expected)" "$(<result)"
    sed 's/^/# /' result
}

thermodynamics() {
    sed -nE 's/^Loop time of .* (on .*)/\1/p; /^ +[0-9]+ +[-0-9.]+ +[-0-9.]+ /p'
}

lammps_melts_the_same() {
    join a b c
    lines 'units lj' 'lattice fcc 0.8442' 'region box block 0 9 0 9 0 9' 'create_box 1 box' \
        'create_atoms 1 box' 'mass 1 1' 'velocity all create 3 1234 loop geom' 'pair_style lj/cut 2.5' \
        'pair_coeff 1 1 1 1' 'fix 1 all nve' 'thermo 100' 'run 200' >melt
    both 3 thermodynamics lmp -in melt
    contains 'on 3 procs for 200 steps' "$(<result)"
}

energies() {
    grep -o 'Using 3 MPI processes'
    echo Potential | gmx -quiet energy -o energy.xvg >/dev/null 2>&1
    grep -v '^[#@]' energy.xvg
    rm ener.edr energy.xvg
}

gromacs_moves_water_the_same() {
    lines '#include "oplsaa.ff/forcefield.itp"' '#include "oplsaa.ff/spce.itp"' '[ system ]' water \
        '[ molecules ]' >topol.top
    lines 'nsteps = 100' 'dt = 0.002' 'nstenergy = 50' 'nstcalcenergy = 50' 'coulombtype = PME' >grompp.mdp
    gmx solvate -cs spc216 -box 4 4 4 -p topol.top -o conf.gro >log 2>&1
    gmx grompp >log 2>&1
    both 3 energies gmx_mpi mdrun -reprod -dlb no -notunepme
    same 4 "$(wc -l <result)"
}

verdicts() {
    grep -E '^(Success|CommWorldProcs|HPL_(RnormI|Xnorm1)|PTRANS_residual|MPIFFT_maxErr)=' hpccoutf.txt
    rm hpccoutf.txt
}

hpcc_verifies_the_same() {
    sed -E 's/^[0-9]+( +Ns)/300\1/; s/^[0-9]+( +Ps)/1\1/; s/^[0-9]+( +Qs)/3\1/' \
        /usr/share/doc/hpcc/examples/_hpccinf.txt >hpccinf.txt
    both 3 verdicts hpcc
    contains $'Success=1' "$(<result)"
    contains CommWorldProcs=3 "$(<result)"
}

mpi4py_reduces_the_same_and_its_pool_fills_the_ring() {
    both 3 sort /usr/bin/python3 -c 'from mpi4py import MPI
all = MPI.COMM_WORLD.allgather(MPI.COMM_WORLD.rank ** 2)
if MPI.COMM_WORLD.rank == 0: print(all)'
    same '[0, 1, 4]' "$(<result)"
    lines 'import os, time' 'from mpi4py.futures import MPIPoolExecutor' \
        'def where(_): time.sleep(0.1); return os.environ["RING_NODE"]' 'if __name__ == "__main__":' \
        '    with MPIPoolExecutor() as pool: print(*sorted(set(pool.map(where, range(60)))))' >pool.py
    same 'a b c' "$(mpiexec_on a -n 1 -usize 6 /usr/bin/python3 pool.py)"
    contains 'b c' "$(mpiexec_on a -n 1 /usr/bin/python3 pool.py)"
}

sums() {
    grep -o 'sum.*'
}

open_mpi_5_adds_the_same() {
    mpirun=$OPEN_MPI_5/bin/mpirun both 3 sums "$OPEN_MPI_5/bin/guest"
    same "$(lines 'sum 3'{,,})" "$(<result)"
}

cmake_project_passes_in_three_languages() {
    local project=(netns_run a env PATH="$INSTALLED/lib/ringd/bin:$PATH" RING_SOCKET="$netns_work/a/ringd.sock")
    "${project[@]}" cmake "$netns_root/tests/jobs/cmake" >log 2>&1
    "${project[@]}" make >log 2>&1
    "${project[@]}" ctest --output-on-failure >log 2>&1
    logged '0 tests failed out of 5'
    same '["a","b","c"]' "$(on a jobs --json | jq -c '.jobs[-1].nodes')"
}

mpich_is_refused_a_spawn_before_it_would_crash() {
    netns_run a timeout 900 ringctl --socket "$netns_work/a/ringd.sock" run -n 1 --nodes a -- \
        "$guest" pass word 1100 >log 2>&1
    logged '1000 passed'
    logged 'have spawned 1000 times'
}

run_cases lammps_melts_the_same gromacs_moves_water_the_same hpcc_verifies_the_same \
    mpi4py_reduces_the_same_and_its_pool_fills_the_ring open_mpi_5_adds_the_same \
    cmake_project_passes_in_three_languages mpich_is_refused_a_spawn_before_it_would_crash
