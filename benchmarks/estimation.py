"""How fast `estimate` counts and resamples, and how well its intervals cover.

Run `python benchmarks/estimation.py`. It needs the "dev" extra, and prints Markdown tables.
"""

import argparse
from time import perf_counter, process_time

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import causalsym as cs

GRAPH = cs.Graph("W -> {X Z Y}; X -> Z -> Y; X -> Y")
NDE = "NDE(X=1, X=0; Y; Z)"
KEYS = ["W", "X", "Z"]


def discrete(rng, rows, binary=False):
    """Z rises with X and W, and X and Z interact in a skewed or binary Y."""
    w = rng.integers(0, 3, rows)
    x = (rng.random(rows) < 0.3 + 0.2 * w).astype(np.int64)
    z = (rng.random(rows) < 0.3 + 0.2 * x + 0.1 * w).astype(np.int64)
    mean = 0.1 + 0.1 * x + 0.2 * z + 0.2 * x * z + 0.1 * w
    y = (rng.random(rows) < mean).astype(np.int64) if binary else rng.exponential(mean)
    return {"W": w, "X": x, "Z": z, "Y": y}


def continuous(rng, rows):
    w = rng.normal(size=rows)
    x = (w + rng.normal(size=rows) > 0).astype(np.int64)
    z = 0.5 * x + w + rng.normal(size=rows)
    return {"W": w, "X": x, "Z": z, "Y": 0.3 * x + 0.8 * z - w + rng.normal(size=rows)}


def surveyed(rng, rows):
    """Units with Y=1 are a third as likely to be sampled, and whole-number weights undo that."""
    people = discrete(rng, 8 * rows, binary=True)
    weights = rng.integers(500, 1667, 8 * rows) * (1 + 2 * people["Y"])
    chosen = np.flatnonzero(rng.random(8 * rows) < 500 / weights)[:rows]
    return {name: column[chosen] for name, column in {**people, "w": weights}.items()}


def censored(rng, rows):
    """Y is lost where X is 1, which depends on W."""
    people = discrete(rng, rows)
    return {**people, "Y": np.where(people["X"] == 1, np.nan, people["Y"])}


def fastest(*jobs, repeats=5):
    """Each job's best clock and CPU times. They take turns, to meet the same load."""
    times = [[] for _ in jobs]
    for _ in range(repeats):
        for job, taken in zip(jobs, times, strict=True):
            start = perf_counter(), process_time()
            job()
            taken.append((perf_counter() - start[0], process_time() - start[1]))
    return [np.min(taken, axis=0) for taken in times]


def show(*rows):
    header, *body = rows
    for row in (header, ["---"] * len(header), *body):
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def counting(rows):
    """The whole call, with 1,000 resamples, against a count and a mean for each cell."""
    columns = discrete(np.random.default_rng(0), rows)
    arrow, database = pa.table(columns), duckdb.connect()
    database.from_arrow(arrow).create("study")
    engines = {
        "pandas": (pd.DataFrame(columns), lambda f: f.groupby(KEYS).Y.agg(["size", "mean"])),
        "polars": (pl.DataFrame(columns), lambda f: f.group_by(KEYS).agg(pl.len(), pl.mean("Y"))),
        "pyarrow": (
            arrow,
            lambda f: f.group_by(KEYS).aggregate([([], "count_all"), ("Y", "mean")]),
        ),
        "DuckDB": (
            database.table("study"),
            lambda f: f.aggregate("W, X, Z, count(*), avg(Y)").fetchall(),
        ),
    }
    table = [[f"{rows:,} rows in", "own group-by", "`estimate`", "ratio", "ratio of CPU time"]]
    for name, (frame, group) in engines.items():
        own, ours = fastest(
            lambda frame=frame, group=group: group(frame),
            lambda frame=frame: cs.estimate(GRAPH, NDE, frame),
        )
        clock = [f"{times[0] * 1000:.0f} ms" for times in (own, ours)]
        table.append([name, *clock, *[f"{ratio:.1f}" for ratio in ours / own]])
    show(*table)


def resampling(rows):
    table = [["rows", "10,000 resamples"]]
    for size in (rows // 10_000, rows // 100, rows):
        frame, ticks = pl.DataFrame(discrete(np.random.default_rng(0), size)), []

        def tick(done, total, ticks=ticks):
            if done in (0, total):
                ticks.append(perf_counter())

        for _ in range(3):
            cs.estimate(GRAPH, NDE, frame, resamples=10_000, progress=tick)
        table.append([f"{size:,}", f"{np.diff(ticks)[::2].min() * 1000:.0f} ms"])
    show(*table)


def coverage(studies):
    # In `discrete`, Z is 1 with chance 0.4 under X=0, so the NDE is 0.1 + 0.2 * 0.4.
    designs = {
        "NDE, binary outcome": (lambda rng: discrete(rng, 1000, True), NDE, 0.18, {}),
        "NDE, skewed outcome": (lambda rng: discrete(rng, 1000), NDE, 0.18, {}),
        "NDE, survey weights": (
            lambda rng: surveyed(rng, 1000),
            NDE,
            0.18,
            {"weight": "w", "weight_type": "survey"},
        ),
        "Mean of a censored outcome": (lambda rng: censored(rng, 1000), "E[Y_<X=0>]", 0.28, {}),
        "NIE, continuous Z and W, linear learner": (
            lambda rng: continuous(rng, 300),
            "NIE(X=1, X=0; Y; Z)",
            0.5 * 0.8,
            {"learner": "linear"},
        ),
    }
    table = [
        ["design", "rows", "answered", "truth", "bias (standard error)", "95% intervals cover"]
    ]
    for name, (draw, query, truth, options) in designs.items():
        rng, errors, covered = np.random.default_rng(0), [], []
        count, resamples = (studies // 4, 300) if "learner" in options else (studies, 1000)
        for seed in range(count):
            frame = pl.DataFrame(draw(rng))
            try:
                found = cs.estimate(GRAPH, query, frame, seed=seed, resamples=resamples, **options)
            except cs.DataError:
                continue
            errors.append(found.value - truth)
            covered.append(found.interval[0] <= truth <= found.interval[1])
        bias = f"{np.mean(errors):+.4f} ({np.std(errors) / np.sqrt(len(errors)):.4f})"
        answered = f"{len(errors):,} of {count:,}"
        table.append(
            [name, f"{len(frame):,}", answered, f"{truth:g}", bias, f"{np.mean(covered):.1%}"]
        )
    show(*table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--studies", type=int, default=1000)
    arguments = parser.parse_args()
    counting(arguments.rows)
    resampling(arguments.rows)
    coverage(arguments.studies)
