"""Time every public feature, through Python and the command line, and list the slowest first.

Run from the top of the checkout, on Linux: python -m benchmarks.features [options]

Each call runs in a process of its own, so that none finds another's work in a cache. A time is
processor time, printing included. A command's time includes the start of Python. The last table
has the calls that grow more than fifteen-fold from one of `--sizes` to ten times it.
"""

import argparse
import gc
import importlib
import json
import os
import pkgutil
import random
import re
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import causalsym as cs
from benchmarks.studies import SHAPES, Study, published
from causalsym.render.text import name_text

CASES = Path(os.environ.get("CAUSALSYM_CASES", Path(__file__).parents[2] / "shared" / "cases"))
ROWS = 5_000
MOST_GROWTH = 15
LEAST_SECONDS, LEAST_MEGABYTES = 0.1, 20
"""Growth that ends below these is too small to measure."""

Call = Callable[[], object]
"""Its result is a `Shown`, or else what it prints."""


class Shown(NamedTuple):
    outcome: str
    """A word on how the call ended."""
    text: str = ""


class Timing(NamedTuple):
    feature: str
    study: str
    query: str
    size: int
    seconds: float
    megabytes: float
    outcome: str
    characters: int
    """The length of the printed answer."""
    place: int
    """The query's number in its study. Its text may change with the size."""


def shown(result) -> Shown:
    """Print it, and give its status."""
    status = getattr(result, "status", "")
    if isinstance(result, cs.Report):
        status = "valid" if result.valid else ", ".join(sorted({s.status for s in result.steps}))
    return Shown(status, str(result))


def command(*arguments: str) -> Call:
    def run() -> Shown:
        done = subprocess.run([sys.executable, "-m", "causalsym", *arguments], capture_output=True)
        outcome = {0: "", 1: "no", 3: "unknown"}.get(done.returncode, f"exit {done.returncode}")
        return Shown(outcome, done.stdout.decode())

    return run


def graph_calls(study: Study, path: str) -> Iterator[tuple[str, Call]]:
    graph, ends = cs.Graph(study.graph), (study.exposure, study.outcome)
    marks = ["--exposure", study.exposure, "--outcome", study.outcome]
    statement = " _||_ ".join(map(name_text, ends))
    yield "Graph", lambda: cs.Graph(study.graph)
    yield "to_dot", lambda: cs.Graph(graph.to_dot())
    yield "holds", lambda: shown(cs.holds(graph, statement))
    yield "adjustment_sets", lambda: list(islice(graph.adjustment_sets(*ends), 20))
    yield "smallest_adjustment_set", lambda: graph.smallest_adjustment_set(*ends)
    yield "front_door_set", lambda: graph.front_door_set(*ends)
    yield "instruments", lambda: graph.instruments(*ends)
    yield "independences", lambda: list(islice(graph.independences(1), 100))
    yield "Graph.draw", lambda: graph.draw().svg()
    yield "causalsym adjust", command("adjust", path, *marks)
    yield "causalsym draw", command("draw", path)


def query_calls(study: Study, query: str, path: str) -> Iterator[tuple[str, Call]]:
    graph, options = cs.Graph(study.graph), study.options
    yield "identify", lambda: shown(cs.identify(graph, query, **options))
    yield "causalsym identify", command("identify", path, query, *flags(options))
    if not options:
        outcome, exposure = name_text(study.outcome), name_text(study.exposure)
        rising = f"{outcome}_<{exposure}=1> >= {outcome}_<{exposure}=0>"
        yield "assume=", lambda: shown(cs.identify(graph, query, assume=rising))
        yield "linear=True", lambda: shown(cs.identify(graph, query, linear=True))
    answer = cs.identify(graph, query, **options)
    yield "to_json", answer.to_json
    yield "report", answer.report
    yield "notebook view", answer._repr_html_
    yield "Answer.draw", lambda: answer.draw().svg()
    yield "pearl_conditions", lambda: shown(answer.pearl_conditions)
    yield "verify a saved answer", prepared(answer.to_json, lambda text: shown(cs.verify(text)))
    if answer.witness:
        yield "witness.tables", answer.witness.tables
        yield "remedies", lambda: shown(answer.remedies)
        binary = {"levels": dict.fromkeys(graph.observed, 2)} | options
        yield (
            "answer.bounds",
            lambda: shown(getattr(cs.identify(graph, query, **binary), "bounds", "")),
        )
        if not options:
            data = sample(graph)
            yield "bounds", lambda: shown(cs.bounds(graph, query, data))
            yield "bounds, interval", lambda: shown(cs.bounds(graph, query, data, confidence=0.95))
            blurred = data[study.outcome] + np.random.default_rng(0).random(ROWS)
            measured = data.assign(**{study.outcome: blurred})
            yield "bounds, continuous", lambda: shown(cs.bounds(graph, query, measured))
    if answer:
        yield from formula_calls(study, query, answer)


def formula_calls(study: Study, query: str, answer: cs.Answer) -> Iterator[tuple[str, Call]]:
    graph, estimand, options = answer.problem.graph, answer.estimand, study.options
    yield "latex", answer.latex
    yield "to_sympy", estimand.to_sympy
    yield "derivation", lambda: (str(answer.derivation), answer.derivation.latex())
    yield "influence", lambda: shown(estimand.influence())
    yield "verify", prepared(lambda: str(answer.derivation), lambda text: shown(cs.verify(text)))
    if options:
        return
    yield "equal, true", lambda: shown(cs.equal(graph, query, str(estimand)))
    # The formula of a graph that lacks one of the outcome's causes.
    causes = [v for v in graph.parents[study.outcome] if v not in (study.exposure, "M")]
    smaller = graph.to_networkx()
    smaller.remove_edges_from(
        [(cause, study.outcome) for cause in causes if cause not in query][-1:]
    )
    if (other := cs.identify(smaller, query)) and other.estimand != estimand:
        yield "equal, slip", lambda: shown(cs.equal(graph, query, str(other.estimand)))
    data = sample(graph)
    yield "estimate, counting", lambda: shown(cs.estimate(graph, query, data))
    yield 'estimate, "linear"', lambda: shown(cs.estimate(graph, query, data, learner="linear"))


def flags(options: dict) -> Iterator[str]:
    for table in options.get("available", ()):
        yield from ("--available", table)
    for name, count in options.get("levels", {}).items():
        yield from ("--levels", f"{name}={','.join(map(str, range(count)))}")
    for name, indicator in options.get("missing", {}).items():
        yield from ("--missing", f"{name}={indicator}")


def sample(graph: cs.Graph) -> pd.DataFrame:
    """Binary columns, each a little more often 1 where its parents are."""
    rng, columns = np.random.default_rng(0), {}
    for name in graph.ordered(graph.nodes):
        parents = [columns[parent] for parent in graph.parents[name]] or [0.5]
        columns[name] = (rng.random(ROWS) < 0.3 + 0.4 * np.mean(parents, axis=0)).astype(int)
    return pd.DataFrame(columns)[list(graph.observed)]


class prepared(NamedTuple):
    """A call whose input is made in another process, as a file on disk would be."""

    make: Callable[[], str]
    use: Callable[[str], object]


def apart(call: Call, cap: float) -> tuple[str, str, float, float]:
    """The call's outcome, text, processor seconds and added megabytes, from a forked process."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        os.close(reader)
        gc.freeze()  # Else the call pays for a sweep of all that this script has built.
        resource.setrlimit(resource.RLIMIT_CPU, (int(cap) + 1,) * 2)  # Commands inherit this.
        signal.setitimer(signal.ITIMER_PROF, cap)
        before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
        try:
            result = call()
        except cs.CausalsymError as error:
            result = Shown(f"refused: {error}"[:80])
        except Exception as error:
            result = Shown(f"FAULT: {error!r}"[:80])
        own, others = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        seconds = time.process_time() - start + others.ru_utime + others.ru_stime
        with open(writer, "w") as pipe:
            result = result if isinstance(result, Shown) else Shown("", str(result))
            json.dump([*result, seconds, (own.ru_maxrss - before) / 1000], pipe)
        os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        found = pipe.read()
    os.waitpid(child, 0)
    return json.loads(found) if found else ("stopped", "", cap, 0)


def timings(label: str, study: Study, given: argparse.Namespace, size: int) -> Iterator[Timing]:
    with tempfile.NamedTemporaryFile("w", suffix=".txt", encoding="utf-8") as file:
        print(study.graph, file=file, flush=True)
        groups = {query: query_calls(study, query, file.name) for query in study.queries}
        groups = {"": graph_calls(study, file.name), **groups}
        for place, (query, calls) in enumerate(groups.items()):
            for feature, call in calls:
                if not re.search(given.features, feature):
                    continue
                if isinstance(call, prepared):
                    failure, text, *_ = apart(call.make, given.cap)
                    if failure:
                        continue
                    call = lambda use=call.use, text=text: use(text)  # noqa: E731
                outcome, printed, *costs = apart(call, given.cap)
                yield Timing(feature, label, query[:28], size, *costs, outcome, len(printed), place)
                if (feature, outcome) == ("identify", "stopped"):
                    break


def row(found: Timing) -> str:
    cells = [found.feature, f"{found.study} {found.size:,}", found.query.replace("|", "\\|")]
    cells += [f"{found.seconds:.2f}", f"{found.megabytes:.0f}", found.outcome.replace("|", "\\|")]
    return f"| {' | '.join(cells)} |"


def growth_rows(found: list[Timing]) -> list[str]:
    """The calls whose time or memory grows too fast from one size to ten times it, worst first.

    A call that was stopped grows by at least the factor shown, and its answer has no size.
    """
    by_size = {(t.feature, t.study, t.place, t.size): t for t in found}
    rows = []
    for small in found:
        if (
            large := by_size.get((small.feature, small.study, small.place, 10 * small.size))
        ) is None:
            continue
        slower = large.seconds / small.seconds
        # A fork's first megabytes reuse its parent's, so a small call shows almost none.
        bigger = large.megabytes / max(small.megabytes, LEAST_MEGABYTES / MOST_GROWTH)
        worst = max(slower * (large.seconds > LEAST_SECONDS), bigger)
        if worst > MOST_GROWTH:
            sizes = small.characters, large.characters
            longer = f"{sizes[1] / sizes[0]:.0f}" if all(sizes) else "-"
            rows.append((worst, f"{row(large)} {slower:.0f} | {bigger:.0f} | {longer} |"))
    return [text for _, text in sorted(rows, reverse=True)]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=[*SHAPES, "published"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[12, 50, 500])
    parser.add_argument("--features", default="", help="a pattern that their names must hold")
    parser.add_argument("--seed", default=str(time.time_ns()))
    parser.add_argument("--cap", type=float, default=5, help="seconds for one call")
    parser.add_argument("--worst", type=int, default=20, help="rows to list")
    given = parser.parse_args()
    for module in pkgutil.walk_packages(cs.__path__, "causalsym."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    cs.verify(str(cs.identify("X -> Y", "P(y | do(x))").derivation))  # Builds the parsers.

    studies = [
        (name, SHAPES[name](size, random.Random(f"{given.seed} {name}")), size)
        for name in given.shapes
        if name != "published"
        for size in given.sizes
    ]
    if "published" in given.shapes:
        studies += [(name, s, len(cs.Graph(s.graph).nodes)) for name, s in published(CASES)]
    found: list[Timing] = []
    for label, study, size in studies:
        for timing in timings(label, study, given, size):
            print(row(timing), file=sys.stderr, flush=True)
            found.append(timing)

    print(f"Seed {given.seed}.")
    for title, part in {
        "Up to 50 nodes": [t for t in found if t.size <= 50],
        "Larger": [t for t in found if t.size > 50],
    }.items():
        slow = sum(t.seconds > 1 for t in part)
        print(f"\n{title}: {slow:,} of {len(part):,} calls take over a second.\n")
        print("| Feature | Study | Query | Seconds | MB | Outcome |\n" + "|---" * 6 + "|")
        print(*map(row, sorted(part, key=lambda t: -t.seconds)[: given.worst]), sep="\n")
    grown = growth_rows(found)
    print(f"\nAt ten times the size, {len(grown):,} calls cost over {MOST_GROWTH} times as much.\n")
    print("| Feature | Study | Query | Seconds | MB | Outcome | × time | × memory | × answer |")
    print("|---" * 9 + "|", *grown[: given.worst], sep="\n")
    return any(t.outcome.startswith("FAULT") for t in found)


if __name__ == "__main__":
    sys.exit(main())
