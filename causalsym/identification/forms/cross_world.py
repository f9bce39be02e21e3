"""Short formulas for terms about two worlds: effects on the treated, and mediation.

They only ever shorten a "yes".
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from causalsym.graphs.separation import ancestors, minimal_separator, separated
from causalsym.identification.context import Context
from causalsym.identification.do_calculus import read_from_tables
from causalsym.identification.forms.adjustment import back_door_set, stratify
from causalsym.language.diagram import reach
from causalsym.language.expressions import (
    Expectation,
    Probability,
    Term,
    free_symbols,
    product,
    sum_over,
)
from causalsym.language.one_world import DoTerm, Values, as_do_term, only, without
from causalsym.language.proofs import Grain
from causalsym.language.terms import (
    FACTUAL,
    Event,
    Variable,
    World,
    events_in,
    values_of,
    world_of,
)
from causalsym.rewriting.builder import Rewrite, start

MAX_PRUNED_COVARIATES = 12


def in_world(term: Term, world: World, given: tuple[Event, ...]) -> Term:
    """Return `term` with its outcomes taken in `world`, and with `given` as its conditions."""
    if isinstance(term, Expectation):
        return Expectation(Variable(term.of.name, world), given)
    return Probability(events_in(world, values_of(term.events)), given)


def outcome_world(term: Term) -> tuple[World, DoTerm] | None:
    """Return the world that a term's outcomes share, and the term with that world removed.

    For `P(Y_<x>=y | w)` these are do(x) and `P(y | w)`. Return None unless the outcomes share a
    world and the conditions are factual.
    """
    world = term.variables[0].world
    outcomes = term.subjects
    if any(variable.world is not world or variable.name in world.values for variable in outcomes):
        return None
    query = as_do_term(in_world(term, FACTUAL, term.given))
    return (world, query) if query and len(query.head) == len(outcomes) else None


def as_single_world(context: Context, term: Term) -> Term | None:
    """Return P(Y_<x> | w) as P(y | do(x), w), if X cannot affect W; otherwise None."""
    found = outcome_world(term)
    if found is None or not found[0].is_flat:
        return None
    world, query = found
    if reach(context.graph.children, world.values).isdisjoint(query.given):
        return in_world(term, world, events_in(world, query.given))
    return None


def adjust_among_treated(context: Context, term: Term) -> Rewrite | None:
    """Rewrite `P(Y_<x> | x')` as `sum_<w> P(y | x, w) P(w | x')`; None if no set W is found."""
    found = outcome_world(term)
    if found is None or not found[0].is_flat:
        return None
    world, query = found
    do = world.constants
    rest, affected = without(query.given, do), reach(context.graph.children, do)
    for table in context.tables:
        # A table's own conditions join the strata, which the treatment must not affect.
        usable = not table.do and affected.isdisjoint({*rest, *table.given} - do.keys())
        if usable and table.measured.issuperset(query.head):
            names = back_door_set(context, DoTerm(query.head, rest, do), table)
            if names is not None:
                rewrite, *queries = adjust_by_ignorability(context, term, names)
                parts = [read_from_tables(context, part.term(), part) for part in queries]
                if all(parts):
                    return rewrite.within(*filter(None, parts))
    return None


def adjust_by_ignorability(
    context: Context, term: Term, names: Sequence[str]
) -> tuple[Rewrite, *tuple[DoTerm, ...]]:
    """Rewrite a counterfactual term by stratifying on `names`, then ignorability and consistency.

    Return the rewrite, followed by the single-world terms that are left to solve. `names` must make
    the potential outcome independent of the treatment received.
    """
    found = outcome_world(term)
    assert found is not None
    world, query = found
    do = world.constants
    bound, refined, weight = stratify(context, query._replace(do=do), names)
    strata = without(refined.given, do)
    seen, weight = query._replace(given={**do, **strata}), weight._replace(do={})

    def under(given: Values) -> Term:
        return in_world(term, world, events_in(FACTUAL, given))

    outcome = start(under(refined.given)).by("independence", under(strata), Grain.LEADING)
    outcome = outcome.by("independence", under(seen.given)).by("consistency", seen.term())
    if not names:
        return outcome, seen
    expanded = sum_over(bound, product([outcome.start, weight.term()]))
    return start(term).by("total probability", expanded).within(outcome), seen, weight


@dataclass(frozen=True)
class Mediation:
    """The parts of Y_<x, Z_<x*>>, and covariates that make Y_<x, z> independent of Z_<x*>.

    `outer` is the treatment x that the outcome gets, and `inner` is the mediators' world, x*.
    """

    outer: Values
    inner: World
    mediators: tuple[str, ...]
    covariates: tuple[str, ...]

    def world(self) -> World:
        """Return the nested world <x, Z_<x*>> of the outcome."""
        return world_of({**self.outer, **{z: Variable(z, self.inner) for z in self.mediators}})


def find_mediation(context: Context, term: Term) -> Mediation | None:
    """Return the parts of a term in Y_<x, Z_<x*>>; None if the mediation formula does not apply."""
    found = outcome_world(term)
    if found is None:
        return None
    graph, (world, query) = context.graph, found
    outer = world.constants
    if any(held.name != name for name, held in world.values.items() if isinstance(held, Variable)):
        return None  # A variable that takes another's value is no mediator.
    inners = {held.world for held in world.values.values() if isinstance(held, Variable)}
    if len(inners) != 1 or not (inner := inners.pop()).is_flat or inner.values.keys() - outer:
        return None
    affected = reach(graph.children, outer)
    named = [name for name in world.values if name in affected and name not in outer]
    causes = ancestors(graph, set(query.head), {*outer, *named}, set())
    mediators = tuple([name for name in named if name in causes])
    if not affected.isdisjoint(query.given) or not graph.hidden.isdisjoint(mediators):
        return None
    covariates = (
        _mediation_covariates(context, query, outer, inner, mediators, affected)
        if mediators
        else []
    )
    if covariates is None:
        return None
    return Mediation(outer, inner, mediators, tuple(w for w in covariates if w not in query.given))


def _mediation_covariates(
    context: Context,
    query: DoTerm,
    outer: Values,
    inner: World,
    mediators: tuple[str, ...],
    affected: set[str],
) -> list[str] | None:
    """Return covariates that block the back-door paths from the mediators to the outcome; or None.

    A set that also adjusts for the treatment is preferred, since the formula then needs no other.
    `affected` has the treatments and their descendants.
    """
    graph, treatments = context.graph, list(inner.values)
    held = [*outer, *mediators]

    def blocks_all_back_doors(names: list[str]) -> bool:
        return separated(graph, query.head, held, names, cut_out=held) and separated(
            graph, mediators, treatments, names, cut_out=treatments
        )

    if outer.keys() != inner.values.keys():
        return None
    if context.chosen is not None:
        chosen = list(dict.fromkeys([*context.chosen, *query.given]))
        fits = affected.isdisjoint(chosen) and separated(
            graph, query.head, mediators, chosen, cut_out=held
        )
        return chosen if fits else None
    never = affected.union(query.head)
    if not context.experiments and context.tables and not context.tables[0].do:
        first = minimal_separator(
            graph, query.head, held, always=query.given, never=never, cut_out=held
        )
        both = first is not None and minimal_separator(
            graph, mediators, treatments, always=first, never=never, cut_out=treatments
        )
        if isinstance(both, list) and (both == first or blocks_all_back_doors(both)):
            for name in (
                first if first and both != first and len(both) <= MAX_PRUNED_COVARIATES else ()
            ):
                fewer = [other for other in both if other != name]
                both = fewer if name not in query.given and blocks_all_back_doors(fewer) else both
            return both
    return minimal_separator(
        graph, query.head, mediators, always=query.given, never=never, cut_out=held
    )


def mediate(
    context: Context, term: Term, mediation: Mediation, solve: Callable[[Term], Rewrite | None]
) -> Rewrite | None:
    """Rewrite `term` by Pearl's mediation formula; return None if `solve` fails on a factor.

    The formula is `sum_<z, w> P(y | do(x, z), w) P(z | do(x*), w) P(w)`.
    """
    nested = in_world(term, mediation.world(), term.given)
    rewrite = start(term).by("exclusion", nested, Grain.LEADING)
    if not mediation.mediators:
        rest = solve(nested)
        return rest and rewrite.then(rest)
    summed = context.naming.summed(mediation.mediators + mediation.covariates, free_symbols(term))
    w = only(summed, set(mediation.covariates))
    z = without(summed, w)
    drawn, strata = events_in(mediation.inner, z), events_in(FACTUAL, w)
    held, known = world_of({**mediation.outer, **z}), term.given + strata

    outcome = start(in_world(term, mediation.world(), drawn + known))
    unnested = in_world(term, held, drawn + known)
    outcome = outcome.by("unnesting", unnested)
    weight = Probability(drawn + strata, term.given)
    expanded = sum_over(summed.values(), product([outcome.start, weight]))
    rewrite = rewrite.by("total probability", expanded, Grain.LEADING).within(outcome)

    pieces: list[Term] = [unnested, Probability(drawn, known)]
    pieces += [Probability(strata, term.given)] if strata else []
    rewrite = rewrite.by("chain rule", sum_over(summed.values(), product(pieces)), Grain.TRAILING)
    pieces[0] = in_world(term, held, known)
    rewrite = rewrite.within(start(unnested).by("independence", pieces[0]))
    parts = [solve(piece) for piece in pieces]
    return rewrite.within(*filter(None, parts)) if all(parts) else None
