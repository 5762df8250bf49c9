"""Closed-loop load: wrk for HTTP/1.1 and h2load for HTTP/2."""

import signal
import subprocess
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from traffic import Request
from window import Window

STREAMS = 16  # On each HTTP/2 connection.


@dataclass(frozen=True)
class Tally:
    """A whole run as the client saw it, in requests."""

    accepted: int
    refused: int
    broken: int
    abandoned: int  # At most this many were in flight when the client left.
    p50_ms: float
    p99_ms: float


def percentiles(latencies: list[float]) -> tuple[float, float]:
    ordered = sorted(latencies) or [0]
    return ordered[len(ordered) // 2], ordered[len(ordered) * 99 // 100]


def wrk(requests: list[Request], connections: int, window: Window) -> Tally:
    with tempfile.NamedTemporaryFile() as cycle:
        cycle.writelines(b"%d\n%s" % (len(wire), wire) for wire in map(Request.http1, requests))
        cycle.flush()
        script = Path(__file__).with_name("cycle.lua")
        options = ["-t1", f"-c{connections}", f"-d{round(window.seconds) + 30}", "--timeout=15", f"-s{script}"]
        with subprocess.Popen(["wrk", *options, window.server.url, "--", cycle.name], stdout=subprocess.PIPE) as child:
            assert child.stdout
            try:
                if not child.stdout.readline():
                    raise ConnectionError("wrk could not connect")
                window.hold(longest_ramp=8)
            finally:
                child.send_signal(signal.SIGINT)
            accepted, refused, broken, p50, p99 = map(int, child.stdout.readlines()[-1].split())
    return Tally(accepted, refused, broken, connections, p50 / 1000, p99 / 1000)


def h2load(requests: list[Request], connections: int, window: Window) -> Tally:
    """h2load can only repeat one request, so each connection is a process with an event of its own."""
    ramp = 0.5
    with tempfile.TemporaryDirectory() as directory:
        logs = [Path(directory, f"{n}.log") for n in range(connections)]
        with ExitStack() as children:
            for request, log in zip(requests, logs, strict=False):
                body = log.with_suffix(".body")
                body.write_bytes(request.body)
                duration = round((ramp + window.seconds + 0.3) * 1000)
                command = ["h2load", f"-m{STREAMS}", f"-D{duration}ms", f"-d{body}", f"--log-file={log}"]
                command += [f"-H{name}: {value}" for name, value in request.headers.items()]
                children.enter_context(
                    subprocess.Popen([*command, window.server.url + request.path], stdout=subprocess.DEVNULL)
                )
            window.hold(longest_ramp=ramp)
        answers = [line.split()[1:] for log in logs for line in log.read_text().splitlines()]
    accepted = sum(status == "200" for status, _ in answers)
    broken = sum(int(status) <= 0 for status, _ in answers)
    latencies = [int(micros) / 1000 for _, micros in answers]
    return Tally(accepted, len(answers) - accepted - broken, broken, connections * STREAMS, *percentiles(latencies))


def idle(window: Window) -> Tally:
    time.sleep(1)
    window.hold(longest_ramp=0)
    return Tally(0, 0, 0, 0, 0, 0)
