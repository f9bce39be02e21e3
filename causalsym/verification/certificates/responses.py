"""Moves that write a joint probability in potential outcomes, and split it by assumptions.

By consistency, each variable gets the longest subscript that the step or the assumptions give it.
An assumed independence then splits the probability, once its conditions have been summed in.
Splitting again and again gives decomposition, weak union and contraction.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from causalsym.kernel.assumptions import instances
from causalsym.kernel.events import drop_redundant_subscripts
from causalsym.kernel.shapes import same_set, sort_settings
from causalsym.language import expressions as e
from causalsym.language.diagram import walk
from causalsym.language.node import Node, postorder, replace
from causalsym.language.one_world import as_probability
from causalsym.language.statements import Always, Independence
from causalsym.language.terms import Event, Expr, Variable, world_of
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.laws import Events, joint, widened, without
from causalsym.verification import moves
from causalsym.verification.certificates.forms import Form
from causalsym.verification.certificates.monomials import events_on
from causalsym.verification.state import SearchState


def merge_values(part: Expr, form: Form) -> Rewrite | None:
    """Simplify two values for one variable: P(V=a, V=b) = 1[a = b] P(V=a).

    An indicator 1[a = b] becomes 0 if a side condition says that a and b differ.
    """
    state = form.state
    if isinstance(part, e.Indicator):
        return _different_values(part, state)
    if not isinstance(part, e.Probability):
        return None
    for event in part.events:
        rest, variable = without(part.events, event), event.variable
        held = [variable.world.constants.get(variable.name)]
        for value in filter(None, held + [x.value for x in rest if x.variable is variable]):
            merged = e.Product((e.Indicator(value, event.value), joint(rest)))
            if state.holds("consistency", part, merged):
                return start(part).by("consistency", merged)
    return None


def _different_values(part: e.Indicator, state: SearchState) -> Rewrite | None:
    """Rewrite 1[x = x'] to 0 under the side condition x != x', by way of P(x, x') / P(x)."""
    for pair in state.premises.comparisons:
        if {pair.left, pair.right} == set(part.fields):
            name = next(iter(e.free_symbols(part))).variable
            one, both = (
                joint(tuple([Event(Variable(name), v) for v in part.fields[:n]])) for n in (1, 2)
            )
            zero = start(e.Product((part, one))).by("consistency", both).by("consistency", e.ZERO)
            ratio = start(part).by("algebra", e.Ratio(zero.start, one))
            return ratio.at([0], zero).by("algebra", e.ZERO)
    return None


def unnest(part: Expr, form: Form) -> Rewrite | None:
    """Remove a nested counterfactual: P(Y_<M_<a>> = y) = sum_<m> P(Y_<m> = y, M_<a> = m)."""
    if not isinstance(part, e.Probability):
        return None
    for inner in (held for v in part.variables for held in v.world.values.values()):
        if isinstance(inner, Variable):
            known = [event for event in part.events if event.variable is inner]
            added = () if known else events_on([inner], [part], form.state)
            value = (known or added)[0].value
            events = [
                x if x.variable is inner else Event(replace(x.variable, {inner: value}), x.value)
                for x in part.events
            ]
            if form.state.holds(
                "consistency", joint(part.events + added), joint((*events, *added))
            ):
                return laws.refine(part.events, added, joint((*events, *added)))
    return None


class Subscripts:
    """The move that lengthens a variable's subscript by consistency, as from Y to Y_<x>.

    It aims at the subscripts that the same variable has somewhere in `nodes`.
    """

    def __init__(self, nodes: Sequence[Node]) -> None:
        self._sets: dict[str, dict[frozenset[str], list[str]]] = {}
        for node in (part for root in nodes for part in postorder(root)):
            if isinstance(node, Variable) and node.name not in node.world.values:
                names = list(node.world.values)
                self._sets.setdefault(node.name, {}).setdefault(frozenset(names), names)
        self._excluded: set[tuple[str, frozenset[str]]] = set()
        """The subscripts of equations such as Y(0, w) = Y(1, w), by which Y(w) is either side."""
        for node in nodes:
            if isinstance(node, Always) and isinstance(node.claim, e.Indicator):
                kinds = [(x.variable.name, frozenset(x.variable.world.values)) for x in node.events]
                self._excluded.update(kinds if kinds[1:] == kinds[:1] else ())
        for name, own in self._sets.items():
            # Variables that set each other would get longer subscripts without end.
            for key in [key for key in own if any(name in self._causes(v) for v in key)]:
                del own[key]

    def _causes(self, name: str) -> list[str]:
        """Return the variables in the subscripts of `name`, those in theirs, and so on."""
        causes = defaultdict(list, {v: [*chain(*own.values())] for v, own in self._sets.items()})
        return list(walk([name], causes))[1:]

    def __call__(self, part: Expr, form: Form) -> Rewrite | None:
        if not isinstance(part, e.Probability):
            return None
        # Causes come last, so that they are still as they were observed when an effect needs them.
        for event in sorted(part.events, key=lambda x: -len(self._causes(x.variable.name))):
            variable = event.variable
            for names in sorted(self._sets.get(variable.name, {}).values(), key=len, reverse=True):
                if set(names) > variable.world.values.keys() and (
                    found := self._extend_subscript(part, event, names, form)
                ):
                    return found
        return None

    def _extend_subscript(
        self, part: e.Probability, event: Event, names: list[str], form: Form
    ) -> Rewrite | None:
        """Rewrite `part` so that the subscript of `event` sets all of `names`; or return None.

        A variable of `names` on which `part` has no event is summed in, unless `split` would
        take it out again.
        """
        world, state = event.variable.world, form.state
        causes = [Variable(name, world) for name in names if name not in world.values]
        seen = {
            x.variable: x.value for x in (*drop_redundant_subscripts(part.events), *part.events)
        }
        named = moves.as_named(part, causes, state)
        seen |= {x.variable: x.value for x in named}
        lacking = [cause for cause in causes if cause not in seen]
        is_excluded = (event.variable.name, frozenset(names)) in self._excluded
        if (
            not is_excluded
            and world.settings
            and any(
                frozenset(world.values) not in self._sets.get(cause.name, ()) for cause in lacking
            )
        ):
            return None
        added = events_on(lacking, [part], state)
        seen |= {x.variable: x.value for x in added}
        longer = world_of({**world.values, **{cause.name: seen[cause] for cause in causes}})
        new = sort_settings(Event(Variable(event.variable.name, longer), event.value))
        closed = joint((*[new if x is event else x for x in part.events], *added))
        if not state.holds("consistency", joint(part.events + added), closed):
            return None
        apart = added and "assumption" in state.rules and split(closed, form)
        factors = e.terms_in(apart.end) if apart else ()
        if any(same_set(as_probability(factor).events, part.events) for factor in factors):
            return None
        return laws.refine(part.events, added, closed)


def split(part: Expr, form: Form) -> Rewrite | None:
    """Rewrite P(a, b) as sum_<c> P(a, c) P(b, c) / P(c), if a ⫫ b given c is assumed."""
    if not isinstance(part, e.Probability) or len(part.events) < 2:
        return None
    state = form.state
    stated = [node for node in state.premises.assumptions if isinstance(node, Independence)]
    # Those with the most conditions go first, before the others take the conditions away.
    for source in sorted(stated, key=lambda node: -len(node.given + node.at)):
        for instance, left, right, given in _covering(source, part, state):
            known = {event.variable for event in given}
            lacking = [variable for variable in instance.given if variable not in known]
            absent = tuple([event for event in instance.at if event not in given])
            if (lacking and _is_circular(source, stated)) or known & {x.variable for x in absent}:
                continue
            added = events_on(lacking, [part], state)
            apart = moves.separate(left, right, given + added + absent, state)
            if apart and absent:
                inserted = _insert_independent(left + right, absent, given + added, state)
                apart = inserted and inserted.within(apart)
            if apart:
                whole = widened(left + right + given, added).within(
                    start(joint(left + right + given + added))
                    .by("algebra", apart.start)
                    .then(apart)
                )
                return start(part).by("consistency", whole.start).then(whole)
    return None


def _covering(
    source: Independence, part: e.Probability, state: SearchState
) -> Iterator[tuple[Independence, Events, Events, Events]]:
    """Yield each instance of `source` that covers all events of `part`.

    Each comes with those events divided into its left side, right side and conditions.
    """
    sides = source.left, source.right, source.given + tuple([x.variable for x in source.at])
    names = [{variable.name for variable in side} for side in sides]
    ours = {variable.name for variable in part.variables}
    if (
        source.cut_in
        or source.cut_out
        or not (ours <= set().union(*names) and ours & names[0] and ours & names[1])
    ):
        return
    for instance in instances(sort_settings(source), part):
        state.spend(len(part.events))
        groups = (
            instance.left,
            instance.right,
            (*instance.given, *[x.variable for x in instance.at]),
        )
        events = moves.as_named(part, [variable for group in groups for variable in group], state)
        left, right, given = (tuple([x for x in events if x.variable in g]) for g in groups)
        if left and right and len(left + right + given) == len(events):
            yield instance, left, right, given


def _is_circular(source: Independence, stated: Sequence[Independence]) -> bool:
    """Whether `source` and another independence each condition on a variable the other splits.

    Summing in the conditions of both would never end.
    """

    def needs(one: Independence, other: Independence) -> bool:
        conditions = {variable.name for variable in one.given}
        return any(variable.name in conditions for variable in other.left + other.right)

    return any(needs(source, other) and needs(other, source) for other in stated)


def _insert_independent(
    events: Events, absent: Events, given: Events, state: SearchState
) -> Rewrite | None:
    """Rewrite P(a, c) as P(a, c, d) P(c) / P(d, c), if a ⫫ d given c is assumed.

    Here a is `events`, c is `given` and d is `absent`.
    """
    if not (apart := moves.separate(events, absent, given, state)):
        return None
    scale = e.Ratio(joint(given), joint(absent + given))
    wider = start(joint(events + given)).by("algebra", e.Product((apart.end, scale)))
    return wider.at([0], apart.backwards().by("algebra", joint(events + given + absent)))
