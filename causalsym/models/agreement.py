"""Checks that finite models give strictly positive and equal tables, without listing the cells.

A *table* is a distribution that the analyst has, observed or experimental. Group the observed
variables into districts: those that read a common unobserved variable. A table is the product of
one Q-factor for each district, Q = P(members not intervened on | do(their observed parents)), and a
positive table determines its Q-factors. So tables are compared district by district.

Two Q-factors are equal exactly when the sum over all their cells of (Q1 - Q2)² is 0. That is three
sums of products, which variable elimination works out even for a long district. To cover every
experiment at once, the sum also runs over a *switch* on each member: whether it is intervened on.
"""

from collections.abc import Collection, Container, Hashable, Mapping, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import chain, product
from math import gcd, prod
from typing import Any

from causalsym.errors import LimitError, ProofError
from causalsym.language.diagram import Diagram, reach, walk
from causalsym.language.premises import RECORDED, Distribution
from causalsym.language.terms import Level, Literal
from causalsym.models.elimination import MAX_STEPS, Factor, contract, exact_budget
from causalsym.models.evaluation import table
from causalsym.models.finite import FiniteModel

_MAX_CELLS_TO_LIST = 256


def check_positive(model: FiniteModel, graph: Diagram, label: str) -> None:
    """Raise `ProofError` unless the model's observed joint distribution is strictly positive.

    Every experimental distribution is then positive too, as none of its cells is below the matching
    observed cell. `label` names the model in the error.
    """
    doubtful = {name for name in graph.observed if not _takes_every_level(model, name)}
    for district in _districts(graph, [model]) if doubtful else ():
        if members := [name for name in district if name in doubtful]:
            terms = _QFactorProduct(graph)
            terms.add(model, members)
            axes = [axis for axis in terms.sizes if isinstance(axis, str)]
            cells = contract(terms.factors, axes, terms.sizes, exact_budget())
            if len(cells) < prod([terms.sizes[axis] for axis in axes]):
                raise ProofError(
                    f"{label} is not strictly positive: some values of "
                    f"{', '.join(graph.ordered(axes))} never occur together"
                )


def check_agreement(
    first: FiniteModel,
    second: FiniteModel,
    graph: Diagram,
    available: Sequence[Distribution] | None,
) -> None:
    """Raise `ProofError` unless the two models agree on every table in `available`.

    None stands for the observed distribution and every experiment. Both models must be positive,
    fit the graph, and give each observed variable the same levels.
    """
    changed = [
        district
        for district in _districts(graph, [first, second])
        if _with_hidden_inputs(first, graph, district)
        != _with_hidden_inputs(second, graph, district)
        or any(
            _mechanism_differs(first, second, name)
            for name in _with_hidden_inputs(first, graph, district)
        )
    ]
    if available is None:
        for district in changed:
            if not _same_q_factor(first, second, graph, district, switches=True):
                raise ProofError(
                    "the models differ in observation or in some experiment, at the "
                    f"distribution of {', '.join(district)}"
                )
    for given in available or ():
        named = {*given.variables, *given.do, *given.given}
        if not named.issubset(graph.observed):
            raise ProofError(f"{_table_text(given)} names a variable that is not observed")
        free = [[name for name in district if name not in given.do] for district in changed]
        if all(_same_q_factor(first, second, graph, members, switches=False) for members in free):
            continue
        sample = {v: level for v, level in given.frozen.values.items() if v in given.given}
        if sample and _same_q_factor(first, second, graph, [*chain(*free)], False, sample):
            continue
        is_full = not (given.given or given.is_restricted) and len(named) == len(graph.observed)
        if is_full or not _same_table(
            first, second, given, _connected_variables(changed, first, second)
        ):
            raise ProofError(f"the models differ on {_table_text(given)}")


def _takes_every_level(model: FiniteModel, name: str) -> bool:
    """Whether the private noise of `name` can give it any level, whatever its other inputs are."""
    mechanism = model.mechanisms[name]
    if all(len(weights) == len(mechanism.levels) for weights in mechanism.weights):
        return True
    own = {
        at: model.mechanisms[source].weights[0]
        for at, source in enumerate(mechanism.inputs)
        if source in model.exogenous and len(model.wiring.children[source]) == 1
    }
    reached: dict[tuple[Level, ...], set[Level]] = {}
    for (row, _), weights in zip(model.rows(name), mechanism.weights, strict=True):
        if all(row[at] in possible for at, possible in own.items()):
            others = tuple([level for at, level in enumerate(row) if at not in own])
            reached.setdefault(others, set()).update(weights)
    return all(len(levels) == len(mechanism.levels) for levels in reached.values())


def _with_hidden_inputs(model: FiniteModel, graph: Diagram, members: Collection[str]) -> list[str]:
    """Return `members`, then the unobserved variables that feed them along unobserved paths."""
    return list(walk(members, model.wiring.parents, avoiding=graph.visible))


def _districts(graph: Diagram, models: Sequence[FiniteModel]) -> list[list[str]]:
    """Group the observed variables that shared unobserved inputs join, in any of the models."""
    neighbours: dict[str, list[str]] = {name: [] for name in graph.observed}
    for model in models:
        for name in _with_hidden_inputs(model, graph, graph.observed):
            for source in model.mechanisms[name].inputs:
                if source not in graph.visible:
                    neighbours.setdefault(source, []).append(name)
                    neighbours.setdefault(name, []).append(source)
    districts: list[list[str]] = []
    placed: set[str] = set()
    for name in graph.observed:
        if name not in placed:
            placed |= (linked := reach(neighbours, [name]))
            districts.append(graph.ordered(linked & graph.visible))
    return districts


def _mechanism_differs(first: FiniteModel, second: FiniteModel, name: str) -> bool:
    """Whether `name` has different mechanisms in the two models, or inputs with different levels.

    The order of the levels counts, because it fixes the layout of the mechanism's table.
    """
    mechanism = first.mechanisms[name]
    return mechanism != second.mechanisms[name] or any(
        first.levels(source) != second.levels(source) for source in mechanism.inputs
    )


class _QFactorProduct:
    """A product of Q-factors, held as integer factors over `denominator` for variable elimination.

    Each Q-factor has its own copy of the unobserved variables.
    """

    def __init__(self, graph: Diagram) -> None:
        self._graph = graph
        self._copies = 0
        self.factors: list[Factor] = []
        self.sizes: dict[Hashable, int] = {}
        self.denominator = 1

    def add(
        self,
        model: FiniteModel,
        members: Sequence[str],
        switched: Container[str] = (),
        visible: Container[str] | None = None,
    ) -> None:
        """Multiply the product by the Q-factor of `members` in `model`.

        Inputs outside `visible`, by default the observed variables, get private axes to be summed
        over. Each member in `switched` gets an axis that says whether it is intervened on.
        """
        self._copies += 1
        visible = self._graph.visible if visible is None else visible
        for name in walk(members, model.wiring.parents, avoiding=visible):
            mechanism = model.mechanisms[name]
            names = [*mechanism.inputs, name]
            scope: list[Hashable] = [v if v in visible else (self._copies, v) for v in names]
            self.sizes.update(zip(scope, [len(model.levels(v)) for v in names], strict=True))
            entries: dict[tuple[Any, ...], int] = {
                (*row, level): weight
                for (row, _), weights in zip(model.rows(name), mechanism.weights, strict=True)
                for level, weight in weights.items()
            }
            if name in switched:
                # The mechanism's own draw is summed out. Unless held, the member equals that draw.
                scope[-1] = drawn = (self._copies, name)
                self.sizes |= {drawn: len(own := mechanism.levels), ("held", name): 2}
                cases = [*[(v, v, False) for v in own], *product(own, own, [True])]
                self.factors.append(Factor((drawn, name, ("held", name)), dict.fromkeys(cases, 1)))
            self.factors.append(Factor(tuple(scope), entries))
            self.denominator *= mechanism.denominator


def _same_q_factor(
    first: FiniteModel,
    second: FiniteModel,
    graph: Diagram,
    members: list[str],
    switches: bool,
    sample: Mapping[str, object] | None = None,
) -> bool:
    """Whether the two models give `members` the same Q-factor.

    With `switches`, compare under every intervention on the members too. `sample` fixes the levels
    of selection variables: the Q-factors then need only be proportional at those levels, which
    makes the distributions given those levels equal.
    """
    # A parent that only one model reads must be summed over in all three sums.
    shared = dict.fromkeys(
        source
        for model in (first, second)
        for name in _with_hidden_inputs(model, graph, members)
        for source in model.mechanisms[name].inputs
        if source in graph.visible
    )
    # To intervene on a member that no other reads is to sum it out, so it needs no switch.
    switched = shared.keys() & members if switches else set()
    if not sample and (square := _squared_difference(first, second, graph, members, switched)):
        return not contract(square.factors, (), square.sizes, exact_budget()).get((), 0)

    def inner(left: FiniteModel, right: FiniteModel) -> Fraction:
        terms = _QFactorProduct(graph)
        terms.add(left, members, switched)
        terms.add(right, members, switched)
        for name, level in (sample or {}).items():
            terms.sizes[name] = len(own := first.levels(name))
            terms.factors.append(Factor((name,), {(v,): 1 for v in own if Literal(v) is level}))
        unread = prod([len(first.levels(name)) for name in shared if name not in terms.sizes])
        total = contract(terms.factors, (), terms.sizes, exact_budget()).get((), 0)
        return Fraction(total * unread, terms.denominator)

    if sample:  # The case of equality in Cauchy and Schwarz's inequality.
        return inner(first, first) * inner(second, second) == inner(first, second) ** 2 > 0
    return inner(first, first) + inner(second, second) == 2 * inner(first, second)


def _squared_difference(
    first: FiniteModel, second: FiniteModel, graph: Diagram, members: list[str], switched: set[str]
) -> _QFactorProduct | None:
    """Return a positive multiple of (Q1 - Q2)² as one product; None unless one factor differs.

    Then Q1 - Q2 is the product with that factor's difference in its place, which is often sparse.
    """
    one, other = _QFactorProduct(graph), _QFactorProduct(graph)
    one.add(first, members, switched)
    other.add(second, members, switched)
    if [own.scope for own in one.factors] != [own.scope for own in other.factors]:
        return None
    changed = [at for at, own in enumerate(one.factors) if own != other.factors[at]]
    if len(changed) != 1:
        return None
    [at], count = changed, len(one.factors)
    ours, theirs = one.factors[at].entries, other.factors[at].entries
    difference = {
        key: gap
        for key in ours | theirs
        if (gap := ours.get(key, 0) * other.denominator - theirs.get(key, 0) * one.denominator)
    }
    common = gcd(*difference.values())
    difference = {key: gap // common for key, gap in difference.items()}
    one.add(first, members, switched)
    for place in at, at + count:
        one.factors[place] = Factor(one.factors[place].scope, difference)
    return one


def _connected_variables(changed: Sequence[Sequence[str]], *models: FiniteModel) -> set[str]:
    """Return the variables that a path of any direction connects to a district in `changed`.

    Every table factorises into a part over these variables and a part on which the models agree.
    """
    links: dict[str, list[str]] = {}
    for wiring in (model.wiring for model in models):
        for name in wiring.nodes:
            links.setdefault(name, []).extend(wiring.parents[name] + wiring.children[name])
    return reach(links, [name for district in changed for name in district])


def _same_table(
    first: FiniteModel, second: FiniteModel, given: Distribution, joined: Container[str]
) -> bool:
    """Whether the models agree on the table `given`, restricted to the variables in `joined`.

    A marginal, conditional or incomplete table can agree although the Q-factors do not.
    """
    held, known, shown = (
        [name for name in names if name in joined]
        for names in (given.do, given.given, given.variables)
    )
    names = known + shown
    count = prod([len(first.levels(name)) for name in names + held])
    steps = 100 * count  # A cell costs about a hundred multiplications.
    if count > _MAX_CELLS_TO_LIST and not given.gaps:
        with suppress(LimitError):
            return _same_table_by_squares(first, second, given, joined, min(steps, MAX_STEPS))
    exact_budget().spend(steps)

    def seen(model: FiniteModel, do: dict[str, Level]) -> dict[Any, Fraction]:
        totals, cells = table(model, known, do), dict[Any, Fraction]()
        for key, chance in table(model, names, do).items():
            cell = do | dict(zip(names, key, strict=True))
            fixed = given.frozen.values.items()
            if all(Literal(cell[name]) is level for name, level in fixed if name in cell):
                gaps = [x for x, r in given.gaps if r in cell and Literal(cell[r]) is not RECORDED]
                row = tuple([None if name in gaps else cell[name] for name in names])
                cells[row] = cells.get(row, 0) + chance / totals[key[: len(known)]]
        return cells

    settings = (dict(zip(held, v, strict=True)) for v in product(*map(first.levels, held)))
    return all(seen(first, do) == seen(second, do) for do in settings)


def _same_table_by_squares(
    first: FiniteModel, second: FiniteModel, given: Distribution, joined: Container[str], steps: int
) -> bool:
    """Whether the models agree on the table `given` = P(a | b), without listing its cells.

    Tests that the sum of (P1(a, b) P2(b) - P2(a, b) P1(b))² is 0. Raises `LimitError` after
    `steps`.
    """
    budget, fixed = exact_budget(steps), given.frozen.values
    cell, condition = (
        [name for name in names if name in joined]
        for names in (given.given + given.variables, given.given)
    )

    def inner(*sides: tuple[FiniteModel, FiniteModel]) -> Fraction:
        terms = _QFactorProduct(Diagram([*cell, *given.do]))
        for top, bottom in sides:
            terms.add(top, cell)
            terms.add(bottom, condition, visible={*condition, *given.do})
        for name in (*cell, *given.do):
            terms.sizes[name] = len(own := first.levels(name))
            seen = {(v,): 1 for v in own if fixed.get(name, Literal(v)) is Literal(v)}
            terms.factors.append(Factor((name,), seen))
        total = contract(terms.factors, (), terms.sizes, budget).get((), 0)
        return Fraction(total, terms.denominator)

    one, other = (first, second), (second, first)
    return inner(one, one) + inner(other, other) == 2 * inner(one, other)


def _table_text(given: Distribution) -> str:
    """Return a table as text for an error message, such as `P(X*, Y | do(Z), S=1)`."""
    names = {name: name for name in given.variables + given.do + given.given}
    names |= {name: f"{name}*" for name, _ in given.gaps}
    names |= {name: f"{name}={level.fields[0]}" for name, level in given.frozen.values.items()}
    shown, held, known = (
        [names[name] for name in part] for part in (given.variables, given.do, given.given)
    )
    conditions = [f"do({', '.join(held)})"] * bool(held) + known
    listed = ", ".join(shown[:8]) + ", ..." * (len(shown) > 8)
    return f"P({listed} | {', '.join(conditions)})" if conditions else f"P({listed})"
