#!/bin/bash
# Runs the commands of docs/tutorial.md on three hosts, with an installed ringd and as an ordinary
# user, and compares what they print with the page.
set -euo pipefail
# shellcheck source=tests/support/netns.sh
source "$(dirname "$0")/../support/netns.sh"
netns_enter "$@"
cd "$netns_work"
trap '(($? == 0)) || tail -v -n 20 ./*/home/ringd.log >&2' EXIT
page=$netns_root/docs/tutorial.md
declare -A keyboard=()
token='' number=0

# Only this script's mount namespace sees the installation.
install_privately() {
    prefix=$(meson introspect --buildoptions "$netns_build" | jq -r '.[] | select(.name == "prefix").value')
    meson install -C "$netns_build" --no-rebuild --quiet --destdir "$PWD/stage"
    mount -t overlay -o "lowerdir=$PWD/stage$prefix:$prefix" overlay "$prefix"
}

# log_in HOST: start a shell that lasts, and that reads what is written to keyboard[HOST]. Its user
# is root under another number, who can still reach the checkout but gets a user's default paths.
log_in() {
    local home=$netns_work/$1/home fd
    mkdir "$home"
    mkfifo "$1/keyboard"
    netns_exec "$1" unshare --map-user=1000 --map-group=1000 --wd="$home" \
        env -i HOME="$home" PATH="$prefix/bin:/usr/bin:/bin" \
        ASAN_OPTIONS=verify_asan_link_order=0 bash <"$1/keyboard" &
    exec {fd}>"$1/keyboard"
    keyboard[$1]=$fd
}

# try HOST COMMAND EXPECTED: the command succeeds, and prints that. "..." matches anything.
try() {
    local out=$netns_work/$((++number)) pattern output
    echo "{ ${2//TOKEN/$token}
        } </dev/null >$out.text 2>&1; echo \$? >$out.status" >&"${keyboard[$1]}"
    netns_until 60 test -s "$out.status"
    output=$(<"$out.text")
    pattern=$(sed 's/[][*?\\(]/\\&/g; s/\.\.\./*/g' <<<"$3")
    # shellcheck disable=SC2053 # it is a pattern
    if [[ $(<"$out.status") != 0 || $output != $pattern ]]; then
        printf 'not ok %s - %s\n' "$number" "$1\$ $2"
        printf 'status %s; expected:\n%s\ngot:\n%s\n' "$(<"$out.status")" "$3" "$output" >&2
        exit 1
    fi
    [[ $2 != 'ringctl invite' ]] || token=${output##* }
    echo "ok $number - $1\$ $2"
}

install_privately
for host in a b c; do
    netns_add "$host"
    log_in "$host"
    echo 'set -o pipefail' >&"${keyboard[$host]}"
done
# shellcheck disable=SC2016 # these are Markdown's backquotes
{
    sed -n '/^```c$/,/^```$/{/^```/!p}' "$page" >a/home/sum.c
    mapfile -t lines < <(sed -n '/^```console$/,/^```$/{/^```/!p}' "$page")
}

echo "1..$(grep -c '^[abc]\$ ' "$page")"
for ((i = 0; i < ${#lines[@]};)); do
    line=${lines[i++]} expected=''
    while ((i < ${#lines[@]})) && [[ ${lines[i]} != [abc]'$ '* ]]; do
        expected+=${lines[i++]}$'\n'
    done
    try "${line:0:1}" "${line:3}" "$expected"
done
((number > 0))
