"""What is measured, and the target of each row. To add a row, add a line to ROWS."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

KIB = 1024
PROVIDER_PORT = 24317
COLLECTOR_PORT = 24318

Mode = Literal["binary", "structured", "base64", "batch"]
# Events a second, latency in ms, CPU in µs per event, peak memory and its growth over the run in MiB, the share of
# a core taken by the process and by its busiest thread, ms from exec to ready, and the share of the cores that a
# virtual machine's host took away.
Figure = Literal["rate", "p50", "p99", "cpu", "memory", "growth", "cores", "thread", "ready", "stolen"]
Targets = dict[Figure, float]


@dataclass(frozen=True)
class Setup:
    brokers: int
    round_trip_ms: float


NEAR, FAR, FAR_REPLICATED = SETUPS = Setup(1, 0), Setup(1, 2), Setup(3, 2)


@dataclass(frozen=True)
class Load:
    driver: Literal["http1", "http2", "arrivals", "idle", "start", "send", "tail", "kcat"] = "http1"
    connections: int = 256
    mode: Mode = "binary"
    size: int = 256  # Of the data as sent, so in base64 mode once encoded.
    events: int = 1  # In each request.
    extensions: int = 0  # Of 128 bytes each.
    keys: int = 1000
    tokens: int = 1
    algorithm: Literal["HS256", "RS256"] = "HS256"
    validate: bool = False
    gzip: bool = False
    flaw: Literal["token", "event"] | None = None
    # Only for rows without peers, which start a process of their own:
    partitions: int = 12
    tls: bool = False
    env: tuple[tuple[str, str], ...] = ()

    @property
    def writes(self) -> bool:
        return not self.validate and not self.flaw

    @property
    def reads(self) -> bool:
        return self.driver in ("tail", "kcat")


@dataclass(frozen=True)
class Row:
    name: str
    load: Load
    # wolfram's figure over the best peer's, or over its own under `baseline`: a floor for the rate, else a ceiling.
    ratios: Targets = field(default_factory=dict)
    limits: Targets = field(default_factory=dict)  # Ceilings on wolfram's own figures.
    setup: Setup = NEAR
    baseline: Load | None = None
    paced_by: str | None = None  # Arrivals come at half the best peer's rate on that row.

    @property
    def has_peers(self) -> bool:
        return bool(self.ratios) and self.baseline is None

    def scaled(self, factor: float) -> "Row":
        def scale(load: Load) -> Load:
            return replace(load, size=round(load.size * factor))

        return replace(self, load=scale(self.load), baseline=self.baseline and scale(self.baseline))


def batch(connections: int, events: int = 100) -> Load:
    return Load(mode="batch", connections=connections, events=events)


def large(mode: Mode, kib: int) -> Load:
    return Load(mode=mode, connections=16, size=kib * KIB)


def extended(count: int) -> Load:
    return Load(mode="structured", connections=16, extensions=count)


TWICE: Targets = {"rate": 2}
TWICE_AT_HALF_THE_CPU: Targets = {"rate": 2, "cpu": 0.5}
NO_CLIFF: Targets = {"rate": 0.5, "cpu": 2}
NO_SPIN: Targets = {"thread": 0.9}
TENFOLD: Targets = {"cpu": 10, "growth": 10}
SINGLE_MODES: tuple[Mode, ...] = ("binary", "structured", "base64")
ONE_TRACE_IN_TEN = (
    ("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{COLLECTOR_PORT}"),
    ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf"),
    ("OTEL_TRACES_SAMPLER", "traceidratio"),
    ("OTEL_TRACES_SAMPLER_ARG", "0.1"),
)
PROVIDER = (("AUTH_JWKS_URL", f"http://127.0.0.1:{PROVIDER_PORT}/keys"), ("AUTH_AUDIENCE", "bench"))
SCHEMA_FILE = Path(__file__).resolve().with_name("readings.schema.json")
SCHEMA = (("INGEST_SCHEMAS", f"[{{ type = 'com.example.telemetry', file = '{SCHEMA_FILE}' }}]"),)
# Every event is tried against all of these, and passes. The topic is the one that a row of 12 partitions reads.
RULES = (
    ("AUTH_GRANTS", "[{ sources = ['/devices/{sub}'] }, { sources = ['/gateway/*'], types = ['com.example.*'] }]"),
    ("AUTH_QUOTAS", "[{ events-per-second = 1000000, bytes-per-second = '1 GiB' }]"),
    (
        "KAFKA_ROUTES",
        "[{ types = ['*.order.*'], topic = 'bench-12' }, { types = ['*.telemetry'], topic = 'bench-12' }]",
    ),
    ("INGEST_PARTITION_KEY", "extension"),
    ("HTTP_CORS_ORIGINS", "https://app.example.com"),
    ("HTTP_WEBHOOK_ORIGINS", "events.example.com"),
)
RS256 = Load(algorithm="RS256", tokens=100, env=PROVIDER)
EVERYTHING = replace(RS256, tls=True, gzip=True, env=PROVIDER + SCHEMA + RULES)

ROWS = [
    Row("start", Load(driver="start"), {"ready": 0.2}),
    Row("binary-c16", Load(connections=16), TWICE_AT_HALF_THE_CPU),
    Row("binary-c256", Load(), {**TWICE_AT_HALF_THE_CPU, "memory": 0.1}),
    Row("structured-c16", Load(mode="structured", connections=16), TWICE_AT_HALF_THE_CPU),
    Row("structured-c256", Load(mode="structured"), {**TWICE_AT_HALF_THE_CPU, "memory": 0.1}),
    Row("binary-c1", Load(connections=1), {"rate": 1.5}),
    Row("batch-c1", batch(1), {"rate": 3}),
    Row("batch-c16", batch(16), {"rate": 6}),
    Row("fixed-rate", Load(driver="arrivals"), {"p50": 0.5, "p99": 0.5}, paced_by="binary-c256"),
    Row("validate", Load(validate=True), TWICE),
    Row("http2", Load(driver="http2", connections=16), TWICE),
    Row("tokens-1000", Load(tokens=1000), TWICE),
    Row("extensions-4k", Load(extensions=32), TWICE),
    *(Row(f"{mode}-{kib}k", large(mode, kib), TWICE) for kib in (16, 64, 900) for mode in SINGLE_MODES),
    *(
        Row(f"{place}-{name}", load, TWICE_AT_HALF_THE_CPU, setup=setup)
        for place, setup in (("far", FAR), ("far3", FAR_REPLICATED))
        for name, load in (
            ("c16", Load(connections=16)),
            ("c256", Load()),
            ("c1000", Load(connections=1000)),
            ("batch-c16", batch(16)),
        )
    ),
    Row("refused-token", Load(flaw="token"), {"cpu": 1}, baseline=Load()),
    Row("refused-event", Load(flaw="event"), {"cpu": 1}, baseline=Load()),
    Row("traced", Load(env=ONE_TRACE_IN_TEN), {"rate": 0.85}, baseline=Load()),
    Row("tls", Load(tls=True), {"rate": 0.7}, baseline=Load()),
    Row("gzip", Load(gzip=True), {"rate": 0.7}, baseline=Load()),
    Row("gzip-batch", replace(batch(16), gzip=True), {"rate": 0.7}, baseline=batch(16)),
    Row("rs256", RS256, {"rate": 0.7}, baseline=Load()),
    Row("schemas", Load(env=SCHEMA), {"rate": 0.7}, baseline=Load()),
    Row("everything", EVERYTHING, {"rate": 0.7}, baseline=Load()),
    Row("hot-key", Load(keys=1), NO_CLIFF, NO_SPIN, baseline=Load()),
    Row("partitions-1", Load(partitions=1), NO_CLIFF, NO_SPIN, baseline=Load()),
    Row("partitions-120", Load(partitions=120), NO_CLIFF, NO_SPIN, baseline=Load()),
    # CPU is counted per event, and here the events stay the same size.
    Row("tenfold-batch", batch(16, 250), {**TENFOLD, "cpu": 1}, baseline=batch(16, 25)),
    Row("tenfold-extensions", extended(320), TENFOLD, baseline=extended(32)),
    Row("tenfold-payload", large("structured", 640), TENFOLD, baseline=large("structured", 64)),
    Row("send", Load(driver="send"), {"rate": 0.5}, baseline=batch(16)),
    Row("tail", Load(driver="tail"), {"rate": 1}, baseline=Load(driver="kcat")),
    Row("idle", Load(driver="idle"), limits={"cores": 0.005}),
]
