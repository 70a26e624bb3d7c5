#!/bin/bash
# What ringmpi_save() keeps through crashes and lost machines, and what it says when it cannot.
# shellcheck source=tests/ringmpi/common.sh
source "$(dirname "$0")/common.sh"
saver=$examples/saver

ring_of_five() {
    ((members)) || join a b c d e
}

copies_are() {
    [[ $(job_field a j .kept.copies) == "$1" ]]
}

a_save_outlives_a_process_and_the_one_that_does_not_fit() {
    on a run --nodes a,b,c -n 5 --restart 2 -- "$saver" save:9,save:2500000,huge,kill:0 \
        load,save:70,load,kill:4 '' >log 2>&1
    same 5 "$(grep -c "^[0-4]: cannot hold rank 4's piece of 64T in /dev/shm/.*The last save stays" log)"
    logged 'attempt 1 of 5 loads 0 pieces'
    logged 'attempt 2 of 5 loads 5 pieces of save 2, 2500000 bytes'
    logged 'attempt 3 of 5 loads 5 pieces of save 3, 70 bytes'
    same 5 "$(grep -c 'has been replaced; load before the first ringmpi_save' log)"
}

an_error_is_no_crash() {
    fails 3 'rank 1 on b exited with status 3 before MPI_Finalize' \
        on a run --name j --nodes a,b --restart 2 -- "$saver" save:9,exit:1
    same '1 []' "$(job_field a j '"\(.attempt) \(.attempts)"')"
    fails 4 'rank 0 on a aborted with code 4' on a run --name j --nodes a,b --restart 2 -- "$saver" abort:0
    same '1 []' "$(job_field a j '"\(.attempt) \(.attempts)"')"
}

without_restart_it_keeps_nothing() {
    same "$(lines 'attempt 1 of 2 loads 0 pieces of save 0, 0 bytes' 'saved 1')" \
        "$(on a run -n 2 -- "$saver" save:9,huge)"
}

pieces_get_second_copies_again() {
    begin a run --name j --nodes b,c,d --node-grace 2 --restart 2 -- "$saver" save:3000000,wait:stop wait:stop
    netns_until 30 logged 'saved 1'
    netns_until 10 copies_are 2
    contains 'has a save of 3 pieces from' "$(on a jobs)"
    power_off b
    netns_until 30 logged 'attempt 2 of 3 loads 3 pieces of save 1'
    netns_until 10 copies_are 2
    power_off c
    netns_until 30 logged 'attempt 3 of 3 loads 3 pieces of save 1'
    finish
    netns_heal
    revive b c
}

the_loss_of_both_copies_fails_the_job() {
    begin a run --nodes a,b,c,d --node-grace 2 --restart 2 -- "$saver" save:9,wait:stop
    netns_until 30 logged 'saved 1'
    power_off c
    power_off d
    ends_with 1 'it cannot start again: both copies of piece 2 of its save were lost'
    lacks 'attempt 2 of 4 loads' "$(<log)"
    netns_heal
    revive c d
}

a_job_of_one_node_has_a_spare() {
    begin a run --name j --nodes b -n 3 --node-grace 2 --restart 1 -- "$saver" save:1500000,wait:stop ''
    netns_until 30 logged 'saved 1'
    same 3 "$(on a ps j --json | jq '.processes | length')"
    power_off b
    ends_with 0 'attempt 2 of 3 loads 3 pieces of save 1, 1500000 bytes'
    netns_heal
    revive b
}

a_second_copy_that_does_not_fit_is_an_error() {
    local name
    for name in a c d e; do netns_run $name mount -o remount,size=1M /dev/shm; done
    on a run --nodes b --restart 1 -- "$saver" save:9,save:2000000,kill:0 '' >log 2>&1
    for name in a c d e; do netns_run $name mount -o remount,size=50% /dev/shm; done
    contains 'cannot keep the save: ' "$(grep 'too full' log)"
    logged 'attempt 2 of 1 loads 1 pieces of save 1, 9 bytes'
}

# Ranks 0, 2 and 3 have pieces that are not empty.
a_spare_needs_room_for_only_two_saves_and_none_that_was_refused() {
    local name
    for name in a c d e; do netns_run $name mount -o remount,size=8M /dev/shm; done
    on a run --nodes b -n 4 --restart 1 -- "$saver" \
        save:9,save:3500000,save:1000000,save:1000000,save:1000000,save:1000000 >log 2>&1
    for name in a c d e; do netns_run $name mount -o remount,size=50% /dev/shm; done
    same 4 "$(grep -c 'too full' log)"
    logged 'saved 5'
}

the_solver_goes_on_with_fewer_and_grows_again() {
    begin a run --name j --elastic --node-grace 2 --restart 2 -- "$examples/heat" -u stop -p 20 -o cells
    has_size 5
    netns_until 10 copies_are 2
    power_off c
    has_size 4
    lacks 'step 0: 4' "$(<log)"
    netns_heal
    revive c
    has_size 5
    kill -KILL "$(pids_on c heat)"
    netns_until 30 logged 'attempt 2 of 3 ended'
    has_size 5
    finish_like_serial
}

the_solver_moves_when_its_only_node_leaves() {
    begin a run --name j --nodes e -n 2 --restart 1 -- "$examples/heat" -u stop -p 20 -o cells
    has_size 2
    netns_until 10 copies_are 2
    leave e
    netns_until 30 logged 'attempt 1 of 2 ended: lost node e: it has left the ring'
    lacks result: "$(<log)"
    finish_like_serial
    join e
}

on_a_ring_of_one_a_save_outlives_a_process() {
    fresh_ring a
    contains 'attempt 2 of 2 loads 2 pieces of save 1' \
        "$(on a run -n 2 --restart 1 -- "$saver" save:9,kill:1 '' 2>&1)"
}

before_each=ring_of_five
run_cases \
    a_save_outlives_a_process_and_the_one_that_does_not_fit \
    an_error_is_no_crash \
    without_restart_it_keeps_nothing \
    pieces_get_second_copies_again \
    the_loss_of_both_copies_fails_the_job \
    a_job_of_one_node_has_a_spare \
    a_second_copy_that_does_not_fit_is_an_error \
    a_spare_needs_room_for_only_two_saves_and_none_that_was_refused \
    the_solver_goes_on_with_fewer_and_grows_again \
    the_solver_moves_when_its_only_node_leaves \
    on_a_ring_of_one_a_save_outlives_a_process
