# shellcheck shell=bash
# Completion for ringctl and ringd. Commands and options are read from --help each time, so this
# file knows none of them but those whose values are nodes or jobs.

# _ringctl_offer WORD: complete it from the lines of standard input.
_ringctl_offer() {
    local line
    while read -r line; do
        [[ $line != "$1"* ]] || COMPREPLY+=("$line")
    done
}

# The options that a help text has in its usage line, or at the start of a line.
_ringctl_options() {
    "$@" --help 2>/dev/null | sed -nE '/^Usage:/p; /^  -/{s/^  //; s/  .*//; p}' |
        grep -oE -- '(^|[[ ])--?[a-z][a-z-]*' | tr -d '[ ' | sort -u
}

_ringctl_nodes() {
    timeout 2 "$@" status 2>/dev/null | awk '$1 ~ /^[0-9]+$/ { print $2 }'
}

_ringctl_jobs() {
    timeout 2 "$@" jobs 2>/dev/null | awk '$1 ~ /^[0-9]+$/ { print $1 }'
}

# Where nothing is offered, bash completes the names of files.
_ringctl() {
    local word=$2 previous=$3 command='' i
    local -a ringctl=("${1/#\~/$HOME}")
    COMPREPLY=()
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --) return 0 ;;
        --socket)
            [[ ${COMP_WORDS[++i]} != = ]] || ((++i))
            ((i < COMP_CWORD)) || return 0
            ringctl+=(--socket "${COMP_WORDS[i]/#\~/$HOME}")
            ;;
        -*) ;;
        *) command=${command:-${COMP_WORDS[i]}} ;;
        esac
    done

    if [[ $word == -* ]]; then
        _ringctl_offer "$word" < <(_ringctl_options "${ringctl[@]}" ${command:+"$command"} && echo --help)
    elif [[ ! $command || $previous == help ]]; then
        _ringctl_offer "$word" < <("${ringctl[@]}" --help | awk '/^  [a-z]/ { print $1 }')
    elif [[ $command == kv && $previous == kv ]]; then
        _ringctl_offer "$word" < <("${ringctl[@]}" help kv | awk '/^  [a-z]+ \[?[A-Z]/ { print $1 }')
    elif [[ $previous == --to || $previous == --nodes || $command == @(evict|drain|resume) ]]; then
        _ringctl_offer "$word" < <(_ringctl_nodes "${ringctl[@]}" |
            awk -v before="${word%"${word##*,}"}" '{ print before $0 }')
    elif [[ $previous == "$command" && $("${ringctl[@]}" help "$command" 2>&1) == *"$command "?(\[)JOB* ]]; then
        _ringctl_offer "$word" < <(_ringctl_jobs "${ringctl[@]}")
    fi
}

_ringd() {
    COMPREPLY=()
    [[ $2 != -* ]] || _ringctl_offer "$2" < <(_ringctl_options "${1/#\~/$HOME}")
}

complete -o default -F _ringctl ringctl
complete -o default -F _ringd ringd
