"""What each named effect means, as arithmetic on nested counterfactuals.

Effects are defined on the graph with its latent nodes still in it: a path through a hidden
mediator is a path.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from causalsym.errors import QueryError
from causalsym.language.diagram import Diagram, reach
from causalsym.language.expressions import (
    Effect,
    Expectation,
    Probability,
    free_symbols,
    fresh,
    is_leaf,
    parts_of,
    product,
    subtract,
    sum_over,
)
from causalsym.language.node import replace
from causalsym.language.terms import (
    Event,
    Expr,
    Symbol,
    Value,
    Variable,
    events_in,
    world_of,
)

KINDS = {
    "TE": "total effect",
    "ETT": "effect of treatment on the treated",
    "LATE": "local average treatment effect",
    "CDE": "controlled direct effect",
    "NDE": "natural direct effect",
    "NIE": "natural indirect effect",
    "IDE": "interventional direct effect",
    "IIE": "interventional indirect effect",
    "SE": "effect along a subgraph",
    "PSE": "path-specific effect",
    "PN": "probability of necessity",
    "PS": "probability of sufficiency",
    "PNS": "probability of necessity and sufficiency",
}


def expand(expression: Expr, graph: Diagram | None) -> Expr:
    """Return `expression` with every named effect replaced by its definition."""
    effects = [node for node in parts_of(expression) if isinstance(node, Effect)]
    if not effects:
        return expression
    return replace(expression, {effect: define(effect, graph) for effect in effects}, is_leaf)


def outcome_of(effect: Effect) -> str:
    """Return the name of the effect's outcome variable."""
    outcome = effect.outcome
    return outcome.name if isinstance(outcome, Variable) else outcome.variable.name


def mediators_of(effect: Effect, graph: Diagram | None) -> tuple[str, ...]:
    """Return the mediators that the effect names, or else the outcome's other parents.

    The default leaves out the treatment, and for IDE and IIE all that the treatment cannot affect.
    """
    if effect.mediators:
        return effect.mediators
    graph = _require_graph(effect, graph)
    parents: Sequence[str] = graph.parents[outcome_of(effect)]
    if effect.kind in ("IDE", "IIE"):  # Drawing a mere confounder afresh would change the question.
        parents = _affected_parents(effect, graph).get(outcome_of(effect), [])
    return tuple(parent for parent in parents if parent != effect.treatment)


def compliers(
    treatment: str, active: Value, reference: Value, instrument: str, high: Value, low: Value
) -> tuple[Event, Event]:
    """Return the events that define compliers: `X_<Z=high>=active` and `X_<Z=low>=reference`."""
    return (
        Event(Variable(treatment, world_of({instrument: high})), active),
        Event(Variable(treatment, world_of({instrument: low})), reference),
    )


def instrument_of(effect: Effect) -> tuple[str, Value, Value]:
    """Return a LATE's instrument: its name, the value that encourages treatment, and the other."""
    match [pair for event in effect.given[:2] for pair in event.variable.world.constants.items()]:
        case [(name, high), (_, low)] if effect.given[:2] == compliers(
            effect.treatment, effect.active, effect.reference, name, high, low
        ):
            return name, high, low
    raise QueryError("the first conditions of a LATE must name its compliers")


def define(effect: Effect, graph: Diagram | None) -> Expr:
    """Return the definition of a named effect, in probabilities or means of counterfactuals.

    For example, `TE(x, x*; Y)` is `E[Y_<x>] - E[Y_<x*>]`.
    """
    _check_roles(effect)
    treatment, x, reference = effect.treatment, effect.active, effect.reference
    outcome = outcome_of(effect)

    def under(value: Value, others: Mapping[str, Value | Variable] | None = None) -> Variable:
        """Return the outcome with the treatment set to `value`, and `others` set too."""
        return Variable(outcome, world_of({treatment: value, **(others or {})}))

    def mean(variable: Variable, *given: Event) -> Expr:
        """Return the conditional mean of `variable`, or the probability of the outcome's event."""
        if isinstance(effect.outcome, Event):
            return Probability((Event(variable, effect.outcome.value),), given + effect.given)
        return Expectation(variable, given + effect.given)

    def natural(value: Value) -> dict[str, Value | Variable]:
        """Return settings that give each mediator its natural value under treatment `value`."""
        world = world_of({treatment: value})
        return {name: Variable(name, world) for name in mediators_of(effect, graph)}

    match effect.kind:
        case "ETT":
            treated = Event(Variable(treatment), x)
            return subtract(mean(under(x), treated), mean(under(reference), treated))
        case "CDE":
            held = effect.held.values
            return subtract(mean(under(x, held)), mean(under(reference, held)))
        case "IDE" | "IIE":
            drawn = {
                name: fresh(
                    graph.symbol(name) if graph else Symbol(name, name.lower()),
                    free_symbols(effect),
                )
                for name in mediators_of(effect, graph)
            }

            def chance(value: Value) -> Expr:
                events = events_in(world_of({treatment: value}), drawn)
                return Probability(events, effect.given) if events else product(())

            base = mean(under(reference, drawn))
            if effect.kind == "IDE":
                factors = subtract(mean(under(x, drawn)), base), chance(reference)
            else:
                factors = base, subtract(chance(x), chance(reference))
            return sum_over(drawn.values(), product(factors))
        case "PN" | "PS" | "PNS":
            return _probability_of_causation(effect, under(x), under(reference))
        case "TE" | "LATE":
            changed = under(x)
        case "NDE":
            changed = under(x, natural(reference))
        case "NIE":
            changed = under(reference, natural(x))
        case "SE":
            changed = _outcome_along_edges(effect, _require_graph(effect, graph))
        case "PSE":
            changed = _outcome_along_paths(effect, _require_graph(effect, graph))
        case _:
            raise QueryError(f"{effect.kind} is not a known effect")
    return subtract(mean(changed), mean(under(reference)))


def _check_roles(effect: Effect) -> None:
    """Raise a `QueryError` if one variable has two roles, such as treatment and mediator."""
    names = [effect.treatment, outcome_of(effect), *effect.mediators, *effect.held.values]
    if effect.kind == "LATE" and (instrument := instrument_of(effect)[0]) in names:
        raise QueryError(f"the instrument {instrument} cannot be the treatment or the outcome too")
    seen = set()
    for name in names:
        if name in seen:
            raise QueryError(
                f"{effect.kind} names {name} twice: the treatment, the outcome and each "
                "mediator must be different variables"
            )
        seen.add(name)


def _require_graph(effect: Effect, graph: Diagram | None) -> Diagram:
    if graph is None:
        advice = "" if effect.paths else "; or name its mediators"
        raise QueryError(f"this {effect.kind} needs a graph to mean anything{advice}")
    graph.require([effect.treatment, outcome_of(effect)])
    return graph


def _probability_of_causation(effect: Effect, treated: Variable, untreated: Variable) -> Expr:
    """Return the definition of PN, PS or PNS. `treated` is Y_<x>, and `untreated` is Y_<x*>."""
    if not isinstance(effect.outcome, Event) or effect.other_outcome is None:
        raise QueryError(f"{effect.kind} takes two values of the outcome: (x, x*; y, y*)")
    treatment = Variable(effect.treatment)
    happens = Event(treated, effect.outcome.value)
    fails = Event(untreated, effect.other_outcome)
    if effect.kind == "PNS":
        return Probability((happens, fails), effect.given)
    if effect.kind == "PN":
        seen = Event(treatment, effect.active), effect.outcome
        return Probability((fails,), seen + effect.given)
    seen = Event(treatment, effect.reference), Event(effect.outcome.variable, effect.other_outcome)
    return Probability((happens,), seen + effect.given)


def _checked_edges(effect: Effect, graph: Diagram) -> set[tuple[str, str]]:
    """Return the edges on the effect's paths. Raise a `QueryError` if the graph lacks one."""
    known = set(graph.directed)
    edges = [edge for path in effect.paths for edge in pairwise(path)]
    for parent, child in edges:
        if (parent, child) not in known:
            raise QueryError(f"{effect.kind} names {parent} -> {child}, which the graph lacks")
    return set(edges)


def _with_parents_set(
    name: str,
    changed: Mapping[str, Value | Variable],
    effect: Effect,
    parents: Sequence[str],
) -> Variable:
    """Return the counterfactual `name` with parents set as in `changed`.

    Its other `parents` take the values that they have under the reference treatment x*.
    """
    reference = world_of({effect.treatment: effect.reference})
    usual = {
        parent: effect.reference if parent == effect.treatment else Variable(parent, reference)
        for parent in sorted(parents, key=lambda parent: parent != effect.treatment)
    }
    return Variable(name, world_of({**usual, **changed}) if changed else reference)


def _affected_parents(effect: Effect, graph: Diagram) -> dict[str, list[str]]:
    """Map the treatment and each descendant to its parents among those same variables.

    Other parents need no subscript, since the treatment cannot affect them.
    """
    affected = reach(graph.children, [effect.treatment])
    return {v: [p for p in graph.parents[v] if p in affected] for v in graph.ordered(affected)}


def _outcome_along_edges(effect: Effect, graph: Diagram) -> Variable:
    """Return SE's nested counterfactual outcome: x acts along the named edges, x* elsewhere."""
    edges = _checked_edges(effect, graph)
    changed: dict[str, Value | Variable] = {effect.treatment: effect.active}
    for name, parents in _affected_parents(effect, graph).items():
        carried = {p: changed[p] for p in parents if p in changed and (p, name) in edges}
        if carried:
            changed[name] = _with_parents_set(name, carried, effect, parents)
    result = changed.get(outcome_of(effect))
    return (
        result
        if isinstance(result, Variable)
        else _with_parents_set(outcome_of(effect), {}, effect, ())
    )


def _outcome_along_paths(effect: Effect, graph: Diagram) -> Variable:
    """Return PSE's nested counterfactual outcome: x acts along the named paths, x* elsewhere."""
    _checked_edges(effect, graph)
    outcome = outcome_of(effect)
    # A tree of path suffixes: each entry is a variable and the entries of its parents.
    suffixes: list[tuple[str, dict[str, int]]] = [(outcome, {})]
    for path in effect.paths:
        if path[0] != effect.treatment or path[-1] != outcome:
            raise QueryError(
                f"the path {' -> '.join(path)} must lead from {effect.treatment} to {outcome}"
            )
        at = 0
        for name in reversed(path[:-1]):
            at = suffixes[at][1].setdefault(name, len(suffixes))
            if at == len(suffixes):
                suffixes.append((name, {}))
    parents = _affected_parents(effect, graph)
    terms: dict[int, Variable] = {}
    for at, (name, before) in reversed(list(enumerate(suffixes))):
        if name != effect.treatment:
            carried = {p: terms.get(entry, effect.active) for p, entry in before.items()}
            terms[at] = _with_parents_set(name, carried, effect, parents.get(name, ()))
    return terms[0]
