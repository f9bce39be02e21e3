"""Looking for a model of the premises in which a step is false."""

import random
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import chain, islice
from typing import NamedTuple

from causalsym.countermodels.random_models import MAX_ASSIGNMENTS, Sampler
from causalsym.countermodels.rounding import shrink
from causalsym.errors import GraphError, LimitError, QueryError
from causalsym.graphs.size import is_large
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import SIGNS, free_symbols
from causalsym.language.premises import Premises
from causalsym.language.terms import Expr, Symbol
from causalsym.models.elimination import exact_budget
from causalsym.models.evaluation import evaluate_each
from causalsym.models.finite import FiniteModel
from causalsym.models.premises import Values, assignments, meets, meets_side_conditions, value_in
from causalsym.models.sampling import fair_die, unused_name

QUICK_MODELS, QUICK_PARTS = 2, 6
"""How many models, or parts of a large graph, are tried before the longer searches for a proof."""
CLIMBS, CLIMB_STEPS = 3, 120
"""Hill climbs, and the steps of each: an inequality may fail only near extreme probabilities."""
QUICK_STEPS, MAX_STEPS, TIDYING_STEPS = 50_000, 3_000_000, 200_000
"""Steps of exact evaluation: for each quick model, for all, and to tidy a counterexample."""
PART_STEPS = 80_000
"""The most steps for a first look at one part of a large graph."""
_RARE = Fraction(1, 100)


class Counterexample(NamedTuple):
    """A model and values for the symbols, with the two sides' values there in `results`.

    The search also holds its candidates in this form, before it knows that they refute the step.
    """

    model: FiniteModel
    values: Values
    results: tuple[Fraction, Fraction]


class Evidence(NamedTuple):
    """What the search in models found about a step: a counterexample, or how well the step held."""

    counterexample: Counterexample | None = None
    agreed: int = 0
    """In how many models both sides had a value, and the step held."""
    thorough: bool = False
    """Whether one of those models had three levels and every edge that the premises allow."""
    obstacle: str = ""
    """Why a model could not be used, if one could not."""


def follows_order(model: FiniteModel, causal_order: Diagram | None) -> bool:
    """Whether the edges of `model` and of `causal_order` together form no cycle."""
    if causal_order is None:
        return True
    own = model.variables
    edges = [(cause, name) for name in own for cause in own[name].inputs if cause in own]
    try:
        Diagram((), [*edges, *causal_order.directed])
    except GraphError:
        return False
    return True


class CounterexampleSearch:
    """The search for a model of `premises` in which the step `left sign right` is false.

    `sign` is "=" or an inequality. Only models that follow `causal_order` are tried.
    """

    def __init__(
        self,
        left: Expr,
        right: Expr,
        premises: Premises,
        sign: str = "=",
        causal_order: Diagram | None = None,
    ) -> None:
        self._causal_order = causal_order
        self._sides, self._premises, self._sign = (left, right), premises, sign
        self._found = Evidence()
        count = QUICK_PARTS if is_large(premises) else QUICK_MODELS
        self._budget, self._trials = exact_budget(count * QUICK_STEPS), self._search()
        self._quick = islice(self._trials, count)

    def is_false(self) -> bool:
        """Whether one of the first few models refutes the step. False proves nothing."""
        return any(self._quick) or self._found.counterexample is not None

    def evidence(self) -> Evidence:
        """Run the full search, unless a counterexample is known, and return the findings."""
        if self._found.counterexample is None:
            spent, self._budget = self._budget.spent, exact_budget(MAX_STEPS)
            if self._found.obstacle:  # The first models may only have lacked the budget.
                self._found, self._trials = Evidence(), self._search()
            else:
                self._budget.record(spent)
            any(self._trials)
        return self._found

    def _search(self) -> Iterator[bool]:
        """Try models in turn within `_budget`, and yield whether each refutes the step.

        The evidence is kept in `_found`. For an inequality, hill climbing follows the random
        models.
        """
        premises = self._premises
        self._sides = left, right = tuple([expand(side, premises.graph) for side in self._sides])  # type: ignore[assignment]
        self._sampler = Sampler(
            premises, left, right, ordered=self._sign != "=", causal_order=self._causal_order
        )
        named = (left, right, *premises.comparisons)
        symbols = dict.fromkeys(symbol for node in named for symbol in free_symbols(node))
        nearest: list[Counterexample] = []
        try:
            for tried, rich in self._each_trial(symbols):
                if tried and self._refutes(tried[-1]):
                    self._found = Evidence(self._simplify_counterexample(tried[-1]))
                    yield True
                    return
                _, agreed, thorough, _ = self._found
                self._found = Evidence(
                    None, agreed + bool(tried), thorough or (bool(tried) and rich)
                )
                nearest += [min(tried, key=_margin)] if tried and self._sign != "=" else []
                yield False
            for one in map(self._hill_climb, nearest[:CLIMBS]):
                if self._refutes(one):
                    self._found = Evidence(self._simplify_counterexample(one))
                    return
        except (LimitError, QueryError) as error:
            self._found = self._found._replace(obstacle=str(error))

    def _each_trial(
        self, symbols: Collection[Symbol]
    ) -> Iterator[tuple[list[Counterexample], bool]]:
        """Yield what `_try_model` finds in each model, and whether the model is rich.

        Parts of a large graph come first. One that is slow to evaluate waits for the others.
        """
        slow = []
        for sample in self._sampler.suspect_models():
            tried = []
            with self._budget.share(PART_STEPS) as budget:
                try:
                    tried = self._try_model(sample.model, symbols, budget)
                except LimitError:
                    slow.append(sample)
            yield tried, False
        for model, rich in chain(slow, self._sampler.samples()):
            yield self._try_model(model, symbols, self._budget), rich

    def _try_model(
        self, model: FiniteModel, symbols: Iterable[Symbol], budget: Budget
    ) -> list[Counterexample]:
        """Return the sides' values in `model` at some values of the symbols, until the step fails.

        Empty if the model does not meet the premises, or can add nothing to the evidence.
        """
        premises = self._premises

        def is_met() -> bool:
            return meets(model, premises, self._sampler.types)

        # Assumptions take longer to check than the step, so after a thorough test they come second.
        is_late = bool(premises.assumptions) and self._found.thorough
        if not (follows_order(model, self._causal_order) and (is_late or is_met())):
            return []
        every = assignments(model, symbols, MAX_ASSIGNMENTS)
        allowed = [values for values in every if meets_side_conditions(model, premises, values)]
        results = [evaluate_each(model, side, allowed, budget=budget) for side in self._sides]
        tried = []
        for values, left, right in zip(allowed, *results, strict=True):
            if isinstance(left, Fraction) and isinstance(right, Fraction):
                tried.append(Counterexample(model, values, (left, right)))
                if self._refutes(tried[-1]):
                    return tried if not is_late or is_met() else []
        return [] if is_late else tried

    def _evaluate_sides(self, model: FiniteModel, values: Values) -> Counterexample | None:
        """Evaluate both sides of the step in the model; None if either is undefined."""
        left, right = (value_in(model, side, values, budget=self._budget) for side in self._sides)
        return (
            None if left is None or right is None else Counterexample(model, values, (left, right))
        )

    def _refutes(self, tried: Counterexample) -> bool:
        """Whether the two values in `tried` make the step false."""
        left, right = tried.results[:: -1 if self._sign[0] == "<" else 1]
        return not SIGNS[self._sign.replace("<", ">")](left, right)

    def _hill_climb(self, best: Counterexample) -> Counterexample:
        """Push probabilities towards 0 and 1 to narrow an inequality's margin until it fails.

        Returns the best candidate reached, which need not refute the step.
        """
        rng, premises = random.Random(0), self._premises
        names = [name for name, own in best.model.mechanisms.items() if own.is_random]
        for _ in range(CLIMB_STEPS if names else 0):
            name = rng.choice(names)
            table, count = list(best.model.mechanisms[name].table), len(best.model.levels(name))
            for row in rng.choices(range(len(table)), k=1 + rng.randrange(1 + len(table) // 3)):
                likely = rng.sample(range(count), rng.choice([1, 1, 1, 2]))
                share = (1 - _RARE * (count - len(likely))) / len(likely)
                table[row] = (
                    tuple([share if at in likely else _RARE for at in range(count)])
                    if count < 50
                    else table[row]
                )
            tried = self._evaluate_sides(best.model.with_table(name, table), best.values)
            if tried is None or not (self._refutes(tried) or _margin(tried) <= _margin(best)):
                continue
            is_safe = not (premises.assumptions or premises.monotone or self._refutes(tried))
            if is_safe or meets(tried.model, premises, self._sampler.types):
                best = tried
            if self._refutes(best):
                break
        return best

    def _simplify_counterexample(self, found: Counterexample) -> Counterexample:
        """Return a counterexample with fewer inputs and rounder numbers, over the whole graph."""
        parameters, sampler = found.model.parameters, self._sampler
        self._budget = exact_budget(TIDYING_STEPS)

        def refutes(model: FiniteModel) -> bool:
            try:
                self._budget.spend(0)
                tried = self._evaluate_sides(model.with_parameters(parameters), found.values)
            except LimitError:
                return False
            return bool(
                tried and self._refutes(tried) and meets(tried.model, self._premises, sampler.types)
            )

        model = shrink(found.model, refutes).with_parameters(parameters)
        self._budget = exact_budget()
        tried = self._evaluate_sides(model, found.values)
        assert tried is not None
        # The graph's other variables play no part, so they are made uniform.
        graph = self._premises.graph
        names = list(graph.rank) if graph else list(model.variables)
        noise = {
            name: unused_name(name, names, model.exogenous.keys() - {name})
            for name in model.exogenous
        }
        variables = {}
        for name in names:
            if mechanism := model.variables.get(name):
                variables[name] = replace(
                    mechanism, inputs=[noise.get(v, v) for v in mechanism.inputs]
                )
            else:
                variables[name] = fair_die(sampler.levels(name, 2))
        exogenous = {noise[name]: chances for name, chances in model.exogenous.items()}
        return tried._replace(model=FiniteModel(exogenous, variables).with_parameters(parameters))


def _margin(tried: Counterexample) -> Fraction:
    """Return the absolute difference between the two sides' values."""
    return abs(tried.results[0] - tried.results[1])
