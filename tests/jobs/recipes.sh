#!/bin/bash
# Runs the recipes of docs/restart.md with Debian's GROMACS and LAMMPS, on hosts with no shared
# directory. Each loses the machine of its rank 0, where it was typed, and must finish from its
# checkpoint. It installs them, and takes minutes, so it is not part of the test suite.
if [[ ! ${NETNS_WORK:-} ]]; then
    set -euo pipefail
    # shellcheck source=scripts/lib/setup.sh
    source "$(dirname "$0")/../../scripts/lib/setup.sh"
    need_packages "${test_packages[@]}" lammps gromacs
    build "$root/build"
fi
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"

# block HEADING KIND: from the page.
block() {
    sed -n "/^### $1/,/^##/p" "$netns_root/docs/restart.md" | sed -n "/^\`\`\`$2/,/^\`\`\`\$/{/^\`\`\`/!p}"
}

# type_on_a COMMAND: in a directory that only a has, with the files of this one.
type_on_a() {
    netns_run a sh -c 'rm -rf /tmp/own && cp -r . /tmp/own'
    RING_SOCKET=$netns_work/a/ringd.sock netns_run a sh -c "cd /tmp/own && $1" >/dev/null
}

ring_of_four() {
    ((members)) || join a b c d
}

has_checkpoint() {
    [[ $(job_field b "$1" .kept.copies) == 2 ]]
}

lose_rank_0() {
    netns_until 200 has_checkpoint "$1"
    same a "$(on b ps "$1" --json | jq -r '.processes[0].node')"
    power_off a
    netns_ctl b wait "$1" --timeout 600
    same 'done 2 d' "$(job_field b "$1" '"\(.state) \(.attempt) \(.nodes[0])"')"
    netns_heal
    revive a
}

# Three options are added, so that it writes checkpoints sooner and two runs can be compared.
gromacs_finishes_from_its_checkpoint() {
    lines '#include "oplsaa.ff/forcefield.itp"' '#include "oplsaa.ff/spce.itp"' '[ system ]' water \
        '[ molecules ]' >topol.top
    lines 'nsteps = 3000' 'dt = 0.002' 'coulombtype = PME' >grompp.mdp
    gmx solvate -cs spc216 -box 4 4 4 -p topol.top -o conf.gro >log 2>&1
    gmx grompp >log 2>&1
    local recipe step
    recipe=$(block GROMACS sh | sed 's/-cpt 5/-cpt 0.03 -ntomp 1 -reprod/')
    type_on_a "$recipe"
    lose_rank_0 md
    on b fetch md out >/dev/null
    step=$(sed -n 's/^ *step: *\([0-9]*\)$/\1/p' out/d/md.part0002.log)
    ((step > 0 && step < 3000))

    type_on_a "$recipe"
    netns_ctl b wait md --timeout 600
    same "$(netns_run a cat /tmp/own/confout.part0001.gro)" "$(<out/d/confout.part0002.gro)"
    echo "# went on from step $step of 3000, and every atom ends where it does in a run with no fault"
    rm -r "$netns_work"/?/state/work/*
}

# Ranks that share cores spin through each other's turns, so it takes fewer steps than on the page.
# Where they are fast, the first attempt waits at its end for the power to fail.
lammps_finishes_from_its_checkpoint() {
    lines 'units lj' 'lattice fcc 0.8442' 'region box block 0 7 0 7 0 7' 'create_box 1 box' \
        'create_atoms 1 box' 'mass 1 1' 'velocity all create 3 1234 loop geom' 'pair_style lj/cut 2.5' \
        'pair_coeff 1 1 1 1' >setup.in
    block LAMMPS text | sed 's/ 1000/ 40/; s/ 20000/ 300/' >melt.in
    echo 'shell "if printenv RING_ATTEMPT | grep -qx 1; then sleep 600; fi"' >>melt.in
    type_on_a "$(block LAMMPS sh)"
    lose_rank_0 melt
    on b logs melt >log 2>&1 || true # a's last lines went with it
    local steps
    steps=$(sed -n 's/^Loop time of .* on 3 procs for \([0-9]*\) steps.*/\1/p' log | tail -n 1)
    ((steps > 0 && steps < 300))
    grep -Eq '^ +300 ' log
    echo "# went on from step $((300 - steps)) of 300: $(grep '^Loop time' log | tail -n 1)"
    rm -r "$netns_work"/?/state/work/*
}

before_each=ring_of_four
run_cases gromacs_finishes_from_its_checkpoint lammps_finishes_from_its_checkpoint
