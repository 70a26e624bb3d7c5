#!/bin/bash
# Files with no shared disk: copies of directories, "ringctl cp" and "ringctl fetch".
# shellcheck disable=SC2016 # single quotes keep variables for the inner shells
set -euo pipefail
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"
join a b c d
MB=1000000
odd=$'-o d\nd\xff$(x)'

# tmp_of NAME: that host's /tmp.
tmp_of() {
    echo "$netns_work/$1/tmp"
}

# from DIRECTORY ARGUMENT...: ringctl on a, in that directory.
from() {
    netns_run a env -C "$1" timeout 60 ringctl --socket "$netns_work/a/ringd.sock" "${@:2}"
}

sent_by_a() {
    netns_run a cat /sys/class/net/eth0/statistics/tx_bytes
}

# a_sends MIN_MB MAX_MB COMMAND...
a_sends() {
    local before megabytes
    before=$(sent_by_a)
    "${@:3}"
    megabytes=$((($(sent_by_a) - before) / MB))
    ((megabytes >= $1 && megabytes <= $2)) || mismatch "expected megabytes" "$1 to $2" "$megabytes"
}

a_has_sent() {
    (($(sent_by_a) > $1))
}

# make_file NAME MEGABYTES: in a's /tmp.
make_file() {
    head -c $(($2 * MB)) /dev/urandom >"$(tmp_of a)/$1"
}

# all_have NAME HOST...
all_have() {
    local name
    for name in "${@:2}"; do
        cmp "$(tmp_of a)/$1" "$(tmp_of "$name")/$1"
    done
}

make_project() {
    mkdir -p "$1"/{bin,lib,empty}
    printf '#!/bin/sh\n. "$(dirname "$0")/../lib/helper"\n' >"$1/bin/run"
    printf '#!/bin/sh\n. "$(dirname "$0")/lib/link"\n' >"$1/top"
    chmod +x "$1"/{bin/run,top}
    echo 'echo helped' >"$1/lib/helper"
    echo odd >"$1/lib/$odd"
    : >"$1/lib/nothing"
    ln -s helper "$1/lib/link"
}

script_stays_beside_its_helpers() {
    make_project "$(tmp_of a)/project"
    local run=(exec --nodes b --no-prefix --copy)
    same helped "$(from /tmp/project "${run[@]}" --copy-file lib/ -- bin/run)"
    same helped "$(from /tmp/project "${run[@]}" --copy-file . -- ./top)"
    same helped "$(on a "${run[@]}" --copy-file /tmp/project -- /tmp/project/bin/run)"
    same helped "$(from /tmp/project/lib "${run[@]}" --copy-file .. -- ../top)"
    same helped "$(from /tmp "${run[@]}" --copy-file /tmp/project/lib -- project/top)"
    same helped "$(from /tmp/project exec --nodes a --no-prefix --copy --copy-file lib -- ./top)"
    mkdir seen
    from /tmp exec --nodes b --no-prefix --copy-file project -- tar -c project | tar -xC seen
    diff -r --no-dereference "$(tmp_of a)/project" seen/project
}

what_cannot_be_copied_is_refused() {
    mkdir -p pipes "deep/$(printf 'd/%.0s' {1..64})" one/x two
    mkfifo pipes/pipe
    : >two/x
    fails 1 'pipes/pipe: it is not a regular file' on a exec --copy-file pipes -- true
    fails 1 'a name may have 1024 bytes and 64 parts' on a cp deep /tmp
    fails 1 'two files called x' on a cp one/x two/x /tmp
    truncate -s 1025G huge
    fails 1 'more than 1 TiB' on a cp huge /tmp
    rm huge
}

job_copies_are_sent_once_and_remembered() {
    make_file input 12
    local run=(on a exec --copy-file /tmp/input -- sh -c 'cksum <input; echo spoilt >>input; rm input')
    a_sends 12 14 "${run[@]}" >first
    a_sends 0 1 "${run[@]}" >second
    same "8 $(cksum <"$(tmp_of a)/input")" "$(cut -d ' ' -f 2- first second | uniq -c | xargs)"
    # What a power cut has spoilt is not trusted.
    local cached
    for cached in "$netns_work"/b/state/depot/files/*; do
        printf spoilt | dd of="$cached" conv=notrunc status=none
        touch -d @1000000000 "$cached"
    done
    a_sends 12 14 "${run[@]}" >third
    same "$(sort first)" "$(sort third)"
}

cp_sends_each_byte_once_and_only_if_it_lacks() {
    make_project "$(tmp_of a)/tree"
    make_file tree/large 20
    make_file tree/medium 2
    a_sends 22 25 on a cp /tmp/tree /tmp/tree >log
    logged 'a: had it all already'
    logged 'd: got 7 files, 22.0 MB'
    echo other | dd of="$(tmp_of c)/tree/medium" conv=notrunc status=none
    touch -r "$(tmp_of a)/tree/medium" "$(tmp_of c)/tree/medium"
    rm "$(tmp_of d)/tree/"{medium,top}
    a_sends 2 3 on a cp --json /tmp/tree /tmp >report
    same '[0,0,1,2]' "$(jq -c '[.nodes[].files_lacked]' report)"
    local name
    for name in b c d; do
        diff -r --no-dereference "$(tmp_of a)/tree" "$(tmp_of "$name")/tree"
        same helped "$("$(tmp_of "$name")/tree/top")"
    done
    from /tmp cp --nodes c tree/medium new/name >/dev/null
    cmp "$(tmp_of a)/tree/medium" "$(tmp_of c)/new/name"
    [[ ! -e $(tmp_of b)/new ]]
    fails 1 'c: cannot write /tmp/new/name/medium: Not a directory' \
        on a cp --nodes c /tmp/tree/medium /tmp/new/name/
}

full_disk_fails_only_its_node() {
    mkdir "$(tmp_of b)/small"
    netns_run b mount -t tmpfs -o size=2m tmpfs /tmp/small
    make_file four 4
    fails 1 'b: the disk of /tmp/small/ is too full' on a cp /tmp/four /tmp/small/
    same "" "$(netns_run b ls -A /tmp/small)"
    cmp "$(tmp_of a)/four" "$(tmp_of d)/small/four"
}

# begin_slow_cp NAME OPTION...: of 24 MB, until some has gone. It goes on after speed_up.
begin_slow_cp() {
    make_file "$1" 24
    netns_run a tc qdisc add dev eth0 root tbf rate 40mbit burst 64k latency 50ms
    local before
    before=$(sent_by_a)
    begin a cp "${@:2}" "/tmp/$1" /tmp
    netns_until 20 a_has_sent $((before + MB))
}

speed_up() {
    netns_run a tc qdisc change dev eth0 root tbf rate 10gbit burst 1m latency 50ms
}

end_slow_cp() {
    ends_with "$@"
    netns_run a tc qdisc del dev eth0 root
}

stalled_node_holds_up_nobody() {
    echo old >"$(tmp_of b)/stalled"
    begin_slow_cp stalled --timeout 6
    local late lost
    late=$(pids_on b ringd-files) lost=$(pids_on c ringd-files)
    kill -STOP "$late" "$lost"
    speed_up
    netns_until 20 test -e "$(tmp_of d)/stalled"
    same old "$(<"$(tmp_of b)/stalled")"
    kill -CONT "$late"
    end_slow_cp 1 'cannot reach node c: its agent does not answer'
    kill -CONT "$lost"
    netns_until 10 gone "$lost"
    all_have stalled b d
    [[ ! -e $(tmp_of c)/stalled ]]
}

changing_file_arrives_nowhere() {
    begin_slow_cp changing
    echo other | dd of="$(tmp_of a)/changing" conv=notrunc status=none
    speed_up
    end_slow_cp 1 'cannot copy changing: it changed meanwhile'
    same "" "$(find "$netns_work"/[bcd]/tmp -maxdepth 1 -name changing -o -name '.ringd-*')"
}

bar_is_drawn_only_on_a_terminal() {
    make_file shown 2
    netns_run a tc qdisc add dev eth0 root tbf rate 24mbit burst 64k latency 50ms
    contains '% of 2.0 MB' "$(netns_run a script -qec \
        "ringctl --socket $netns_work/a/ringd.sock cp /tmp/shown /tmp/1" /dev/null)"
    same "" "$(on a cp /tmp/shown /tmp/2 2>&1 >/dev/null)"
    netns_run a tc qdisc del dev eth0 root
}

namesake_of_the_directory_is_pointed_out() {
    contains 'writes in /tmp will be on b, d, where' "$(from /tmp exec --nodes a,b,d -- true 2>&1)"
    same "" "$(on a exec -- true 2>&1)"
}

remove_work() {
    rm -r "$netns_work"/*/state/work/*
}

fetch_never_overwrites_in_silence() {
    make_project "$(tmp_of a)/own"
    from /tmp/own exec --name writer --nodes a,b,c --copy-file top -- \
        sh -c 'mkdir -p out/empty; hostname >"out/$0"; hostname >name; ln -s ../name out/link' "$odd"
    on d fetch writer got >log
    logged 'the files of 2 nodes are in got'
    same "$(lines b c c)" "$(cat "got/b/out/$odd" got/c/name got/c/out/link)"
    same "$(lines got/{b,c}/{name,out})" "$(find got -mindepth 2 -maxdepth 2 | sort)"
    on d fetch writer got >/dev/null

    echo mine >got/b/name
    rm -r got/c/out
    mkdir elsewhere
    ln -s ../../elsewhere got/c/out
    fails 1 'got/b/name is there already, and differs' on d fetch writer got
    same mine "$(<got/b/name)"
    fails 1 'replaced got/b/name' on d fetch writer got --force
    same b "$(<got/b/name)"
    fails 1 '"conflicts": ["got/c/out"]' on d fetch writer got --json
    same "" "$(ls -A elsewhere)"
    same "$(lines b c)" "$(ls -A got)"
    remove_work
}

fetch_leaves_out_what_leads_outside() {
    from /tmp/own exec --name linker --nodes b -- \
        sh -c 'echo kept >file; ln -s /tmp absolute; ln -s .. up; mkfifo pipe'
    fails 1 'b: up is left out: it is a link that may lead outside' on a fetch linker
    same file "$(ls -A job-*/b)"
    remove_work
    on a exec --name idle -- true
    contains 'has left no files' "$(on a fetch idle none)"
    [[ ! -e none ]]
}

lost_node_is_named() {
    from /tmp/own exec --name before --nodes b,c -- touch result
    begin_slow_cp cut
    power_off c
    speed_up
    end_slow_cp 1 'cannot reach node c'
    all_have cut b d
    [[ ! -e $(tmp_of c)/cut ]]
    fails 1 'c is not in the ring now' on a fetch before got
    [[ -e got/b/result ]]
    remove_work
}

run_cases script_stays_beside_its_helpers what_cannot_be_copied_is_refused \
    job_copies_are_sent_once_and_remembered cp_sends_each_byte_once_and_only_if_it_lacks \
    full_disk_fails_only_its_node stalled_node_holds_up_nobody changing_file_arrives_nowhere \
    bar_is_drawn_only_on_a_terminal namesake_of_the_directory_is_pointed_out \
    fetch_never_overwrites_in_silence fetch_leaves_out_what_leads_outside lost_node_is_named
