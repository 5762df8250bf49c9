"""The command line."""

import argparse
import re
import shlex
from pathlib import Path
from urllib.parse import urlsplit

from results import BASELINE, OURS
from rows import ROWS, Row
from servers import Server
from traffic import DIALECTS

ROOT = Path(__file__).resolve().parent.parent
PEER_FIELDS = {"name", "url", "dialect", "pid", "command", "topic", "ready"}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Measures wolfram on real Kafka; see benches/README.md.")
    add = parser.add_argument
    add("--binary", type=Path, help="measure this binary rather than build one")
    add("--peer", action="append", default=[], metavar="name=N,url=U,pid=P", help="another server; may be repeated")
    add("--env", action="append", default=[], metavar="NAME=VALUE", help="a setting for wolfram; may be repeated")
    add("--rows", default=".*", metavar="REGEX", help="only the rows whose whole name matches")
    add("--rounds", type=int, default=3, help="runs of each server on each row (%(default)s)")
    add("--seconds", type=float, default=5, help="measured in each run (%(default)s)")
    add("--warmup", type=float, default=90, help="seconds for each peer; half that for each broker (%(default)s)")
    add("--seed", type=int, default=1, help="of payloads and keys (%(default)s)")
    add("--size-factor", type=float, default=1, help="multiplies every payload size (%(default)s)")
    add("--out", type=Path, default=ROOT / "target" / "bench", help="for results and logs (target/bench)")
    options = parser.parse_args()
    try:
        if min(options.rounds, options.seconds, options.size_factor) <= 0 or options.warmup < 0:
            raise ValueError("--rounds, --seconds and --size-factor must be positive, and --warmup not negative")
        options.env = pairs(options.env)
        options.rows = [row.scaled(options.size_factor) for row in chosen(options.rows)]
        options.peers = [peer(spec, options.out) for spec in options.peer]
        names = [OURS, BASELINE, *(each.name for each in options.peers)]
        if len(set(names)) < len(names):
            raise ValueError(f"each peer needs a name of its own, other than {OURS} and {BASELINE}")
    except (ValueError, re.error) as error:
        parser.error(str(error))
    return options


def pairs(items: list[str]) -> dict[str, str]:
    for item in items:
        if "=" not in item:
            raise ValueError(f"expected NAME=VALUE, not {item!r}")
    return dict(item.split("=", 1) for item in items)


def chosen(pattern: str) -> list[Row]:
    names = {name for row in ROWS if re.fullmatch(pattern, row.name) for name in (row.name, row.paced_by)}
    if not names:
        raise ValueError(f"no row matches {pattern!r}; the rows are {', '.join(row.name for row in ROWS)}")
    return [row for row in ROWS if row.name in names]


def peer(spec: str, out: Path) -> Server:
    fields = pairs(spec.split(","))
    if not {"name", "url"} <= fields.keys() <= PEER_FIELDS or ("pid" in fields) == ("command" in fields):
        raise ValueError(
            f"a peer has a name, a url, a pid or a command, and may have a dialect, topic or ready: {spec}"
        )
    name, url, dialect = fields["name"], urlsplit(fields["url"]), DIALECTS.get(fields.get("dialect", "wolfram"))
    if not dialect:
        raise ValueError(f"{name}'s dialect must be one of {', '.join(DIALECTS)}")
    if url.scheme != "http" or not url.hostname or not url.port:
        raise ValueError(f"{name}'s url must look like http://127.0.0.1:8080")
    if "pid" in fields and not Path("/proc", fields["pid"]).exists():
        raise ValueError(f"{name}'s process {fields['pid']} is not running")
    return Server(
        name,
        dialect,
        (url.hostname, url.port),
        topic=fields.get("topic", f"bench-{name}"),
        ready_path=fields.get("ready", dialect.ready_path),
        log=out / f"{name}.log",
        command=shlex.split(fields.get("command", "")),
        pid=int(fields.get("pid", 0)),
    )
