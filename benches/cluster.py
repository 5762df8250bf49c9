"""Real Kafka, near or far. Broker 1 is always at BOOTSTRAP, so a warm peer outlives a change of cluster."""

import os
import socket
import statistics
import struct
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rows import Setup

PORT = 24092
BOOTSTRAP = f"127.0.0.1:{PORT}"
BENCHES = Path(__file__).resolve().parent
KAFKA = BENCHES.parent / "scripts" / "kafka"
# The delay is also the period of a task in each broker, which at 0 runs every millisecond.
SHORT_RETENTION = """
log.segment.bytes=33554432
log.retention.bytes=1
log.retention.check.interval.ms=2000
log.initial.task.delay.ms=0
log.segment.delete.delay.ms=1000
"""
LIST_OFFSETS, API_VERSIONS, CREATE_TOPICS = (2, 1), (18, 0), (19, 2)  # Key and version.


def text(value: str) -> bytes:
    return struct.pack(">h", len(value.encode())) + value.encode()


def connect(port: int) -> socket.socket:
    """Waits for the port, since a cluster is up before its last broker listens."""
    for _ in range(600):
        with suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", port), timeout=60)
        time.sleep(0.1)
    raise SystemExit(f"no broker listens on port {port}")


class Broker:
    """Just enough of Kafka's protocol: its own tools take seconds to start, and the cores under test."""

    def __init__(self, port: int) -> None:
        self.socket = connect(port)
        self.answers = self.socket.makefile("rb")

    def call(self, api: tuple[int, int], body: bytes = b"") -> bytes:
        request = struct.pack(">hhi", *api, 0) + text("bench") + body
        self.socket.sendall(struct.pack(">i", len(request)) + request)
        return self.answers.read(int.from_bytes(self.answers.read(4), "big"))[4:]

    def end_offsets(self, topic: str, partitions: int) -> dict[int, int]:
        """Of the partitions that this broker leads."""
        latest = b"".join(struct.pack(">iq", partition, -1) for partition in range(partitions))
        answer = self.call(LIST_OFFSETS, struct.pack(">ii", -1, 1) + text(topic) + partitions.to_bytes(4) + latest)
        entries = struct.iter_unpack(">ihqq", answer[8 + len(text(topic)) :])
        return {partition: offset for partition, error, _, offset in entries if not error}

    def round_trip_ms(self) -> float:
        def once() -> float:
            began = time.perf_counter()
            self.call(API_VERSIONS)
            return (time.perf_counter() - began) * 1000

        return statistics.median(once() for _ in range(200))


class Cluster:
    def __init__(self, ports: list[int]) -> None:
        self.brokers = [Broker(port) for port in ports]
        self.partitions: dict[str, int] = {}

    def create(self, topic: str, partitions: int) -> None:
        if topic in self.partitions:
            return
        self.partitions[topic] = partitions
        layout = struct.pack(">ihii", partitions, len(self.brokers), 0, 0)
        request = struct.pack(">i", 1) + text(topic) + layout + struct.pack(">i?", 30_000, False)
        deadline = time.monotonic() + 60
        # A new cluster refuses until all its brokers have joined.
        while len(self.end_offsets(topic)) < partitions:
            answer = self.brokers[0].call(CREATE_TOPICS, request)
            if time.monotonic() > deadline:
                raise SystemExit(f"cannot create the topic {topic}: {answer!r}")
            time.sleep(0.1)

    def end_offsets(self, topic: str) -> dict[int, int]:
        leaders = (broker.end_offsets(topic, self.partitions[topic]) for broker in self.brokers)
        return {partition: offset for led in leaders for partition, offset in led.items()}

    def records(self, topic: str) -> int:
        for _ in range(100):
            offsets = self.end_offsets(topic)
            if len(offsets) == self.partitions[topic]:
                return sum(offsets.values())
            time.sleep(0.1)
        raise SystemExit(f"a partition of {topic} has no leader")

    def added_round_trip_ms(self) -> float:
        """What the servers' way to broker 1 really adds to the direct one."""
        return Broker(PORT).round_trip_ms() - self.brokers[0].round_trip_ms()


@contextmanager
def running(setup: Setup, directory: Path, port: int = PORT) -> Iterator[Cluster]:
    # scripts/kafka advertises a relay three ports above each broker, and expects it to forward two above.
    first = port - 3 if setup.round_trip_ms else port
    ports = [first + 10 * n for n in range(setup.brokers)]
    with ExitStack() as stack:
        stack.callback(subprocess.check_call, [KAFKA, "down", directory])
        subprocess.run(
            [KAFKA, "up", directory, str(first), str(setup.brokers)],
            env={**os.environ, "KAFKA_SERVER_PROPERTIES": SHORT_RETENTION},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        # Only now is the last cluster's port surely free.
        if setup.round_trip_ms:
            routes = [f"{port + 3}:{port + 2}" for port in ports]
            relay = subprocess.Popen([sys.executable, BENCHES / "relay.py", str(setup.round_trip_ms), *routes])
            stack.enter_context(relay)
            stack.callback(relay.kill)
        yield Cluster(ports)
