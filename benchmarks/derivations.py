"""Do the engine's proofs replay, does their printed form verify, and how long does a check take?

Run from the top of the repository: python -m benchmarks.derivations [--queries N] [--printed N]
"""

import argparse
import platform
import random
import statistics
import time
from collections import Counter
from itertools import count

import causalsym as cs
from causalsym.identification.engine import solve
from causalsym.language.premises import Question, observation
from causalsym.language.proofs import steps_in
from causalsym.verification.catalogue import examples
from tests.generators import random_available, random_graph, random_query
from tests.verification.test_textbook import derivations as pages

FORMS = {"text": str, "fine text": lambda d: str(d.fine), "LaTeX": lambda d: d.latex()}


def random_problem(seed):
    """On 3 to 8 observed variables, at times with experiments, levels or monotonicity."""
    rng = random.Random(seed)
    graph = random_graph(rng, rng.randint(3, 8))
    query = random_query(rng, graph)
    available = random_available(rng, graph) if rng.random() < 0.4 else observation(graph)
    levels, monotone = {}, ()
    if rng.random() < 0.4:
        levels = {name: rng.choice([(0, 1), (0, 1), (0, 1), (0, 1, 2)]) for name in graph.observed}
        edges = [edge for edge in graph.directed if graph.hidden.isdisjoint(edge)]
        monotone = tuple(rng.sample(edges, min(len(edges), rng.choice([0, 0, 1, 3]))))
    return Question(graph=graph, query=query, available=available, levels=levels, monotone=monotone)


def derivations(first_seed=0):
    """For each identified problem its seed and its derivation, which the kernel has replayed."""
    for seed in count(first_seed):
        try:
            theorem = solve(random_problem(seed), seeks_models=False).theorem
        except cs.QueryError:  # The levels that were drawn do not fit the query.
            continue
        if theorem:
            yield seed, cs.Derivation(theorem)


def measure_engine(queries, printed):
    tally, seconds = Counter(), Counter()
    for number, (seed, found) in zip(range(queries), derivations(), strict=False):
        rules = {step.rule for step in steps_in(found.proof)}
        tally["levels"] += not rules.isdisjoint({"levels", "complement"})
        tally["monotonicity"] += "monotonicity" in rules
        for form, write in FORMS.items() if number < printed else ():
            text, start = write(found), time.process_time()
            report = cs.verify(text)
            seconds[form] += time.process_time() - start
            tally[form] += report.valid
            tally.update((form, step.reason_holds) for step in report.steps)
            if not report.valid:
                print(f"seed {seed}, {form}: {report.summary}")
    print(f"{queries:,} identified queries")
    print(f"{tally['levels']:,} use declared levels and {tally['monotonicity']:,} monotonicity")
    for form in FORMS if (printed := min(printed, queries)) else ():
        confirmed, unsettled, wrong = (tally[form, holds] for holds in (True, None, False))
        print(
            f"{form}: {tally[form]:,} of {printed:,} valid, {1000 * seconds[form] / printed:.0f} "
            f"ms each; reasons: {confirmed:,} confirmed, {unsettled:,} unsettled, {wrong:,} denied"
        )


def measure_library():
    cs.verify("P(y | x) = P(y)")  # The parsers are built once.
    for entry in examples():
        start = time.process_time()
        report = cs.verify(entry.text)
        took = 1000 * (time.process_time() - start)
        print(f"{entry.name:36}{took:5.0f} ms   {report.summary}")


def measure_pages():
    seconds, right = [], 0
    for page in pages("further.txt"):
        (text, verdict), start = page.values, time.process_time()
        statuses = [step.status for step in cs.verify(text).steps]
        seconds.append(time.process_time() - start)
        slip = ["proved"] * (int(verdict) - 1) + ["refuted"] if verdict.isdigit() else None
        right += statuses[: len(slip)] == slip if slip else set(statuses) == {"proved"}
    print(
        f"textbook pages: {right} of {len(seconds)} right, median "
        f"{1000 * statistics.median(seconds):.0f} ms, longest {1000 * max(seconds):.0f} ms"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queries", type=int, default=2000, help="identified queries to draw")
    parser.add_argument("--printed", type=int, default=500, help="of those, to print and verify")
    options = parser.parse_args()
    print(f"Python {platform.python_version()} on {platform.machine()}; processor time")
    measure_library()
    measure_pages()
    measure_engine(options.queries, options.printed)
