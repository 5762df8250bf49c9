#!/usr/bin/env python3
"""The benchmark. Exits 1 if wolfram answered wrongly or its topic did not grow by what it acknowledged."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import chart
import cluster
import collector
import provider
import report
from measure import Meter
from options import ROOT, parse
from results import OURS, Result
from rows import SETUPS, Load, Row
from schedule import Schedule, say
from servers import Server
from traffic import DIALECTS

PORT = 24080


def build() -> Path:
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release" / "wolfram"


def measure_on(schedule: Schedule, rows: list[Row], results: dict[str, Result]) -> None:
    """Measures the rows that share a cluster."""
    everyone = [schedule.ours, *schedule.peers]
    for server in everyone:
        schedule.meter.cluster.create(server.topic, Load().partitions)
    # Restarts come before the warming that they would undo.
    for row in rows:
        if row.load.driver == "start":
            results[row.name] = schedule.against_peers(row, results)
    compared = [row for row in rows if row.has_peers and row.name not in results]
    for server in everyone if compared else [schedule.ours]:
        if server.command and not server.is_running:
            server.start()
        schedule.await_writes(server)
    # wolfram needs no warming, but the brokers do.
    schedule.warm(schedule.ours, rows, schedule.warmup / 2 * len(schedule.meter.cluster.brokers))
    for peer in schedule.peers:
        schedule.warm(peer, compared, schedule.warmup / 4 if peer.warm else schedule.warmup)
    for row in compared:
        results[row.name] = schedule.against_peers(row, results)
    results |= {row.name: schedule.alone(row) for row in rows if not row.has_peers}
    for peer in schedule.peers:
        if peer.dialect.wears_out:
            peer.stop()


def publish(results: list[Result], notes: list[str], out: Path) -> None:
    table = report.markdown(results, notes)
    raw = [{**asdict(result), "verdict": result.verdict} for result in results]
    (out / "results.md").write_text(table)
    (out / "results.svg").write_text(chart.svg(results))
    (out / "results.json").write_text(json.dumps({"notes": notes, "rows": raw}, indent=1))
    print(table)
    say(f"wrote results.md, results.svg and results.json to {out}")


def main() -> int:
    options = parse()
    if missing := [tool for tool in ("wrk", "h2load", "openssl", "kcat", "java", "mvn") if not shutil.which(tool)]:
        raise SystemExit(f"the benchmark needs {', '.join(missing)}")
    binary = (options.binary or build()).resolve()
    options.out.mkdir(parents=True, exist_ok=True)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # Unwinds, so that brokers and servers are stopped.
    collector.start()
    provider.start()

    dialect, log = DIALECTS[OURS], options.out / f"{OURS}.log"
    ours = Server(OURS, dialect, ("127.0.0.1", PORT), "bench", dialect.ready_path, log, [str(binary)], options.env)
    results: dict[str, Result] = {}
    notes = [
        f"{os.cpu_count()} cores shared by server, client and brokers. Seed {options.seed}, sizes x{options.size_factor:g}.",
        f"Medians of up to {options.rounds} rounds of {options.seconds:g} s; peers warmed for {options.warmup:g} s.",
        *(f"wolfram ran with {name}={value}." for name, value in options.env.items()),
    ]
    with ExitStack() as stack:
        stack.callback(lambda: publish(list(results.values()), notes, options.out) if results else None)
        for server in ours, *options.peers:
            server.log.unlink(missing_ok=True)
            stack.callback(server.stop)
        for setup in SETUPS:
            if rows := [row for row in options.rows if row.setup == setup]:
                say(f"starting Kafka: {setup}")
                with cluster.running(setup, ROOT / "target" / "bench-kafka") as kafka:
                    meter = Meter(kafka, options.seed, options.seconds)
                    measure_on(Schedule(meter, ours, options.peers, options.rounds, options.warmup), rows, results)
                    if setup.round_trip_ms:
                        added = kafka.added_round_trip_ms()
                        notes.append(f"With {setup.brokers} broker(s), the relay added {added:.2f} ms to a round trip.")
    return int(any(result.is_faulty for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
