#!/bin/bash
# A daemon that runs out of something says so, refuses new work, and comes back by itself.
# shellcheck source=tests/netns/common.sh
source "$(dirname "$0")/common.sh"

limit_descriptors() {
    prlimit --pid "${netns_pid[b]}" --nofile="$1":
}

clients_leave_the_ring_its_descriptors() {
    join a b
    limit_descriptors 100
    local engine crowd
    engine=$(field b .engine_pid)
    python3 -c 'import signal, socket, sys
crowd = [socket.socket(socket.AF_UNIX) for _ in range(150)]
for client in crowd:
    client.connect(sys.argv[1])
signal.pause()' "$netns_work/b/ringd.sock" &
    crowd=$!
    netns_until 10 warns a no_resource "b: ringd is out of file descriptors"
    fails 1 "out of file descriptors" on b send hello

    kill -KILL "$engine"
    join c
    kill "$crowd"
    netns_until 10 has_no_warning a
    same 1 "$(field b .engine_replacements)"
    same "$(lines a b c)" "$(on b exec -- hostname | grep -o '[abc]$' | sort)"
}

listeners_rest_while_nothing_can_be_accepted() {
    limit_descriptors 3
    begin b status --json
    netns_run a bash -c ": >/dev/tcp/$(netns_address b)/7470"
    netns_until 10 warns a no_resource "b: ringd is out of file descriptors"
    is_calm b
    limit_descriptors 1024
    ends_with 0 no_resource
}

# An engine that lacked one of its descriptors could look healthy, and never move a message.
an_engine_starts_whole_with_few_descriptors_to_spare() {
    local engine used=("/proc/${netns_pid[b]}/fd/"*)
    engine=$(field b .engine_pid)
    limit_descriptors $((${#used[@]} + 4))
    kill -KILL "$engine"
    on a send hello
    limit_descriptors 1024
    same 2 "$(field b .engine_replacements)"
    same 3 "$(field a '.members | length')"
}

run_cases \
    clients_leave_the_ring_its_descriptors \
    listeners_rest_while_nothing_can_be_accepted \
    an_engine_starts_whole_with_few_descriptors_to_spare
