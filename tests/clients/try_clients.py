"""Starts Kafka and wolfram, and runs each check against them. Exits 1 if any fails. Run it with scripts/test-clients."""

import argparse
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import cluster
from options import ROOT
from rows import NEAR
from servers import Server
from traffic import DIALECTS, SECRET, token

import libraries
from libraries import HERE, HOME

TOKEN = token(0, SECRET, "HS256")
# Generated times fall in any century, and the events should get past them to the other checks.
ANY_TIME = {"INGEST_REQUIRE_TIME": "false", "INGEST_MAX_FUTURE_SKEW": "off", "INGEST_MAX_PAST_SKEW": "off"}


def schemathesis(server: Server, _kafka: cluster.Cluster) -> bool:
    command = ["schemathesis", "run", f"{server.url}/openapi.json", "-H", f"Authorization: Bearer {TOKEN}"]
    # A schema cannot say which headers each content mode needs, and a bad event is a 200 or 207 in two operations.
    command += ["--checks", "all", "--exclude-checks", "positive_data_acceptance,negative_data_rejection"]
    command += ["--max-examples", "200", "--seed", "1", "--suppress-health-check", "too_slow"]
    return subprocess.call(command, cwd=HOME) == 0


def generated(server: Server, kafka: cluster.Cluster) -> bool:
    generate = ["openapi-python-client", "generate", "--url", f"{server.url}/openapi.json", "--fail-on-warning"]
    subprocess.check_call([*generate, "--meta", "none", "--output-path", "wolfram_client", "--overwrite"], cwd=HOME)
    before = kafka.records(server.topic)
    passed = subprocess.call([sys.executable, HERE / "use_generated.py", server.url, TOKEN]) == 0
    return passed and kafka.records(server.topic) - before == 3


CHECKS = {"schemathesis": schemathesis, "generated": generated, "libraries": libraries.check}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="a wolfram that is built; by default, builds a debug one")
    parser.add_argument("--port", type=int, default=21600, help="the first of ten loopback ports")
    parser.add_argument("checks", nargs="*", default=list(CHECKS), help=f"some of {', '.join(CHECKS)}")
    options = parser.parse_args()
    if not set(options.checks) <= set(CHECKS):
        parser.error(f"the checks are {', '.join(CHECKS)}")
    if not options.binary:
        subprocess.check_call(["cargo", "build", "--locked"], cwd=ROOT)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))

    server = Server(
        "wolfram", DIALECTS["wolfram"], ("127.0.0.1", options.port), "events", "/health/ready", HOME / "log"
    )
    server.command = [str((options.binary or ROOT / "target/debug/wolfram").resolve())]
    server.env = {"KAFKA_BOOTSTRAP_SERVERS": f"127.0.0.1:{options.port + 1}", **ANY_TIME}
    with cluster.running(NEAR, HOME / "kafka", options.port + 1) as kafka, ExitStack() as stack:
        kafka.create(server.topic, partitions=3)
        stack.callback(server.stop)
        server.start()
        passed = {name: CHECKS[name](server, kafka) for name in options.checks}
    for name, is_passed in passed.items():
        print(f"{name}: {'passed' if is_passed else 'FAILED'}")
    return 0 if all(passed.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
