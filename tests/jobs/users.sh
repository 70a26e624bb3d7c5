#!/bin/bash
# job_user = "submitter", with daemons that are root and so run the launcher themselves. The accounts
# are in an overlay of /etc that only this script sees.
# shellcheck disable=SC2016 # single quotes keep variables for the jobs' shells
# shellcheck source=tests/jobs/common.sh
source "$(dirname "$0")/common.sh"
examples=$netns_build/examples

# cover DIRECTORY: with a layer that takes all changes, and that anybody may enter.
cover() {
    local layer
    layer=$(mktemp -d "$netns_work/layers/XXXXXX")
    mkdir -m 755 "$layer"/{upper,work}
    mount -t overlay -o "lowerdir=$1,upperdir=$layer/upper,workdir=$layer/work" overlay "$1"
}

# The build or its MPICH may be in a private home.
open_way_to() {
    local directory=$1
    for (( ; ${#directory} > 1; )); do
        [[ $(stat -c %A "$directory") == *[xt] ]] || cover "$directory"
        directory=${directory%/*}
    done
}

make_accounts() {
    local name
    mount --mkdir -t tmpfs tmpfs "$netns_work/layers"
    cover /etc
    open_way_to "$netns_build"
    open_way_to "$(ldd "$guest" | awk '/libmpi\.so/ { print $3 }' | xargs dirname)"
    mkdir -m 755 "$netns_work/home"
    groupadd -f ringd
    groupadd -f ringd-admins
    groupadd -f ringd-project
    getent passwd ringd >/dev/null || useradd -l -r -g ringd ringd
    for name in ann bob cat; do
        useradd -l -m -b "$netns_work/home" -K HOME_MODE=0700 -G ringd "t-$name"
    done
    usermod -aG ringd-project t-ann
    usermod -aG ringd-admins t-cat
    echo 't-ann hard nofile 777' >>/etc/security/limits.conf
}

# as USER NODE COMMAND...: in that user's home.
as() {
    local home=$netns_work/home/t-$1
    netns_run "$2" setpriv --reuid "t-$1" --regid "t-$1" --init-groups env -C "$home" HOME="$home" \
        RING_SOCKET="$netns_work/$2/ringd.sock" timeout 60 "${@:3}"
}

# Start ann's job, which has a secret and lasts until it is ended, as $job.
begin_anns() {
    job=$(as ann a ringctl run --detach -n 3 --env TOKEN="$secret" -- \
        sh -c 'echo $TOKEN; exec sleep 600')
    netns_until 30 has_spoken
}

has_spoken() {
    [[ $(as ann a ringctl logs "$job" | grep -c "$secret") == 3 ]]
}

jobs_run_as_their_submitters() {
    local user
    for user in ann bob; do
        contains "2/3 on c with 1: sum 3" "$(as $user b ringctl run -n 3 -- "$guest" collectives)"
        as $user a ringctl exec -- sh -c 'id >"$HOME/$RING_NODE"'
        same "$(id "t-$user")" "$(sort -u "$netns_work/home/t-$user"/[abc])"
        same "t-$user" "$(stat -c %U "$netns_work/home/t-$user"/[abc] | uniq)"
        same "t-$user" "$(on c jobs --json | jq -r '.jobs[-1].user')"
    done
    same "b: 777" "$(as ann a ringctl exec --nodes b -- sh -c 'ulimit -Hn')"
    same "b: ringd" "$(on a exec --nodes b -- id -un)"
}

so_does_queued_work_and_a_copy() {
    job=$(as bob b ringctl submit -- id -un)
    as bob c ringctl wait "$job"
    same t-bob "$(as bob a ringctl logs "$job")"
    as ann a sh -c 'echo hello >note; cp /usr/bin/id who'
    same t-ann "$(as ann a ringctl run -n 3 --copy -- ./who -un | uniq)"
    as ann a ringctl cp --nodes b note "$netns_work/home/t-ann/copy"
    same t-ann "$(stat -c %U "$netns_work/home/t-ann/copy")"
    fails 1 "Permission denied" as ann a ringctl cp --nodes b note "$netns_work/home/t-bob/copy"
}

so_do_sweeps_scatters_and_traces() {
    as bob b mkdir /tmp/own
    job=$(as bob b env -C /tmp/own ringctl submit --nodes a,c --array 1-6 -- sh -c 'id -un >out')
    as bob c ringctl wait "$job"
    as bob a ringctl fetch "$job" results
    same '6 t-bob' "$(cat "$netns_work"/home/t-bob/results/*/out | uniq -c | xargs)"
    same "$(lines A B C)" "$(as bob a sh -c 'printf "a\nb\nc\n" >words
        ringctl scatter words -- tr a-z A-Z' | grep -o '[A-Z]$' | sort)"
    as bob a ringctl run --name traced -n 3 --trace-io -- "$examples/aggregators" traced.out >/dev/null
    contains traced.out "$(as bob c ringctl io traced)"
    contains "is t-bob's" "$(as ann c ringctl io traced 2>&1 || true)"
}

has_a_save() {
    [[ $(job_field a heat .kept.copies) == 2 ]]
}

an_elastic_job_outlives_a_daemon_and_a_process() {
    as ann a ringctl run --name heat --nodes a,b --elastic --restart 1 -- "$examples/heat" \
        -p 20 -u stop >log 2>&1 &
    job=$!
    netns_until 30 has_a_save
    same "" "$(as bob a find /dev/shm -mindepth 1 -readable -name '*ringd*' 2>/dev/null || true)"
    contains t-ann "$(netns_run a find /dev/shm -mindepth 1 -name '*ringd*' -printf %u)"
    crash b
    revive b
    as ann c ringctl grow heat -n 1
    kill -KILL "$(pids_on a heat | head -n 1)"
    netns_until 30 logged 'attempt 1 of 2 ended'
    as ann a touch stop
    ends_with 0 checksum
}

a_node_refuses_an_account_that_it_lacks() {
    grep -v ^t-bob: /etc/passwd >passwd
    sed -E '/^ringd:/s/t-ann,?//' /etc/group >group
    netns_run c mount --bind "$PWD/passwd" /etc/passwd
    netns_run c mount --bind "$PWD/group" /etc/group
    crash c
    revive c
    fails 1 'run "useradd -m -G ringd t-bob"' as bob a ringctl run -n 3 -- true
    fails 1 'run "usermod -aG ringd t-ann"' as ann a ringctl run -n 3 -- true
    contains 'useradd -m -G ringd t-bob' "$(as bob a ringctl doctor || true)"
    netns_run c umount /etc/passwd /etc/group
    as bob a ringctl run -n 3 -- true
}

a_colleague_cannot_touch_a_job() {
    local command
    begin_anns
    for command in kill 'kill --signal USR1' attach detach logs ps fetch 'grow -n 1' io; do
        # shellcheck disable=SC2086 # it has options
        contains "job $job is t-ann's" "$(as bob b ringctl $command "$job" 2>&1 || true)"
    done
    for command in invite leave 'evict c' 'drain c' rekey; do
        # shellcheck disable=SC2086 # it has an argument
        fails 1 "for administrators" as ann b ringctl $command
    done
    contains "$secret" "$(as cat b ringctl logs "$job")"
    as cat b ringctl kill "$job"
}

# A site's id is no secret, nor is the port on which its agent waits for Open MPI.
a_colleague_cannot_get_in_a_jobs_way() {
    on a drain a,b,c >/dev/null
    job=$(as ann a ringctl submit --name j --nodes b -n 2 --restart 1 -- sh -c 'echo ready
        until [ -e go ]; do sleep 0.02; done; exec "$0" collectives' "$guest" 2>/dev/null)
    local record=('registry get' "{\"key\": \"job/$job\"}") key port
    key=$(ask bob "${record[@]}" | jq -r '.value | fromjson.plan.key')
    same 16 "$(ask ann "${record[@]}" | jq '.value | fromjson.plan.secret | length')"
    same null "$(ask bob "${record[@]}" | jq '.value | fromjson.plan.secret')"
    as bob b mkdir /dev/shm/ringd-{,saves-,pmix-}"$key"-{0,1,2}
    on a resume a,b,c >/dev/null
    netns_until 30 anns_job_is_ready
    port=$(netns_run b ss -Hltnp | awk '/ringd-agent/ { sub(/.*:/, "", $4); print $4 }')
    as bob b bash -c "cat </dev/tcp/127.0.0.1/$port" || true
    as ann a touch go
    as ann a ringctl wait "$job"
    same 1 "$(job_field a j .attempt)"
    as bob b sh -c 'rmdir /dev/shm/ringd-*-[012]'
}

mpich_keeps_out_of_a_colleagues_memory() {
    local open='import ctypes; print(ctypes.CDLL(None).shm_open(b"/mpich_shm_1_0", 2, 0) >= 0)'
    as bob b install -m 666 /dev/null /dev/shm/mpich_shm_1_0
    same True "$(as bob a ringctl run --nodes b -n 1 -- /usr/bin/python3 -c "$open")"
    same False "$(as ann a ringctl run --nodes b -n 1 -- /usr/bin/python3 -c "$open")"
    as bob b rm /dev/shm/mpich_shm_1_0
}

anns_job_is_ready() {
    [[ $(as ann a ringctl logs "$job" 2>&1) == *ready* ]]
}

a_job_reads_no_secret() {
    begin_anns
    local places="$netns_work/[abc] $netns_work/ring.key $netns_work/home /dev/shm /proc/[0-9]*/environ"
    local search
    search="grep -rlsa -D skip -e '${secret%?}[0-9]' -e '$(head -c 31 "$netns_work/ring.key")[0-9a-f]' $places"
    contains /state-users/ "$(netns_run a sh -c "$search" || true)"
    contains /ring.key "$(netns_run a sh -c "$search" || true)"
    lines "$search || true" >script
    same "" "$(as bob a ringctl run -n 3 -- sh "$PWD/script")"
    same "" "$(on a run -n 3 -- sh "$PWD/script")"
    as ann a ringctl kill "$job"
}

the_shared_memory_has_messages_but_no_records() {
    as ann a ringctl send "$secret-message"
    as bob b ringctl recv --replay --count 1
    job=$(as ann a ringctl run --detach --name "$secret-name" -- true)
    as ann b ringctl wait "$job"
    same "$secret-message" "$(as bob b /usr/bin/python3 -B "$netns_root/tests/jobs/peek.py" \
        "$netns_work/b/ringd.sock" "$secret"-{message,name} "$(<"$netns_work/ring.key")")"
}

# ask USER NAME FIELDS...: local requests at node b.
ask() {
    as "$1" b /usr/bin/python3 -B "$netns_root/tests/jobs/ask.py" "$netns_work/b/ringd.sock" "${@:2}"
}

lists_leave_out_what_is_private() {
    job=$(as ann a ringctl submit --label nowhere -- true 2>/dev/null)
    local record key
    record=$(ask ann 'registry get' "{\"key\": \"job/$job\"}" | jq -c --arg secret "$secret" \
        '{key: "job/\(.value | fromjson.job)", durable: true, spared: true,
          value: (.value | fromjson | .plan.worlds = [{programs: [$secret]}])}')
    ask ann 'registry put' "$record" >/dev/null
    for key in "roster/$job/x" "io/file/$job/x"; do
        ask ann 'registry put' "{\"key\": \"$key\", \"value\": \"$secret\", \"durable\": true}" >/dev/null
    done
    for key in '' roster/ io/ job/; do
        contains "$secret" "$(ask ann 'registry list' "{\"key\": \"$key\"}")"
        lacks "$secret\\" "$(ask bob 'registry list' "{\"key\": \"$key\"}")"
    done
    lacks "$secret" "$(ask bob 'registry get' "{\"key\": \"job/$job\"}")"
    as ann a ringctl kill "$job"
}

nobody_can_pose_as_another() {
    local count=('registry count' '{"key": "jobs"}') number plan
    local claim='"value": {"job": NUMBER, "user": "t-ann", "state": "done", "plan": {"sites": []}}'
    same t-bob "$(ask bob "${count[@]}" 'registry put' "{\"key\": \"job/NUMBER\", $claim}" \
        'registry get' '{"key": "job/NUMBER"}' | jq -r '.value // empty | fromjson.user')"
    contains 'no job' "$(ask bob "${count[@]}" 'registry put' "{\"key\": \"job/NUMBER/live\", $claim}")"
    contains 'names another user' "$(ask bob "${count[@]}" 'registry put' "{\"key\": \"job/NUMBER\", $claim}" \
        'registry put' "{\"key\": \"job/NUMBER/live\", $claim}")"
    for plan in '"sites": [{"id": "1-2a"}]' '"sites": [], "key": "1-2a"'; do
        contains 'no record of job' "$(ask bob "${count[@]}" 'registry put' \
            "{\"key\": \"job/NUMBER\", ${claim/\"sites\": \[\]/$plan}}")"
    done
    number=$(ask ann "${count[@]}" | jq .number)
    contains "not this connection's" "$(ask bob 'registry put' "{\"key\": \"job/$number\", ${claim/NUMBER/$number}}")"
    contains 'no job' "$(ask bob 'registry put' "{\"key\": \"job/$number/kill\", \"value\": {}}")"

    local forged='{"version":1,"op":"put","key":"forged","value":"1","durable":true}'
    as bob b ringctl send --channel ringd.registry "$forged"
    same true "$(ask cat 'registry get' '{"key": "forged"}' | jq .absent)"
}

has_state() {
    [[ $(job_field a "$1" .state) == "$2" ]]
}

the_job_of_an_account_that_is_gone_can_be_killed() {
    on a drain a,b,c >/dev/null
    as bob a ringctl submit --name left -- true >/dev/null 2>&1
    gpasswd -d t-bob ringd >/dev/null
    netns_until 30 bob_is_refused
    on a resume a,b,c >/dev/null
    netns_until 30 has_state left running
    on a kill left || true
    netns_until 30 has_state left killed
    gpasswd -a t-bob ringd >/dev/null
}

# Each node keeps a starter for a while.
bob_is_refused() {
    ! pgrep --euid t-bob >/dev/null
}

# The administrator comes last, whose requests take node c out.
every_request_gets_the_documented_answer() {
    begin_anns
    local site table=(/usr/bin/python3 -B "$netns_root/tests/jobs/rights.py" "$netns_work/c/ringd.sock")
    site=$(pgrep -af "^ringd-agent $job-" | awk 'NR == 1 { print $3 }')
    local count
    count=$(as ann c "${table[@]}" Owner "$job" "$site")
    same "$count" "$(as bob c "${table[@]}" Colleague "$job" "$site")"
    same "c: $count" "$(as bob a ringctl exec --nodes c -- "${table[@]}" Job "$job" "$site")"
    same "c: $count" "$(on a exec --nodes c -- "${table[@]}" Job "$job" "$site")"
    same "$count" "$(as cat c "${table[@]}" Administrator "$job" "$site")"
    on a wait --members 2
    netns_until 30 no_job_runs
}

members_that_disagree_say_so() {
    settings[d]=''
    members=2
    join d
    netns_until 10 disagrees a
    netns_until 10 disagrees d
}

disagrees() {
    [[ $(on "$1" status) == *job_user* ]]
}

secret=secret-$SRANDOM
make_accounts
for name in a b c; do
    settings[$name]='job_user = "submitter"; socket_group = "ringd"; admin_group = "ringd-admins";'
done
join a b c
run_cases jobs_run_as_their_submitters so_does_queued_work_and_a_copy \
    so_do_sweeps_scatters_and_traces an_elastic_job_outlives_a_daemon_and_a_process \
    a_node_refuses_an_account_that_it_lacks a_colleague_cannot_touch_a_job \
    a_colleague_cannot_get_in_a_jobs_way mpich_keeps_out_of_a_colleagues_memory a_job_reads_no_secret \
    lists_leave_out_what_is_private nobody_can_pose_as_another \
    the_job_of_an_account_that_is_gone_can_be_killed the_shared_memory_has_messages_but_no_records \
    every_request_gets_the_documented_answer members_that_disagree_say_so
