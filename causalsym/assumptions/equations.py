"""Solving an assumed equation, such as parallel trends, for a term that no table gives."""

from collections.abc import Iterator

from causalsym.assumptions.terms import AssumingSolver
from causalsym.kernel.assumptions import instances
from causalsym.kernel.shapes import head, sort_settings
from causalsym.language import expressions as e
from causalsym.language.effects import expand
from causalsym.language.node import Node, replace
from causalsym.language.proofs import Grain
from causalsym.language.statements import Equality
from causalsym.language.terms import Event, Expr, Literal
from causalsym.language.types import named_levels
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, inside, start
from causalsym.rewriting.polynomials import Multiplier, as_printed, multiply_powers
from causalsym.verification.certificates.monomials import matching_substitution
from causalsym.verification.certificates.units import unit_assumptions

Move = tuple[Node, Rewrite]
"""A key and a rewrite of a term. The key is the equation used or, for a split, its result."""


def eliminations(term: e.Term, solver: AssumingSolver) -> Iterator[Move]:
    """Yield ways to remove `term`: solve an equation for it, or split it into cases or strata."""
    state = solver.state
    graph = state.premises.graph
    stated = [node for node in state.premises.assumptions if isinstance(node, Equality)]
    for other, route in solver.equal_terms(term) if stated else ():
        for instance in (case for node in stated for case in instances(node, other)):
            state.visit(e.Add(instance.fields), 5)
            for own in e.terms_in(expand(e.Add(instance.fields), graph)):
                if _is_same(own, other) and (there := solver.prove_route(term, route)):
                    for solved in _solve_for(own, instance, solver):
                        yield instance, there.by("algebra", own).then(solved)
    yield from _from_unit_equations(term, solver)
    levels = state.premises.levels
    named_in_assumptions = {v for node in state.premises.assumptions for v, _ in named_levels(node)}
    for symbol in e.free_symbols(term):
        if symbol.variable in named_in_assumptions.intersection(levels):
            cases = [*map(Literal, levels[symbol.variable])]
            rewrite = laws.split_cases(term, symbol, cases, solver.context.naming)
            yield rewrite.end, rewrite
            break
    for own in (t for node in stated for t in e.terms_in(expand(e.Add(node.fields), graph))):
        named = {variable.name for variable in term.variables}
        lacking = [event for event in own.given if event.variable.name not in named]
        if lacking and type(own) is type(term) and _outcomes(own) == _outcomes(term):
            yield from _stratify_for_equation(term, lacking, solver)


def _is_same(one: e.Term, other: e.Term) -> bool:
    """Whether two terms have the same outcomes and conditions, in any order."""
    one, other = sort_settings(one), sort_settings(other)
    return {*head(one)} == {*head(other)} and {*one.given} == {*other.given}


def _outcomes(term: e.Term) -> set[tuple[str, frozenset[str]]]:
    """Return the name of each outcome of `term`, with the variables that its subscript sets."""
    return {(x.variable.name, frozenset(x.variable.world.values)) for x in head(term)}


def _stratify_for_equation(
    term: e.Term, lacking: list[Event], solver: AssumingSolver
) -> Iterator[Move]:
    """Yield rewrites that stratify `term` by `lacking`, the further conditions of an equation.

    A condition at a symbol is summed over. A condition at one fixed level needs declared levels,
    and its sum is written out.
    """
    levels = solver.state.premises.levels
    is_open = [event for event in lacking if not isinstance(event.value, Literal)]
    held = {name for variable in term.variables for name in variable.world.values}
    covariates = [event for event in is_open if event.variable.name not in held]
    listed = [event for event in lacking if event.variable.name in levels][:1]
    for events in filter(None, [covariates or is_open, [x for x in listed if x not in covariates]]):
        rewrite = solver.stratified(term, [event.variable for event in events])
        if events[0] not in is_open:
            written = laws.write_out(rewrite.end, lambda v: [*map(Literal, levels.get(v, ()))])
            rewrite = rewrite.then(written) if written else rewrite
        yield rewrite.end, rewrite


def _coefficient(gap: Expr, unknown: Expr, solver: AssumingSolver) -> Expr | None:
    """Return the coefficient of `unknown` in `gap`; None unless `gap` is linear in `unknown`."""
    multiplier = Multiplier(as_printed, solver.state.budget, solver.state.compared)
    [(_, own)] = multiplier(unknown)
    having = [
        (value, multiply_powers(powers, over=own))
        for value, powers in multiplier(gap)
        if own.items() <= powers.items()
    ]
    slope = as_printed(having)
    rest = multiplier.multiply_out(e.subtract(gap, e.Product((slope, unknown))))
    is_linear = having and own.keys().isdisjoint([*e.parts_of(slope), *e.parts_of(rest)])
    return slope if is_linear else None


def _solve_for(term: e.Term, equation: Equality, solver: AssumingSolver) -> Iterator[Rewrite]:
    """Yield rewrites of `term` from solving `equation` for it; none unless that is linear in it.

    For L = R, where c is the coefficient of the term t in L - R, the proof is
    `t = (L + (c t - L)) / c = (R + (c t - L)) / c`.
    """
    state = solver.state
    left, right = (laws.definitions(side, state.premises.graph) for side in equation.fields)
    if term not in e.terms_in(left.end):
        left, right = right, left
    if (slope := _coefficient(e.subtract(left.end, right.end), term, solver)) is None:
        return
    multiplier = Multiplier(as_printed, state.budget, state.compared)
    swap = left.backwards().by("assumption", right.start).then(right)
    rest = multiplier.multiply_out(e.subtract(e.Product((slope, term)), left.end))
    top = inside(e.Add((left.end, rest)), {0: swap}) if rest is not e.ZERO else swap
    top = top.by("algebra", multiplier.multiply_out(top.end), Grain.TRAILING)
    whole = top if slope is e.ONE else inside(e.Ratio(top.start, slope), {0: top})
    rewrite = start(term).by("algebra", whole.start).then(whole)
    yield rewrite.by("algebra", multiplier.multiply_out(rewrite.end), Grain.TRAILING)
    if e.terms_in(slope):
        # The equation says nothing where a divisor is 0, so that divisor may have to stay.
        yield rewrite


def _from_unit_equations(term: e.Term, solver: AssumingSolver) -> Iterator[Move]:
    """Yield rewrites of a mean from linear equations that are assumed to hold in every unit.

    Such an equation also holds of the means, under any condition.
    """
    for stated in unit_assumptions(solver.state) if isinstance(term, e.Expectation) else ():
        if getattr(stated.claim, "sign", "") != "=":
            continue
        for event in stated.events:
            if (values := matching_substitution(event.variable, term.variables[0])) is None:
                continue
            instance = e.substitute(stated, values)
            gap = e.subtract(*instance.claim.operands)
            slope = _coefficient(gap, e.as_number(event.value), solver)
            if slope is not None and not (e.free_symbols(slope) or e.terms_in(slope)):
                means: dict[Node, Node] = {
                    x.value: e.Expectation(x.variable, term.given) for x in instance.events
                }
                solved = e.subtract(term, e.Ratio(replace(gap, means, e.is_leaf), slope))
                solved = Multiplier(as_printed, solver.state.budget).multiply_out(solved)
                if found := solver.prove_from(term, solved, instance):
                    yield instance, found
