"""Proving one probability or mean equal to another, by a short chain of rules."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from typing import cast

from causalsym.kernel.laws import Subject, laws_about
from causalsym.kernel.shapes import head, same_set, sort_settings
from causalsym.language import expressions as e
from causalsym.language.budget import Budget
from causalsym.language.premises import Premises
from causalsym.language.statements import Equality
from causalsym.language.terms import Expr, Value, Variable, World, events_in, values_of, world_of
from causalsym.rewriting.builder import Rewrite, start
from causalsym.verification.state import SearchState

MAX_TERMS_TRIED = 60
"""The most intermediate terms tried in a do-calculus search between two terms."""

_ON_EVENTS = laws_about(Subject.EVENTS)

Role = tuple[str, Value] | None
"""How a variable stands right of the bar: "do" or "see" with a value, or not at all."""


def one_rule(left: Expr, right: Expr, state: SearchState) -> Rewrite | None:
    """Prove `left = right` by a single use of one allowed rule, or return None."""
    terms = isinstance(left, e.Term) and isinstance(right, e.Term)
    other_events = terms and not same_set(left.children(), right.children())
    for rule in state.rules:
        if (rule in _ON_EVENTS or not other_events) and state.holds(rule, left, right):
            return start(left).by(_best_name(rule, left, right, state), right)
    return None


def _best_name(rule: str, left: Expr, right: Expr, state: SearchState) -> str:
    """The textbook name for a use of `rule`, where one kernel rule goes by several names."""
    terms = isinstance(left, e.Term) and isinstance(right, e.Term)
    if rule == "consistency" and "exclusion" in state.rules and terms:
        bare = SearchState(replace(state.premises, graph=None), (), 100)
        return rule if bare.holds(rule, left, right) else "exclusion"
    means = {e.Expectation in map(type, e.terms_in(side)) for side in (left, right)}
    return "expectation" if rule == "chain rule" and len(means) > 1 else rule


def outcomes(term: e.Term) -> frozenset[tuple[str, Value]]:
    """The variables and values left of the bar, without their subscripts."""
    return frozenset((event.variable.name, event.value) for event in head(term))


def link(left: e.Term, right: e.Term, state: SearchState) -> Rewrite | None:
    """Prove two terms equal by one rule, or by a short chain that keeps their outcomes; or None."""
    found = one_rule(left, right, state)
    if found or outcomes(left) != outcomes(right):
        return found
    return (
        _by_do_calculus(left, right, state)
        or _through_one_world(left, right, state)
        or _outcomes_then_conditions(left, right, state)
    )


def _through_one_world(left: e.Term, right: e.Term, state: SearchState) -> Rewrite | None:
    """Prove a cross-world term equal to `right` by way of a term in a single world.

    One rule drops the nested subscripts, and the do-calculus does the rest.
    """
    settings = left.variables[0].world.settings
    world = World(tuple([s for s in settings if not isinstance(s.value, Variable)]))
    if left.world is None and (middle := in_world(right, world)):
        first = one_rule(left, middle, state)
        rest = first and _by_do_calculus(middle, right, state)
        return first and rest and first.within(rest)
    return None


def _outcomes_then_conditions(left: e.Term, right: e.Term, state: SearchState) -> Rewrite | None:
    """Prove two terms equal by changing the outcomes and the conditions in separate steps."""
    every = tuple(dict.fromkeys(left.given + right.given))
    shared = tuple([event for event in left.given if event in right.given])
    for given in dict.fromkeys([right.given, left.given, shared, every]):
        stops = [left, *(type(t)(t.fields[0], given) for t in (left, right)), right]
        rewrite = start(left)
        for stop in stops[1:]:
            if stop is not rewrite.end:
                if not (found := one_rule(rewrite.end, stop, state)):
                    break
                rewrite = rewrite.within(found)
        else:
            return rewrite
    return None


def _roles(term: e.Term, world: World) -> dict[str, Role]:
    """Return each variable's role right of the bar, if `term` had the intervention `world`.

    The intervention overrides a condition on the same variable.
    """
    roles: dict[str, Role] = {name: ("see", v) for name, v in values_of(term.given).items()}
    return roles | {name: ("do", cast(Value, v)) for name, v in world.values.items()}


def _with_roles(term: e.Term, roles: dict[str, Role]) -> e.Term:
    """Return a term with the outcomes of `term`, and interventions and conditions from `roles`."""
    did, saw = ({v: r[1] for v, r in roles.items() if r and r[0] == how} for how in ("do", "see"))
    world = sort_settings(world_of(did))
    if isinstance(term, e.Expectation):
        return e.Expectation(Variable(term.of.name, world), events_in(world, saw))
    return e.Probability(events_in(world, values_of(term.events)), events_in(world, saw))


def _rule_between(before: Role, after: Role) -> str | None:
    """Return the do-calculus rule that changes one role to the other; None if the values differ."""
    if before and after:
        return "rule 2" if before[1] is after[1] else None
    return "rule 1" if (before or after or "?")[0] == "see" else "rule 3"


def _changes(now: dict[str, Role], goal: dict[str, Role]) -> Iterator[tuple[str, dict[str, Role]]]:
    """Yield do-calculus moves from the roles `now` towards `goal`, as (rule, changed roles).

    Moves of groups of variables come first, then of single variables, then detours.
    """
    groups: dict[tuple[str | None, ...], dict[str, Role]] = {}
    for name, role in goal.items():
        if role != (here := now[name]):
            kinds = (r[0] if r else None for r in (here, role))
            groups.setdefault((_rule_between(here, role), *kinds), {})[name] = role
    for (rule, *_), group in groups.items():
        if rule:
            yield rule, group
    for (rule, *_), group in groups.items():
        for name, role in group.items() if rule and len(group) > 1 else ():
            yield rule or "", {name: role}
    for name in (name for group in groups.values() for name in group):
        values = dict.fromkeys(role[1] for role in (now[name], goal[name]) if role)
        for role in [None, *((how, value) for value in values for how in ("do", "see"))]:
            if role not in (now[name], goal[name]) and (rule := _rule_between(now[name], role)):
                yield rule, {name: role}


def _by_do_calculus(left: e.Term, right: e.Term, state: SearchState) -> Rewrite | None:
    """Search for a chain of do-calculus rules from `left` to `right`; None if none is found."""
    if left.world is None or right.world is None:
        return None
    first, goal = _roles(left, left.world), _roles(right, right.world)
    absent: dict[str, Role] = dict.fromkeys([*first, *goal])
    first, goal = absent | first, absent | goal
    seen = {tuple(first.values())}
    # Depth first, since the first moves offered are those that lead straight to the goal.
    stack = [(start(left), first, _changes(first, goal))]
    terms = Budget(MAX_TERMS_TRIED)
    while stack and terms.left > 0:
        rewrite, now, changes = stack[-1]
        for rule, change in changes:
            roles = now | change
            if rule in state.rules and tuple(roles.values()) not in seen:
                terms.record()
                term = right if roles == goal else _with_roles(left, roles)
                if state.holds(rule, rewrite.end, term):
                    if term is right:
                        return rewrite.by(rule, term)
                    seen.add(tuple(roles.values()))
                    stack.append((rewrite.by(rule, term), roles, _changes(roles, goal)))
                    break
        else:
            stack.pop()
    return None


def own_terms(side: Expr, other: Expr) -> list[e.Term]:
    """The terms of `side` that `other` lacks."""
    shared = set(e.terms_in(other))
    return [term for term in e.terms_in(side) if term not in shared]


def partners(side: Expr, goal: Expr, premises: Premises) -> Iterator[tuple[e.Term, list[e.Term]]]:
    """Yield each term of `side` that `goal` lacks, with the terms of `goal` it may have become."""
    terms = dict.fromkeys(own_terms(goal, side) + e.terms_in(goal))
    # An assumed equality may join any two terms; every other rule keeps the outcomes.
    key = (lambda _: None) if Equality in map(type, premises.assumptions) else outcomes
    alike: dict[object, list[e.Term]] = {}
    for term in terms:
        alike.setdefault(key(term), []).append(term)
    return ((term, alike.get(key(term), [])) for term in own_terms(side, goal))


def worlds_of(left: Expr, right: Expr) -> list[World]:
    """The interventions of the terms in which the sides differ, largest first."""
    terms = own_terms(left, right) + own_terms(right, left)
    worlds = dict.fromkeys(term.world for term in terms if term.world and term.world.settings)
    return sorted(worlds, key=lambda world: -len(world.settings))


def in_world(term: e.Term, world: World) -> e.Term | None:
    """Return `term` under the intervention `world`, without conditions on what that sets.

    None if `term` is cross-world or already has that intervention, or if an outcome would be set.
    """
    if term.world in (None, world) or any(v.variable.name in world.values for v in head(term)):
        return None
    return _with_roles(term, _roles(term, world))


def pad(part: Expr, state: SearchState) -> Rewrite | None:
    """Add a condition by rule 1 where that lets the chain rule join two factors of a product."""
    terms = [f for f in e.factors_of(part) if isinstance(f, e.Term) and f.world is not None]
    for later, earlier in permutations(terms, 2):
        if isinstance(earlier, e.Probability) and not set(earlier.events).isdisjoint(later.given):
            state.spend(len(terms))
            for term, events in (later, earlier.events + earlier.given), (earlier, later.given):
                extra = tuple([event for event in events if event.variable not in term.variables])
                longer = type(term)(term.fields[0], term.given + extra)
                if extra and state.holds("rule 1", term, longer):
                    return start(part).within(start(term).by("rule 1", longer))
    return None
