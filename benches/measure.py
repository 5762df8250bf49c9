"""One run of one load against one server."""

import json
import statistics
from dataclasses import dataclass, field

import drivers
import traffic
from arrivals import arrivals
from cluster import Cluster
from collector import Collector
from commands import Commands
from drivers import Tally
from rows import Figure, Load
from servers import Server
from window import Window

Figures = dict[Figure, float]


@dataclass
class Run:
    figures: Figures = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)
    tally: Tally | None = None
    topic_growth: int = 0


def medians(runs: list[Run]) -> Figures:
    names = dict.fromkeys(name for run in runs for name in run.figures)
    return {name: statistics.median(run.figures[name] for run in runs if name in run.figures) for name in names}


@dataclass(frozen=True)
class Meter:
    cluster: Cluster
    seed: int
    seconds: float

    def requests(self, server: Server, load: Load) -> list[traffic.Request]:
        return traffic.requests(server.dialect, server.topic, load, self.seed)

    def try_one(self, server: Server, load: Load) -> tuple[int, bytes]:
        return server.ask(self.requests(server, load)[0])

    def wrong_answer(self, server: Server, load: Load) -> str | None:
        """Tries one request, since the drivers read no bodies and tell few statuses apart."""
        status, body = self.try_one(server, load)
        expected = {None: 200, "token": 401, "event": 400}[load.flaw]
        if status == expected and (not load.validate or json.loads(body).get("valid")):
            return None
        return f"answered {status}: {body[:200].decode(errors='replace')}"

    def run(self, server: Server, load: Load, arrival_rate: float = 0, watch_threads: bool = False) -> Run:
        if load.driver == "start":
            return Run({"ready": server.start() * 1000})
        if load.driver == "send" or load.reads:
            commands = Commands(self.cluster, server, self.seed, self.seconds)
            return Run(*(commands.read(load) if load.reads else commands.send(load)))
        try:
            return self.under_load(server, load, arrival_rate, watch_threads)
        except OSError as error:
            return Run(faults=[f"the run broke off: {error}"])

    def under_load(self, server: Server, load: Load, arrival_rate: float, watch_threads: bool) -> Run:
        server.forget_peak()
        resting_mib, resting_files, exports = server.peak_mib(), server.open_files(), Collector.exports
        # For a batch, one event stands in: a server may take a second over a hundred.
        if wrong := self.wrong_answer(server, Load() if load.mode == "batch" else load):
            return Run(faults=[wrong])
        seconds = 5 * self.seconds if load.driver == "idle" else self.seconds
        requests = self.requests(server, load)
        window = Window(server, self.cluster, seconds, 2 * load.connections if load.writes else 0, watch_threads)
        if load.driver == "idle":
            tally = drivers.idle(window)
        elif load.driver == "arrivals":
            tally = arrivals(requests, load.connections, window, arrival_rate)
        else:
            tally = (drivers.h2load if load.driver == "http2" else drivers.wrk)(requests, load.connections, window)
        ended = window.read()
        growth = window.settle(resting_files).records - window.started.records

        if load.writes:
            first, last = window.first, window.last
            events = last.records - first.records
        else:  # Only the client counted these, so they are set against its whole run.
            first, last, events = window.started, ended, tally.accepted + tally.refused
        elapsed, cpu = last.at - first.at, last.cpu - first.cpu
        run = Run({"memory": server.peak_mib(), "cores": cpu / elapsed}, faults(load, tally, growth), tally, growth)
        run.figures["growth"] = run.figures["memory"] - resting_mib
        run.figures["stolen"] = (last.stolen - first.stolen) / elapsed
        if events:
            run.figures |= {"rate": events / elapsed, "cpu": cpu / events * 1e6}
        elif load.driver != "idle":
            run.faults.append("no event got through")
        if tally.p99_ms:
            run.figures |= {"p50": tally.p50_ms, "p99": tally.p99_ms}
        if watch_threads:
            busiest = max(spent - first.threads.get(thread, 0) for thread, spent in last.threads.items())
            run.figures["thread"] = busiest / elapsed
        if "OTEL_EXPORTER_OTLP_ENDPOINT" in dict(load.env) and Collector.exports == exports:
            run.faults.append("no trace was exported")
        return run


def faults(load: Load, tally: Tally, growth: int) -> list[str]:
    found = []
    if wrong := tally.accepted if load.flaw else tally.refused:
        found.append(f"{wrong} requests were {'accepted' if load.flaw else 'refused'}")
    if tally.broken:
        found.append(f"{tally.broken} requests got no answer")
    acknowledged = tally.accepted * load.events if load.writes else 0
    unanswered = (tally.abandoned + tally.broken) * load.events if load.writes else 0
    if not acknowledged <= growth <= acknowledged + unanswered:
        found.append(f"{acknowledged} events were acknowledged, but the topic grew by {growth}")
    return found
