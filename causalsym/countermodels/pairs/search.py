"""The search for two models that agree on the data and differ on the query.

The models agree by construction. Whether they differ is found out by trying: simple candidates
first, then ones in which less and less can cancel by accident. A candidate is drawn from a *scene*,
the question with concrete levels in a small subgraph, and a *style*, how generic its numbers are.
"""

import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import islice

from causalsym.countermodels.pairs.assembly import Tables, assemble
from causalsym.countermodels.pairs.designs import Style, draw_design
from causalsym.countermodels.pairs.instances import Instance, Target, instance_families
from causalsym.countermodels.pairs.obstacles import unidentified_blocks
from causalsym.countermodels.pairs.scenes import Scene, size_of
from causalsym.countermodels.pairs.shrinking import relevant_subgraph, shrink
from causalsym.countermodels.pairs.softening import with_noisy_wires
from causalsym.errors import LimitError, ModelError, ProofError, QueryError
from causalsym.language.diagram import Diagram
from causalsym.language.premises import Question
from causalsym.models.elimination import exact_budget
from causalsym.models.evaluation import evaluate
from causalsym.models.finite import FiniteModel
from causalsym.models.pairs import Pair, check_pair
from causalsym.models.sampling import fair_die

MAX_STEPS = 2_000_000
"""The budget for the whole search. A step is about one multiplication."""

STEPS_PER_ITEM = 2_000
"""More steps for each node, edge and declared level among the query's ancestors."""

_SPARED_EDGES = (0, 0, 2, 0, 4, 0, 6, 12, 3) * 6
"""For each later round: how many edges stay in, whether or not they seem to matter."""

_BRIEF_ATTEMPTS, _BRIEF_STEPS = 24, 600_000
"""The limits of a brief search. It too gets `STEPS_PER_ITEM`."""

_FEW_CELLS = 500

_MOST_IGNORED = 3
"""How many events of the query are left out, one at a time, before levels are added."""

_STYLES = (Style.PLAIN, Style.PLAIN, Style.RANDOM, Style.RANDOM, Style.CONFOUNDED, Style.GENERIC)


def find_pair(question: Question, *, briefly: bool = False) -> Pair | None:
    """Return two checked models that agree on the data and differ on the query.

    None means that none were found within the budget, which proves nothing. `briefly` tries only
    the first few candidates, which find most pairs. It keeps x above x*, so its pair also rules
    out a formula that needs x != x* or x > x*.
    """
    rng = random.Random(0)
    most = _BRIEF_ATTEMPTS if briefly else None
    try:
        for scene, style in islice(_attempts(Target(question), rng, briefly), most):
            if pair := _try_design(scene, style, rng):
                return pair
    except LimitError:
        pass
    return None


def _attempts(
    target: Target, rng: random.Random, briefly: bool = False
) -> Iterator[tuple[Scene, Style]]:
    """Yield the scenes and styles to try: each family of instances, then random variants."""
    graph = relevant_subgraph(target)
    declared = sum(len(target.question.levels.get(name, ())) for name in graph.nodes)
    steps = _BRIEF_STEPS if briefly else MAX_STEPS
    work = exact_budget(steps + STEPS_PER_ITEM * (size_of(graph) + declared))
    promising: list[list[Instance]] = []
    tried: set[Diagram] = set()
    options = [frozenset(), *target.each_event()]
    for family in instance_families(target, rng):
        family = family[:1] if briefly else family
        scenes = (Scene(instance, graph, work) for instance in family)
        if (scene := next(filter(unidentified_blocks, scenes), None)) is None:
            continue
        promising.append(family[family.index(scene.instance) :])
        # The obstacle that shrinking keeps may cancel. Without an event, another may be left.
        usual = options[: 1 + _MOST_IGNORED * (len(promising) == 1)]
        for guess in scene.instance.monotone_guesses() or usual:
            other = Scene(replace(scene.instance, ignored=guess), graph, work) if guess else scene
            if unidentified_blocks(other):
                small = shrink(other)
                step = 2 if guess or briefly or small.graph in tried else 1
                styles = _STYLES[2 if guess else 0 :: step]
                yield from ((small, style) for style in styles)
                tried.add(small.graph)
    narrowest = [family for family in promising if family[0].sizes == promising[0][0].sizes]
    # If every obstacle so far seemed to cancel, a brief search would only delay the formula.
    for spared in _SPARED_EDGES if (tried if briefly else promising) else ():
        family = rng.choice(rng.choice([narrowest, promising]))
        instance = rng.choice(rng.choice([family[:1], family]))
        ignored = rng.choice(rng.choice([options, instance.monotone_guesses() or options[:1]]))
        variants = replace(instance, ignored=ignored), instance, family[0]
        scenes = (Scene(variant, graph, work) for variant in variants)
        small = shrink(next(filter(unidentified_blocks, scenes)), rng, spared)
        yield from ((small, style) for style in _STYLES[-3:])


def _try_design(scene: Scene, style: Style, rng: random.Random) -> Pair | None:
    """Draw and build one candidate pair, and return it if it passes `check_pair`; else None."""
    question, values = scene.instance.target.question, scene.instance.values
    try:
        design = draw_design(scene, style, rng)
        if design is None:
            return None
        tables = assemble(design, rng)
        if not (results := _differing_values(scene, tables)):
            return None
        if scene.wires and (
            soft_results := _differing_values(scene, soft := with_noisy_wires(scene, tables))
        ):
            tables, results = soft, soft_results
        first, second = _models(scene.instance, tables, question.graph.nodes)
        pair = Pair(first, second, values, results)
        # The check has limits of its own, so it is charged a share: more if it may reach them.
        cells = sum([len(own.table) for own in first.variables.values()])
        scene.work.spend(scene.work.left // (8 if cells < _FEW_CELLS else 2))
        check_pair(question, pair)
    except (LimitError, ModelError, ProofError):
        scene.work.spend(0)  # Raises if it was the whole budget that ran out.
        return None
    return pair


def _differing_values(scene: Scene, tables: Tables) -> tuple[Fraction, Fraction] | None:
    """Return the query's values in the two models; None if they are equal or cannot be computed."""
    target = scene.instance.target
    models = _models(scene.instance, tables, {**target.named, **tables.first})
    scene.work.spend(100 * len(models[0].variables) * (1 + len(target.terms)))
    # One candidate may not use up what all the later ones need.
    with scene.work.share(scene.work.left // 2) as budget, suppress(QueryError, LimitError):
        first, second = (
            evaluate(model, target.query, scene.instance.values, budget=budget) for model in models
        )
        return (first, second) if first != second else None
    return None


def _models(instance: Instance, tables: Tables, names: Iterable[str]) -> list[FiniteModel]:
    """Build the two models over `names`. A variable that `tables` lacks is uniform."""
    return [
        FiniteModel(
            tables.exogenous,
            {name: used.get(name) or fair_die(instance.levels(name)) for name in names},
        )
        for used in (tables.first, tables.second)
    ]
