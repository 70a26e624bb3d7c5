#!/bin/bash
# A ring grows from one host to eight while every member sends, by type A and by type B.
set -euo pipefail
# shellcheck source=tests/support/netns.sh
source "$(dirname "$0")/../support/netns.sh"
netns_enter "$@"
trap '(($? == 0)) || netns_logs' EXIT
cd "$netns_work"

last=7
senders=()

# Print numbers from 1, in bursts, until told to stop.
count() {
    local next=1
    until [[ -e stop ]]; do
        seq $next $((next + 49))
        next=$((next + 50))
        sleep 0.05
    done
}

# send RANK KIND [FLAG...]: keep sending, and keep a copy.
send() {
    count | tee "n$1/sent-$2" | netns_ctl "n$1" send "${@:3}" &
    senders+=($!)
}

has() {
    grep -qs "$2" "n$1/events"
}

# expect CLAIM FILE FILE: one case in TAP. They are equal, and not empty as after two failures.
cases=0 status=0
expect() {
    cat "$2" >expected
    if diff expected "$3" >difference && [[ -s expected ]]; then
        echo "ok $((++cases)) - $1"
    else
        echo "not ok $((++cases)) - $1"
        head difference >&2
        status=1
    fi
}

for ((rank = 0; rank <= last; rank++)); do
    netns_add "n$rank"
    join=()
    ((rank == 0)) || join=(--join "$(netns_address "n$((rank / 2))")")
    netns_ringd "n$rank" "${join[@]}"
    for ((member = 0; member <= rank; member++)); do
        netns_ctl "n$member" wait --members $((rank + 1)) --timeout 60 >/dev/null
    done
    netns_ctl "n$rank" recv --json --replay >"n$rank/events" &
    netns_until 60 has "$rank" view
    send "$rank" A
    ((rank == 0)) || send "$rank" B --to $((rank - 1))
    netns_until 60 has 0 "\"A\".*\"from\": *$rank"
    netns_ctl "n$rank" status --json >"n$rank/status-at-join"
done

touch stop
for pid in "${senders[@]}"; do
    wait "$pid"
done
netns_ctl n0 send end
for ((rank = 0; rank <= last; rank++)); do
    netns_until 60 has "$rank" '"end"'
    netns_ctl "n$rank" status --json >"n$rank/status"
    jq -c 'select(.type != "B")' "n$rank/events" >"n$rank/ordered"
done

# data RANK TYPE FROM: what that node delivered of one sender's stream.
data() {
    jq -r "select(.type == \"$2\" and .from == $3 and .data != \"end\") | .data" "n$1/events"
}

has_all_from_right() {
    (($(data "$1" B $(($1 + 1)) | wc -l) >= $(wc -l <"n$(($1 + 1))/sent-B")))
}

view_admitting() {
    jq -n "first(inputs | select(.members | length > $1)).view" n0/ordered
}

for ((rank = 0; rank <= last; rank++)); do
    expect "n0 has each broadcast of n$rank once, in order" "n$rank/sent-A" <(data 0 A "$rank")
    expect "n$rank has kept its rank" <(echo "$rank $rank") \
        <(jq -s -r 'map(.rank) | join(" ")' "n$rank"/status{-at-join,})

    # The link from each rank down to the next dates from that rank's arrival. Only the link across
    # the gap, from the last rank to the first, is as new as the last arrival without being its own.
    left=$(((rank + last) % (last + 1))) right=$(((rank + 1) % (last + 1)))
    expect "n$rank's links were not remade when others joined" \
        <(printf '%s\n' "$left $(view_admitting $((rank ? rank : last)))" \
            "$right $(view_admitting $((right ? right : last)))" | sort) \
        <(jq -r '.links[] | "\(.peer) \(.opened_in_view)"' "n$rank/status" | sort)

    ((rank > 0)) || continue
    expect "n$rank delivered what n0 did since the view that admitted it" "n$rank/ordered" \
        <(sed -n "/\"view\":$(view_admitting "$rank"),/,\$p" n0/ordered)
    netns_until 60 has_all_from_right $((rank - 1))
    expect "n$((rank - 1)) has each type-B message of n$rank once, in order" "n$rank/sent-B" \
        <(data $((rank - 1)) B "$rank")
done
echo "1..$cases"
((status == 0))
