"""Compare the time to check a proof with the time to find it, and list the highest ratios first.

Run from the top of the checkout: python -m benchmarks.checking [options]

Checking is the kernel's part of one call of `identify`, and finding is the rest of that call, on a
graph already built. Times are processor time, with the garbage collector off as in `timeit`.
"""

import argparse
import gc
import random
import sys
from collections.abc import Iterator
from statistics import median
from time import process_time
from typing import NamedTuple
from unittest.mock import patch

import causalsym as cs
from benchmarks import speed_cases
from benchmarks.studies import DIRECT, EFFECT, SHAPES, TREATED, Study
from causalsym.identification import candidates
from causalsym.kernel.answers import check_formula

REPEATS, ENOUGH_SECONDS = 9, 0.5


class Cost(NamedTuple):
    finding: float
    checking: float


def banded(size: int, rng: random.Random) -> Study:
    """The graph of the speed benchmark's natural direct effect."""
    case = speed_cases.direct(size)
    named = {case.treatments[0]: "X", case.others[0]: "M", case.outcome: "Y"}
    names = [named.get(node, f"V{node}") for node in range(size)]
    edges = [f"{names[a]} -> {names[b]}" for a, b in case.directed]
    edges += [f"{names[a]} <-> {names[b]}" for a, b in case.bidirected]
    return Study("; ".join(names + edges), (EFFECT, DIRECT, TREATED))


def cost_of(graph: cs.Graph, query: str, options: dict) -> Cost | None:
    """Time one call of `identify`. Return None if it gives no formula, and so no proof."""
    checks = []

    def timed(*arguments):
        began = process_time()
        try:
            return check_formula(*arguments)
        finally:
            checks.append(process_time() - began)

    gc.collect()  # Terms remember what was worked out about them, so none may outlive its run.
    gc.disable()
    try:
        with patch.object(candidates, "check_formula", timed):
            began = process_time()
            answer = cs.identify(graph, query, **options)
            whole = process_time() - began
    finally:
        gc.enable()
    return Cost(whole - sum(checks), sum(checks)) if answer else None


def median_cost(study: Study, query: str) -> Cost | None:
    costs: list[Cost] = []
    while len(costs) < REPEATS and sum(map(sum, costs)) < ENOUGH_SECONDS:
        if (cost := cost_of(cs.Graph(study.graph), query, study.options)) is None:
            return None
        costs.append(cost)
    return Cost(*map(median, zip(*costs, strict=True)))


def costs_of(shape: str, sizes: list[int], seed: str, cap: float) -> Iterator[tuple[str, Cost]]:
    """Yield the cost of each query at each size, until it has no formula or takes over `cap`."""
    dropped = set()
    for size in sizes:
        study = {**SHAPES, "banded": banded}[shape](size, random.Random(f"{seed} {shape}"))
        for place, query in enumerate(study.queries):
            cost = None if place in dropped else median_cost(study, query)
            if cost is None or sum(cost) > cap:
                dropped.add(place)
            if cost:
                name = query.partition("(")[0] if "do(" not in query else "the g-formula"
                yield f"{shape} {size:,} | {'NIE / TE' if ' / ' in query else name}", cost


def row(label: str, cost: Cost) -> str:
    times = " | ".join(f"{1000 * seconds:,.1f}" for seconds in cost)
    return f"| {label} | {times} | {cost.checking / cost.finding:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    shapes = [shape for shape in SHAPES if shape != "levels"]  # Its size is no number of nodes.
    parser.add_argument("shapes", nargs="*", default=[*shapes, "banded"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[50, 500, 5_000])
    parser.add_argument("--seed", default="1")
    parser.add_argument("--cap", type=float, default=0.5, help="seconds past which a study ends")
    parser.add_argument("--worst", type=int, default=20, help="rows to list")
    given = parser.parse_args()
    cs.identify("X -> Y", "P(y | do(x))")  # Builds the parser.
    found = []
    for shape in given.shapes:
        for label, cost in costs_of(shape, given.sizes, given.seed, given.cap):
            print(row(label, cost), file=sys.stderr, flush=True)
            found.append((cost.checking / cost.finding, label, cost))
    ratios = [ratio for ratio, _, _ in found]
    print(f"Checking takes longer than finding in {sum(r > 1 for r in ratios)} of {len(ratios)}.")
    print(f"The median ratio is {median(ratios):.2f}.\n")
    print("| Study | Query | Finding, ms | Checking, ms | Ratio |\n" + "|---" * 5 + "|")
    print(*[row(*rest) for _, *rest in sorted(found, reverse=True)[: given.worst]], sep="\n")


if __name__ == "__main__":
    main()
