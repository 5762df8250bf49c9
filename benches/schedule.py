"""The order of runs on one cluster: warming, then rounds in which the servers take turns."""

import itertools
import sys
import time
from dataclasses import dataclass, replace

from measure import Meter, Run
from report import LABELS, number
from results import BASELINE, OURS, Result
from rows import Load, Row
from servers import Server

BEGAN = time.monotonic()
LEAD_IN_SECONDS = 2


def say(message: str) -> None:
    print(f"[{time.monotonic() - BEGAN:4.0f} s] {message}", file=sys.stderr, flush=True)


def told(name: str, run: Run) -> Run:
    figures = [f"{LABELS[figure]} {number(run.figures[figure])}" for figure in LABELS if figure in run.figures]
    say(f"{name}: {', '.join(figures + run.faults)}")
    return run


@dataclass(frozen=True)
class Schedule:
    meter: Meter
    ours: Server
    peers: list[Server]
    rounds: int
    warmup: float

    def await_writes(self, server: Server) -> None:
        """A peer that has outlived a cluster takes a moment to find the new one."""
        deadline = time.monotonic() + 30
        while (wrong := self.meter.wrong_answer(server, Load())) and time.monotonic() < deadline:
            time.sleep(0.2)
        if wrong:
            say(f"{server.name} {wrong}")

    def warm(self, server: Server, rows: list[Row], seconds: float) -> None:
        """First small events, whose many calls get the common path compiled; then the rows' own loads in turn."""
        loads = [row.load for row in rows if row.load.driver in ("http1", "http2") and server.dialect.serves(row.load)]
        if not loads or not seconds:
            return
        say(f"warming {server.name} for {seconds:g} s")
        deadline = time.monotonic() + seconds
        for load in filter(server.dialect.serves, (Load(connections=16), Load(connections=256))):
            run = replace(self.meter, seconds=seconds / 5).run(server, load)
            told(f"warming {server.name}, {load.connections} connections", run)
        brief = replace(self.meter, seconds=min(0.5, seconds / 4))
        for load in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.cycle(loads)):
            brief.run(server, load)
        server.warm = True

    def lead_in(self, peer: Server, load: Load, arrival_rate: float) -> None:
        """A compiler that was warmed on other loads may still have this one's to do: run it while it gets faster."""
        brief, best = replace(self.meter, seconds=LEAD_IN_SECONDS), 0.0
        for _ in range(int(self.warmup / LEAD_IN_SECONDS)):
            rate = brief.run(peer, load, arrival_rate).figures.get("rate", 0)
            if rate <= 1.05 * best:
                break
            best = rate

    def stop_if_wedged(self, peer: Server) -> None:
        """One that has run out of memory may spin for ever, on the cores that the others are measured on."""
        if peer.is_running and not self.meter.try_one(peer, Load())[0]:
            say(f"{peer.name} no longer answers, and is stopped until the next row")
            peer.stop()

    def revive(self, row: Row) -> None:
        """Otherwise a peer that died on one row would leave all later rows to a weaker one."""
        for peer in self.peers:
            if peer.command and not peer.is_running:
                peer.start()
                self.warm(peer, [row], self.warmup)

    def against_peers(self, row: Row, earlier: dict[str, Result]) -> Result:
        servers = [self.ours, *(peer for peer in self.peers if peer.dialect.serves(row.load))]
        if row.load.driver == "start":
            servers = [server for server in servers if server.command]
        else:
            self.revive(row)
        rate = 0.0
        if row.paced_by:
            pace = earlier[row.paced_by]
            best = pace.best_rival("rate")
            rate = (best[0] if best else pace.figure(OURS, "rate") or 0) / 2
        for peer in servers[1:] if row.load.driver != "start" else []:
            self.lead_in(peer, row.load, rate)
            self.stop_if_wedged(peer)
        result = Result(row, {server.name: [] for server in servers})
        for _ in range(self.rounds):
            for server in servers:
                result.runs[server.name].append(
                    told(f"{row.name} {server.name}", self.meter.run(server, row.load, rate))
                )
                if server is not self.ours:
                    self.stop_if_wedged(server)
            servers = [s for s in reversed(servers) if s is self.ours or not result.is_outclassed(s.name)]
        return result

    def alone(self, row: Row) -> Result:
        """Each run has a new process, so that it has its own settings and inherits no memory."""
        loads = [(OURS, row.load), *([(BASELINE, row.baseline)] if row.baseline else [])]
        result = Result(row, {name: [] for name, _ in loads})
        self.ours.stop()
        # Idling has one long run instead.
        for _ in range(1 if row.load.driver == "idle" else self.rounds):
            for name, load in loads:
                result.runs[name].append(told(f"{row.name} {name}", self.run_afresh(load)))
            loads.reverse()
        return result

    def run_afresh(self, load: Load) -> Run:
        topic = f"{self.ours.topic}-{'read' if load.reads else load.partitions}"
        self.meter.cluster.create(topic, load.partitions)
        server = replace(self.ours, topic=topic, tls=load.tls, env={**self.ours.env, **dict(load.env)})
        try:
            server.start()
            return self.meter.run(server, load, watch_threads=True)
        finally:
            server.stop()
