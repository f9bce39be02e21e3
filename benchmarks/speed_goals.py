"""The speed goals, judged on one run's results.

A result has `seconds`, or `cap` if time ran out, or `error`. One with `skipped` was not run,
because a smaller case had run out of time.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

Result = dict[str, Any]
Results = dict[str, dict[str, dict[str, Result]]]
"""By family, then case, then tool."""

STEPS = ("1,000", "10,000", "100,000")


@dataclass(frozen=True)
class Goal:
    work: str
    target: str
    needs: dict[str, tuple[str, ...] | None]
    """The cases of each family that it rests on; None for all."""
    judge: Callable[[Results], tuple[str, bool]]


def _lead(row: dict[str, Result], *peers: str) -> tuple[str, float]:
    """How many times as fast as the fastest of `peers` causalsym was."""
    results = [row[peer] for peer in peers]
    if "seconds" not in row["causalsym"] or any("error" in result for result in results):
        return "no result", 0
    fastest = min(results, key=lambda result: result.get("seconds") or result["cap"])
    ratio = (fastest.get("seconds") or fastest["cap"]) / row["causalsym"]["seconds"]
    figure = f"{ratio:,.0f}" if ratio >= 10 else f"{ratio:.2g}"
    return f"{'over ' * ('cap' in fastest)}{figure}×", ratio


def _leads(work: str, family: str, cases: tuple[str, ...], times: float, *peers: str) -> Goal:
    def judge(results: Results) -> tuple[str, bool]:
        leads = [_lead(results[family][case], *peers) for case in cases]
        text, ratio = min(leads, key=lambda lead: lead[1])
        return text, ratio >= times

    rival = f"the faster of {' and '.join(peers)}" if peers[1:] else peers[0]
    return Goal(work, f"{times:.3g}× the speed of {rival}", {family: cases}, judge)


def _growth(results: Results) -> tuple[str, bool]:
    ours = [results["banded"][size]["causalsym"] for size in STEPS]
    if not all("seconds" in result for result in ours):
        return "no result", False
    steps = {key: [b[key] / a[key] for a, b in pairwise(ours)] for key in ("seconds", "bytes")}
    time, memory = (" and ".join(f"{step:.1f}×" for step in found) for found in steps.values())
    return f"time {time}; memory {memory}", max(map(max, steps.values())) <= 15


def compared_formulas(results: Results) -> Iterator[tuple[str, int, str, int]]:
    """Each case with our count of terms, and the peer with the fewest and its count."""
    for family, rows in results.items():
        for case, row in rows.items():
            counts = {tool: result["terms"] for tool, result in row.items() if "terms" in result}
            ours = counts.pop("causalsym", None)
            if ours is not None and counts and family != "direct":
                peer = min(counts, key=counts.__getitem__)
                yield f"{family} {case}", ours, peer, counts[peer]


def _brevity(results: Results) -> tuple[str, bool]:
    compared = list(compared_formulas(results))
    short = sum(ours <= theirs for _, ours, _, theirs in compared)
    return f"on {short} of {len(compared)} graphs", short == len(compared) > 0


def faults(results: Results) -> Iterator[str]:
    """Errors of ours, and verdicts that differ. `id_star` asks another question than NDE."""
    for family, rows in results.items():
        for case, row in rows.items():
            if "error" in row["causalsym"]:
                yield f"{family} {case}: causalsym raised {row['causalsym']['error']}"
            verdicts = {
                tool: result["verdict"] for tool, result in row.items() if "verdict" in result
            }
            if len(set(verdicts.values())) > 1 and family != "direct":
                yield f"{family} {case}: verdicts differ, {verdicts}"


def _separation(size: str, times: float, peer: str) -> Goal:
    cases = (f"{size}, open", f"{size}, blocked")
    return _leads(f"d-separation, {size} nodes (the worse case)", "separation", cases, times, peer)


_EFFECT = "P(y \\| do(x))"
_FORMULAS = ("banded", "unadjustable", "dense", "district", "napkins", "diamonds", "real")

GOALS = {
    "effect-300": [_leads(f"{_EFFECT}, 300 nodes", "banded", ("300",), 100, "y0", "causaleffect")],
    "effect-30": [
        _leads(f"{_EFFECT}, 30 nodes", "banded", ("30",), 5, "y0", "causaleffect"),
        _leads(f"{_EFFECT}, 30 nodes", "banded", ("30",), 1, "pyagrum"),
    ],
    "nde-100": [_leads("NDE, 100 nodes", "direct", ("100",), 500, "y0")],
    "growth": [
        Goal(
            "1,000 to 10,000 to 100,000 nodes", "each step at most 15×", {"banded": STEPS}, _growth
        )
    ],
    "d-separation": [
        _separation(size, times, peer)
        for times, peer in ((1 / 3, "ciflypy"), (1, "pgmpy"))
        for size in ("1,000", "100,000")
    ],
    "start": [_leads("The whole command", "start-up", ("mediation",), 1, "y0")],
    "brevity": [
        Goal("Terms in the formula", "no more than any peer", dict.fromkeys(_FORMULAS), _brevity)
    ],
}
