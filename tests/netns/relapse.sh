#!/bin/bash
# A link breaks again just after it was mended. The end that is excluded must try its neighbours
# afresh, or it returns over the broken link and stops the ring once more.
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/../jobs/common.sh"

b_says() {
    [[ $(on b status --json | jq -r .detail) == *"$1"* ]]
}

view() {
    on a status --json | jq .view
}

a_trial_serves_for_one_return() {
    join a
    # A port check's result lasts for a failure timeout, so b's outlasts the others' patience.
    echo 'failure_timeout_ms = 3000;' >patient.conf
    netns_add b
    netns_ringd b --config patient.conf --join "$(netns_address a)"
    on b wait --members $((++members)) --timeout 30
    join c d

    netns_cut b c
    netns_until 30 b_says "out of the ring"
    netns_heal
    on b wait --members 4 --timeout 30
    local returned
    returned=$(view)
    netns_cut b c
    netns_until 30 b_says "c does not answer"
    same $((returned + 1)) "$(view)"
}

run_cases a_trial_serves_for_one_return
