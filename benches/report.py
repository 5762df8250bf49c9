"""The results as Markdown."""

from measure import medians
from results import OURS, Check, Result
from rows import Figure

LABELS: dict[Figure, str] = {
    "rate": "rate",
    "cpu": "CPU",
    "p50": "p50",
    "p99": "p99",
    "memory": "memory",
    "growth": "memory growth",
    "cores": "cores",
    "thread": "busiest thread's cores",
    "ready": "time to ready",
    "stolen": "share stolen",
}
COLUMNS: dict[Figure, str] = {
    "rate": "Events/s",
    "p50": "p50 ms",
    "p99": "p99 ms",
    "cpu": "CPU µs/event",
    "memory": "Peak MiB",
}


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def describe(check: Check) -> str:
    times = "x" if check.rival else ""
    rival = f" {check.rival}" if check.rival else ""
    bound = "≥" if check.figure == "rate" else "≤"
    text = f"{LABELS[check.figure]} {number(check.value)}{times}{rival} ({bound} {check.target:g})"
    return text if check.met else f"**{text}**"


def lines(result: Result) -> list[str]:
    table = []
    for server, runs in result.runs.items():
        figures, ours = medians(runs), server == OURS
        ready = f", ready in {number(figures['ready'])} ms" if "ready" in figures else ""
        cells = [result.row.name if ours else "", server + ready, str(len(runs))]
        cells += [number(figures.get(figure)) for figure in COLUMNS]
        cells += ["; ".join(map(describe, result.checks())), result.verdict] if ours else ["", ""]
        table.append(f"| {' | '.join(cells)} |")
    return table


def markdown(results: list[Result], notes: list[str]) -> str:
    head = ["Row", "Server", "Runs", *COLUMNS.values(), "Against the best other (target)", "Target"]
    table = [f"| {' | '.join(head)} |", "|---|---|" + "--:|" * (len(COLUMNS) + 1) + "---|---|"]
    table += [line for result in results for line in lines(result)]
    faults = [
        f"{result.row.name}, {server}: {fault}."
        for result in results
        for server in result.runs
        for fault in dict.fromkeys(result.faults(server) + result.doubts(server))
    ]
    return "\n".join([*table, "", *(f"- {note}" for note in notes + faults), ""])
