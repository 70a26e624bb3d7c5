# shellcheck shell=bash
# What the tests of a node's warnings share.
# shellcheck source=tests/jobs/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../jobs/common.sh"

# field NAME FILTER: of that host's status.
field() {
    on "$1" status --json 2>/dev/null | jq -r "$2"
}

# says NAME FILTER TEXT: that field contains the text.
says() {
    local value
    value=$(field "$1" "$2") && [[ $value == *"$3"* ]]
}

# warns NAME KIND TEXT: its status has such a warning, as "NODE: CAUSE; REMEDY".
warns() {
    says "$1" ".warnings[] | select(.kind == \"$2\") | .node + \": \" + .text" "$3"
}

has_no_warning() {
    says "$1" '.warnings == []' true
}

# is_calm NAME: its supervisor uses under a fifth of a core, over half a second.
is_calm() {
    local before after
    read -r before _ <"/proc/${netns_pid[$1]}/schedstat"
    sleep 0.5
    read -r after _ <"/proc/${netns_pid[$1]}/schedstat"
    ((after - before < 100000000))
}

# A ring that notices faults in half the usual time.
brisk=$netns_work/brisk.conf
echo 'heartbeat_ms = 100; failure_timeout_ms = 500;' >"$brisk"

# enter NAME [FLAG...]: a new host, which founds the ring if it is a, and otherwise joins it.
enter() {
    netns_add "$1"
    local join=()
    [[ $1 == a ]] || join=(--join "$(netns_address a)")
    netns_ringd "$1" --config "$brisk" "${join[@]}" "${@:2}"
    on "$1" wait --members $((++members)) --timeout 30
}
