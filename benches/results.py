"""A row's runs, and how they stand against its targets."""

import statistics
from dataclasses import dataclass, field

from measure import Run, medians
from rows import Figure, Row

OURS = "wolfram"
BASELINE = "baseline"


def lead(figure: Figure, one: float, other: float) -> float:
    """How many times better `one` is than `other`."""
    more, less = (one, other) if figure == "rate" else (other, one)
    return more / max(less, 1e-9)


@dataclass(frozen=True)
class Check:
    figure: Figure
    value: float  # A ratio to the rival's figure, or with no rival the figure itself.
    target: float
    rival: str | None

    @property
    def met(self) -> bool:
        return lead(self.figure, self.value, self.target) >= 1


@dataclass
class Result:
    row: Row
    runs: dict[str, list[Run]] = field(default_factory=dict)

    def figure(self, server: str, figure: Figure) -> float | None:
        return medians(self.runs[server]).get(figure)

    def best_rival(self, figure: Figure) -> tuple[float, str] | None:
        rivals = [(value, name) for name in self.runs if name != OURS and (value := self.figure(name, figure))]
        return (max if figure == "rate" else min)(rivals, default=None)

    def is_outclassed(self, peer: str) -> bool:
        """Whether another peer is so far ahead, on all that is judged, that more rounds would change nothing."""
        for figure in self.row.ratios:
            value, best = self.figure(peer, figure), self.best_rival(figure)
            if not best or (value and lead(figure, best[0], value) < 1.5):
                return False
        return True

    def ratio(self, rival: str, figure: Figure) -> float | None:
        """The median of each round's ratio, since the machine's speed drifts less within a round than between them."""
        rounds = [
            (ours.figures, theirs.figures) for ours, theirs in zip(self.runs[OURS], self.runs[rival], strict=False)
        ]
        ratios = [ours[figure] / theirs[figure] for ours, theirs in rounds if figure in ours and theirs.get(figure)]
        return statistics.median(ratios) if ratios else None

    def checks(self) -> list[Check]:
        checks = []
        for figure, ours in medians(self.runs[OURS]).items():
            best = self.best_rival(figure) if figure in self.row.ratios else None
            if best and (ratio := self.ratio(best[1], figure)) is not None:
                checks.append(Check(figure, ratio, self.row.ratios[figure], best[1]))
            if figure in self.row.limits:
                checks.append(Check(figure, ours, self.row.limits[figure], None))
        return checks

    def faults(self, server: str) -> list[str]:
        return [fault for run in self.runs.get(server, []) for fault in run.faults]

    def doubts(self, server: str) -> list[str]:
        """A median hides a server that was still warming, or a machine that was busy."""
        rates = [run.figures["rate"] for run in self.runs[server] if "rate" in run.figures]
        doubts = []
        if rates and max(rates) > 1.5 * min(rates):
            doubts.append(f"unsteady, at {' then '.join(f'{rate:.0f}' for rate in rates)} events/s")
        if (stolen := self.figure(server, "stolen") or 0) > 0.05:
            doubts.append(f"the machine's host took {stolen:.0%} of the cores")
        return doubts

    @property
    def is_faulty(self) -> bool:
        return bool(self.faults(OURS) or self.faults(BASELINE))

    @property
    def verdict(self) -> str:
        checks = self.checks()
        if self.is_faulty:
            return "FAULT"
        if not checks:
            return "no peer"
        return "met" if all(check.met for check in checks) else "SHORT"
