"""The steady part of a run, between two readings of the clock, the server's CPU and its topic."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from cluster import Cluster
from servers import Server


@dataclass(frozen=True)
class Reading:
    records: int
    at: float
    cpu: float
    stolen: float
    threads: dict[str, float]


def stolen_seconds() -> float:
    """For how long, on average, each core was ready to run while a virtual machine's host ran something else."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return ticks / os.sysconf("SC_CLK_TCK") / (os.cpu_count() or 1)


class Window:
    first: Reading
    last: Reading

    def __init__(
        self, server: Server, cluster: Cluster, seconds: float, ramp_records: int, watch_threads: bool
    ) -> None:
        self.server, self.cluster, self.seconds = server, cluster, seconds
        self.ramp_records, self.watch_threads = ramp_records, watch_threads
        self.started = self.read()

    def read(self) -> Reading:
        threads = self.server.thread_seconds() if self.watch_threads else {}
        records = self.cluster.records(self.server.topic)
        return Reading(records, time.monotonic(), self.server.cpu_seconds(), stolen_seconds(), threads)

    def open(self) -> None:
        self.first = self.read()

    def close(self) -> None:
        self.last = self.read()

    def hold(self, longest_ramp: float) -> None:
        """Opens once the server is writing and opens no more sockets: some build a producer for each connection."""
        deadline, files = time.monotonic() + longest_ramp, self.server.open_files()
        while time.monotonic() < deadline:
            time.sleep(0.1)
            before, files = files, self.server.open_files()
            if files <= before and self.cluster.records(self.server.topic) >= self.started.records + self.ramp_records:
                break
        self.open()
        time.sleep(self.seconds)
        self.close()

    def settle(self, resting_files: int) -> Reading:
        """Waits for the writes and the closing that a run leaves behind, which would be charged to the next."""
        before, files = self.read(), self.server.open_files()
        while True:
            time.sleep(0.05)
            now, files_before, files = self.read(), files, self.server.open_files()
            busy, waited = now.cpu - before.cpu > 0.01, now.at - self.last.at
            # A compiler may stay busy for long, so only open connections extend the wait for CPU.
            patience = 20 if files > resting_files + 16 else 1
            unsettled = now.records != before.records or files < files_before or (busy and waited < patience)
            if not unsettled or waited > 20:
                return now
            before = now
