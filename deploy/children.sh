# shellcheck shell=bash
# Sourced by deploy/dev and tests/run: starts processes, and leaves none of them behind.

servers="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/servers"
children=()
scratch=
# A child that is killed without being asked to stop.
disposable=

# start NAME COMMAND...: in the background, logging to $scratch/NAME.log.
start() {
    local log=$scratch/$1.log
    shift
    # A process group of its own, so that Ctrl-C reaches it only through stop_children.
    set -m
    "$@" >"$log" 2>&1 </dev/null &
    set +m
    children=($! "${children[@]}")
}

# await NAME PATTERN: until the log of the last one started says so.
await() {
    local deadline=$((SECONDS + 120))
    until grep -qs "$2" "$scratch/$1.log"; do
        if ! kill -0 "${children[0]}" 2>/dev/null || [ $SECONDS -gt $deadline ]; then
            echo "$1 did not start:" >&2
            tail -n 20 "$scratch/$1.log" >&2
            exit 1
        fi
        sleep 0.1
    done
}

# finish PID: waits for one that ends by itself, and returns its status.
finish() {
    local status=0 child others=()
    wait "$1" || status=$?
    for child in "${children[@]}"; do [ "$child" = "$1" ] || others+=("$child"); done
    children=("${others[@]}")
    return $status
}

# start_postgres [SETTING=VALUE...]: sets DATABASE_URL.
# shellcheck disable=SC2120 # The settings are optional.
start_postgres() {
    local port
    port=$("$servers" port $((20000 + RANDOM % 900)))
    start postgres "$servers" postgres "$scratch/postgres" "$port" "$@"
    await postgres 'ready to accept connections'
    export DATABASE_URL=postgres://postgres@127.0.0.1:$port/postgres
}

# start_rabbitmq ['setting = value'...]: sets AMQP_URL.
# shellcheck disable=SC2120 # The settings are optional.
start_rabbitmq() {
    local port dist epmd
    port=$("$servers" port $((21000 + RANDOM % 900)))
    dist=$("$servers" port $((port + 1)))
    epmd=$("$servers" port $((dist + 1)))
    start epmd "$servers" epmd "$epmd"
    start rabbitmq "$servers" rabbitmq "$scratch/rabbitmq" "$port" "$dist" "$epmd" "$@"
    await rabbitmq 'completed with'
    export AMQP_URL=amqp://guest:guest@127.0.0.1:$port
}

stop_children() {
    local status=$? child signal deadline
    trap '' INT TERM HUP
    for child in "${children[@]}"; do
        if [ "$child" = "$disposable" ]; then signal=KILL; else signal=TERM; fi
        kill "-$signal" "$child" 2>/dev/null || true
        deadline=$((SECONDS + 15))
        while kill -0 "$child" 2>/dev/null && [ $SECONDS -lt $deadline ]; do sleep 0.1; done
        kill -KILL -- "-$child" 2>/dev/null || true
        wait "$child" 2>/dev/null || true
    done
    if [ -n "$scratch" ] && { [ "$status" = 0 ] || [ "$status" = 130 ]; }; then
        rm -rf "$scratch"
    elif [ -n "$scratch" ]; then
        echo "The logs are in $scratch" >&2
    fi
}

trap stop_children EXIT
trap 'exit 130' INT TERM HUP
