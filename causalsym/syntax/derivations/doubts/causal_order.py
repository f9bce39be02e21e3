"""The causal order that a derivation with no graph implies.

Under `treatment: A_0, A_1`, no author means to allow that A_1 causes A_0. Like a tacit premise (see
`structural`), the order proves no step, but a step is refuted only in a model that follows it.
An *outcome* is a variable with potential outcomes. A *covariate* is a variable that an assumption
conditions on, and that is not a treatment.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, pairwise, permutations, product

from causalsym.language.diagram import Diagram, Edge, reach
from causalsym.language.expressions import Term
from causalsym.language.node import Node, postorder
from causalsym.language.premises import Premises
from causalsym.language.statements import Independence
from causalsym.language.terms import Expr, Variable
from causalsym.syntax.names import SHORT, Names


def implied_order(steps: Iterable[Expr], premises: Premises, names: Names) -> Diagram:
    """Return a graph of the text's variables, in which X -> Y says that Y does not cause X.

    Where two signs of the order conflict, the header wins over the time indices, and both win over
    the subscripts: `L_1^{a_0, a_1}` does not put A_1 before L_1.
    """
    parts = [part for root in (*steps, *premises.assumptions) for part in postorder(root)]
    variables = [part for part in parts if isinstance(part, Variable)]
    # A conditional term under do() puts subscripts on its conditions, which are not outcomes.
    conditions = {v for part in parts if isinstance(part, Term) for v in conditioned_on(part)}
    about = {v for part in parts if isinstance(part, Term) for v in part.subjects}
    potential = [v for v in variables if v in about or v not in conditions]
    subscripts = dict.fromkeys((x, v.name) for v in potential for x in v.world.values)
    treatments = dict.fromkeys([*names.treatments, *(x for v in variables for x in v.world.values)])
    outcomes = dict.fromkeys(name for _, name in subscripts)
    assumed = (part for stated in premises.assumptions for part in postorder(stated))
    given = (v.name for part in assumed for v in conditioned_on(part))
    covariates = dict.fromkeys(name for name in given if name not in treatments)
    nodes = dict.fromkeys([*covariates, *(v.name for v in variables), *premises.levels])
    nodes = dict.fromkeys([*(v for v in nodes if v not in treatments), *treatments])
    causes = [name for name in names.treatments if name not in names.mediators]
    edges = chain(
        premises.monotone,
        pairwise(causes),
        pairwise(names.mediators),
        _in_time(nodes, treatments, outcomes),
        product(causes, names.mediators),
        (edge for edge in subscripts if edge[::-1] not in subscripts),
        product([name for name in covariates if name not in outcomes], outcomes),
        product(covariates, [name for name in outcomes if name not in covariates]),
        product(names.treatments, [v for v in outcomes if v not in (*covariates, *treatments)]),
    )
    return Diagram(nodes, _without_cycles(edges))


def conditioned_on(part: Node) -> Sequence[Variable]:
    """Return the variables that a term or an independence conditions on; none for other nodes."""
    if isinstance(part, Independence):
        return [*part.given, *(event.variable for event in part.at)]
    return [event.variable for event in part.given] if isinstance(part, Term) else ()


def _in_time(
    nodes: Iterable[str], treatments: Collection[str], outcomes: Collection[str]
) -> Iterator[Edge]:
    """Yield the pairs (earlier, later) of variables that time indices put in order.

    Digits are times if a treatment has one, and otherwise only among the outcomes. Within a period
    the treatment comes before Y and M, and after the other variables, as `L_k` is before `A_k`.
    """
    matches = ((name, SHORT.fullmatch(name)) for name in nodes)
    times = {
        name: (int(found[2]), 1 if name in treatments else 2 * (found[1] in ("Y", "M")))
        for name, found in matches
        if found and found[2]
    }
    if times.keys().isdisjoint(treatments):
        times = {name: time for name, time in times.items() if name in outcomes}
    return ((a, b) for a, b in permutations(times, 2) if times[a] < times[b])


def _without_cycles(edges: Iterable[Edge]) -> list[Edge]:
    """Return `edges` without each edge that would close a cycle with those kept before it."""
    children: dict[str, list[str]] = {}
    for cause, effect in dict.fromkeys(edges):
        children.setdefault(cause, [])
        children.setdefault(effect, [])
        if cause not in reach(children, [effect]):
            children[cause].append(effect)
    return [(cause, effect) for cause, effects in children.items() for effect in effects]
