# shellcheck shell=bash disable=SC2034
# What the checks share. They run from the repository's root.
set -euo pipefail

port=${WOLFRAM_TEST_PORT:-22092}
work=$(mktemp -d)
undo=("rm -rf '$work'")
clean_up() { for step in "${undo[@]}"; do eval "$step" >/dev/null 2>&1 || true; done; }
trap clean_up EXIT

# Runs a command at exit, before those that were deferred earlier.
defer() { undo=("$(printf '%q ' "$@")" "${undo[@]}"); }

# background NAME COMMAND...: runs until exit, with its output in $work/NAME.log.
background() {
  "${@:2}" >"$work/$1.log" 2>&1 &
  disown
  defer kill -9 $!
}

# expect WHAT EXPECTED ACTUAL
expect() {
  [ "$2" = "$3" ] || { echo "FAILED: $1: expected '$2', got '$3'" >&2 && exit 1; }
  echo "ok: $1"
}

# eventually WHAT COMMAND...
eventually() {
  local deadline=$((SECONDS + 120))
  until "${@:2}" >"$work/attempt.log" 2>&1; do
    [ $SECONDS -lt $deadline ] || { echo "FAILED: $1" >&2 && tail "$work"/*.log >&2 && exit 1; }
    sleep 0.5
  done
  echo "ok: $1"
}

# Starts one broker, and sets $kafka to its address.
start_kafka() {
  defer scripts/kafka down "$work/kafka"
  kafka=$(scripts/kafka up "$work/kafka" "$port")
  cat >"$work/kafka-topics.sh" <<SCRIPT
#!/bin/sh
exec java -XX:TieredStopAtLevel=1 -cp '$(scripts/kafka classpath)' org.apache.kafka.tools.TopicCommand "\$@"
SCRIPT
  chmod +x "$work/kafka-topics.sh"
  export KAFKA_TOPICS_COMMAND=$work/kafka-topics.sh
}
