"""Bounds: how long their formulas take, and how often the confidence interval holds the range.

Run from the top of the checkout: python -m benchmarks.bounds [speed] [coverage] [sparse] [RUNS]
"""

import random
import sys
import time
from contextlib import suppress
from functools import cache
from itertools import product

import numpy as np
import pandas as pd

import causalsym as cs
from benchmarks.studies import SHAPES
from causalsym.language.effects import expand
from causalsym.language.expressions import terms_in
from causalsym.language.terms import Literal, Variable

INSTRUMENT, TE = "Z -> X -> Y; X <-> Y", "TE(X=1, X=0; Y)"
BINARY = {"Z": 2, "X": 2, "Y": 2}
FORMULAS = {
    "Balke and Pearl": (INSTRUMENT, TE, {"levels": BINARY}),
    "Tian and Pearl": (
        "X -> Y; X <-> Y",
        "PNS(X=1, X=0; Y=1, Y=0)",
        {"levels": {"X": 2, "Y": 2}, "available": ["P(X, Y)", "P(Y | do(X))"]},
    ),
    "Sjölander": ("X -> Z -> Y; X -> Y; Z <-> Y", "NDE(X=1, X=0; Y; Z)", {"levels": BINARY}),
    "an instrument with 3 levels": (INSTRUMENT, TE, {"levels": BINARY | {"Z": 3}}),
    "an instrument with 10 levels": (INSTRUMENT, TE, {"levels": BINARY | {"Z": 10}}),
    "an instrument and 47 covariates": (
        INSTRUMENT + "".join(f"; W{n} -> {{Z X Y}}" for n in range(47)),
        TE,
        {"levels": BINARY},
    ),
}

STUDIES = {
    "a strong instrument": (INSTRUMENT, TE, "ZXY", [5, 3, 1, 1, 1, 1, 3, 5], 400),
    "the lipid trial": (INSTRUMENT, TE, "ZXY", [158, 14, 0, 0, 52, 12, 23, 78], 337),
    "a useless instrument": (INSTRUMENT, TE, "ZXY", [1] * 8, 1_000),
    "PN with a covariate": (
        "W -> {X Y}; X -> Y",
        "PN(X=1, X=0; Y=1, Y=0)",
        "WXY",
        [4, 2, 2, 1, 2, 2, 1, 5],
        400,
    ),
    "PN of a rare outcome": ("X -> Y", "PN(X=1, X=0; Y=1, Y=0)", "XY", [1980, 20, 197, 3], 1_100),
}
"""Each has its cells' relative sizes and its number of units. In two of them, terms tie."""


def speed() -> None:
    for warm in (False, True):
        for name, (graph, query, options) in list(FORMULAS.items())[: None if warm else 1]:
            answer, start = cs.identify(graph, query, **options), time.process_time()
            bounds, ends = answer.bounds, time.process_time()
            derivation, whole = bounds.derivation, time.process_time()
            assert cs.verify(derivation)
            times = ends - start, whole - ends, time.process_time() - whole
            if warm:
                print(name, "{:.2f} s, inequalities {:.2f} s, verify {:.2f} s".format(*times))


def coverage(runs: int) -> None:
    for name, (graph, query, names, sizes, units) in STUDIES.items():
        rng, chances = np.random.default_rng(0), np.array(sizes) / sum(sizes)
        cells = pd.DataFrame(list(product((0, 1), repeat=len(names))), columns=list(names))
        true = cs.bounds(graph, query, cells.assign(p=chances), weight="p")
        held, widths, refused = 0, [], 0
        for seed in range(runs):
            sample = cells.assign(n=rng.multinomial(units, chances))
            try:
                found = cs.bounds(graph, query, sample, weight="n", resamples=50, seed=seed)
                low, high = found.interval
            except cs.DataError:
                refused += 1
                continue
            held += low <= true.lower + 1e-9 and true.upper - 1e-9 <= high
            widths.append(high - low)
        print(
            f"{name}, {units} units: {held} of {len(widths)} hold the range, {refused} refused; "
            f"mean width {np.mean(widths):.2f} against {true.upper - true.lower:.2f}",
            flush=True,
        )


def simulate(graph: cs.Graph, units: int, rng, unused=()):
    """A function from a counterfactual variable to its value in each unit of a binary model.

    A variable is more often 1 where its parents and hidden causes are, but for `unused` edges.
    """
    noise = {name: rng.random(units, dtype=np.float32) for name in graph.nodes}
    hidden = {pair: rng.random(units) < 0.5 for pair in graph.bidirected}

    @cache
    def value(held):
        if isinstance(held, Literal):
            return np.full(units, bool(held.level))
        if held.name in held.world.values:
            return value(held.world.values[held.name])
        parents = [v for v in graph.parents[held.name] if (v, held.name) not in unused]
        causes = [value(Variable(parent, held.world)) for parent in parents]
        causes += [cause for pair, cause in hidden.items() if held.name in pair]
        return noise[held.name] < 0.3 + 0.4 * np.mean(causes or [0.5], axis=0)

    return value


def true_value(graph: cs.Graph, query: str, unused) -> float:
    """The mean over a million units of PNS, or of an effect that is a difference of two means."""
    value = simulate(graph, 1_000_000, np.random.default_rng(0), unused)
    first, *other = terms_in(expand(cs.parse(query, graph).tree, graph))
    if other:
        return value(first.of).mean() - value(other[0].of).mean()
    return np.all([value(x.variable) == value(x.value) for x in first.events], axis=0).mean()


def sparse_designs():
    for shape, size, seed, place in [
        ("mediators", 50, 5, 1),
        ("recanting", 8, 1, 0),
        ("recanting", 11, 1, 0),
        ("latents", 8, 5, 1),
        ("latents", 50, 5, 1),
    ]:
        study = SHAPES[shape](size, random.Random(f"{seed} {shape}"))
        yield f"{shape} {size}", study.graph, study.queries[place], (), 5_000
    for count, targets, units in [(6, "X Y", 5_000), (8, "X Y", 1_000), (48, "Y", 1_000)]:
        graph = f"{{{' '.join(f'L{n}' for n in range(count))}}} -> {{{targets}}}; X -> Y"
        name = f"no effect, {count} causes of {targets}"
        yield name, graph, "PNS(X=1, X=0; Y=1, Y=0)", [("X", "Y")], units


def sparse(runs: int) -> None:
    for name, text, query, unused, units in sparse_designs():
        graph, ranges, intervals = cs.Graph(text), [], []
        truth = true_value(graph, query, unused)
        for seed in range(1, runs + 1):
            value = simulate(graph, units, np.random.default_rng(seed), unused)
            rows = pd.DataFrame({v: value(Variable(v)).astype(int) for v in graph.observed})
            with suppress(cs.DataError, cs.LimitError):
                found = cs.bounds(graph, query, rows, resamples=50, seed=seed)
                ranges.append((found.lower, found.upper))
                intervals.append(found.interval)
        print(f"{name}, {units} units, truth {truth:.4f}:")
        for kind, ends in ("ranges", ranges), ("intervals", intervals):
            held = sum(low - 1e-9 <= truth <= high + 1e-9 for low, high in ends)
            widths = [high - low for low, high in ends] or [np.nan]
            low, high = np.mean(ends or [(np.nan, np.nan)], axis=0)
            print(
                f"  {held} of {len(ends)} {kind} hold it; on average {low:.3f} to {high:.3f}, "
                f"width {min(widths):.3f} to {max(widths):.3f}",
                flush=True,
            )


if __name__ == "__main__":
    parts = sys.argv[1:] or ["speed", "coverage"]
    if "speed" in parts:
        speed()
    if "coverage" in parts:
        coverage(int(parts[-1]) if parts[-1].isdigit() else 100)
    if "sparse" in parts:
        sparse(int(parts[-1]) if parts[-1].isdigit() else 40)
