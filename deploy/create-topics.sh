#!/usr/bin/env bash
# Creates the event topic and the dead-letter topic, unless they exist.
#
#   create-topics.sh BOOTSTRAP_SERVERS REPLICAS [KAFKA_TOPICS_OPTION...]
#
# $KAFKA_TOPICS_COMMAND is Kafka's kafka-topics.sh, if that is not on the PATH.
set -euo pipefail

servers=${1:?the first argument is the bootstrap servers}
replicas=${2:?the second argument is the replication factor: 3 in production}
options=("${@:3}")

create() {
  "${KAFKA_TOPICS_COMMAND:-kafka-topics.sh}" --bootstrap-server "$servers" "${options[@]}" --create --if-not-exists \
    --replication-factor "$replicas" --config min.insync.replicas=$((replicas / 2 + 1)) --topic "$@"
}

create "${KAFKA_TOPIC:-events.cloudevents.v1}" --partitions 12

# A letter's key is the failed record's place, so compaction keeps one letter for each record. A letter holds the
# whole record as JSON and base64, so it needs more room than the record did.
create "${KAFKA_DLQ_TOPIC:-events.cloudevents.v1.dlq}" --partitions 3 \
  --config cleanup.policy=compact --config max.message.bytes=$((4 * 1024 * 1024))
