"""The tactics that `search` tries in turn on a step.

A tactic takes two expressions and returns a rewrite from the first to the second, or None. Each
public function here makes a tactic for a `SearchState`, or returns None if the premises and the
allowed rules give that tactic nothing to work with.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import permutations, product

from causalsym.kernel.assumptions import instances
from causalsym.kernel.shapes import sort_settings
from causalsym.language import expressions as e
from causalsym.language.node import postorder
from causalsym.language.proofs import steps_in
from causalsym.language.statements import Equality
from causalsym.language.terms import Expr, Literal, World
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.inequalities import Comparer
from causalsym.verification import term_steps
from causalsym.verification.certificates.tactic import by_certificate
from causalsym.verification.intersection import by_intersection
from causalsym.verification.normal_forms import Normaliser, graph_routes, plain_routes
from causalsym.verification.state import SearchState

Tactic = Callable[[Expr, Expr], Rewrite | None]


def single_rules(state: SearchState) -> Tactic:
    """Make the tactic that uses one rule, or a short chain of rules between two single terms."""

    def tactic(left: Expr, right: Expr) -> Rewrite | None:
        if isinstance(left, e.Term) and isinstance(right, e.Term):
            return term_steps.link(left, right, state)
        return term_steps.one_rule(left, right, state)

    return tactic


def terms_then_laws(state: SearchState) -> Tactic:
    """Make the tactic that matches up the sides' terms, then compares graph-free normal forms."""
    normaliser, routes = Normaliser(state), plain_routes(state)

    def tactic(left: Expr, right: Expr) -> Rewrite | None:
        for there, back in _aligned(left, right, state):
            if middle := normaliser.join(there.end, back.end, routes):
                return there.within(middle).within(back.backwards())
        return None

    return tactic


def _aligned(left: Expr, right: Expr, state: SearchState) -> Iterator[tuple[Rewrite, Rewrite]]:
    """Yield pairs of rewrites, one for each side, after which the sides may share more terms."""
    yield start(left), start(right)
    defined = _expand_effects(left, state), _expand_effects(right, state)
    there = _match_terms(defined[0], defined[1].end, state)
    back = _match_terms(defined[1], there.end, state)
    if (there.end, back.end) != (defined[0].end, defined[1].end):
        yield there, back
    for world in term_steps.worlds_of(there.end, back.end):
        moved = (
            _move_to_world(there, back.end, world, state),
            _move_to_world(back, there.end, world, state),
        )
        if (moved[0].end, moved[1].end) != (there.end, back.end):
            yield moved


def _expand_effects(side: Expr, state: SearchState) -> Rewrite:
    """Rewrite the named effects in `side`, such as NDE, by their definitions."""
    return laws.definitions(side, state.premises.graph, sort=True)


def _match_terms(rewrite: Rewrite, goal: Expr, state: SearchState) -> Rewrite:
    """Extend `rewrite` by turning terms that `goal` lacks into terms of `goal`, where possible."""
    for term, partners in term_steps.partners(rewrite.end, goal, state.premises):
        if found := next(filter(None, (term_steps.link(term, p, state) for p in partners)), None):
            state.visit(rewrite.end, len(found.steps))
            rewrite = rewrite.within(found)
    return rewrite


def _move_to_world(rewrite: Rewrite, other: Expr, world: World, state: SearchState) -> Rewrite:
    """Extend `rewrite` by putting terms that `other` lacks under the intervention `world`.

    A term stays as it is unless a short chain of rules proves the change.
    """
    for term in term_steps.own_terms(rewrite.end, other):
        if (moved := term_steps.in_world(term, world)) and (
            found := term_steps.link(term, moved, state)
        ):
            state.visit(rewrite.end, len(found.steps))
            rewrite = rewrite.within(found)
    return rewrite


def graph_form(state: SearchState) -> Tactic | None:
    """Make the tactic that compares the sides' normal forms in the graph's Q-factors."""
    routes = graph_routes(state)
    return partial(Normaliser(state).join, routes=routes) if routes else None


def _any_form(state: SearchState) -> Tactic:
    """Make the tactic that tries every normal form, those without the graph first."""
    return partial(Normaliser(state).join, routes=plain_routes(state) + graph_routes(state))


def by_equality(state: SearchState) -> Tactic | None:
    """Make the tactic that proves a step from an assumed equality with the same difference."""
    stated = [node for node in state.premises.assumptions if isinstance(node, Equality)]
    join = _any_form(state)

    def tactic(left: Expr, right: Expr) -> Rewrite | None:
        for case in (case for node in stated for case in instances(node, Equality(left, right))):
            for old, new in permutations(sort_settings(case).fields):
                if rewrite := join(left, e.Add((right, old, e.Negate(new)))):
                    return rewrite.at([1], start(old).by("assumption", new)).by("algebra", right)
        return None

    return tactic if stated and "assumption" in state.rules else None


def by_substitution(state: SearchState) -> Tactic | None:
    """Make the tactic that replaces terms by assumed equals, then compares normal forms."""
    stated = [node for node in state.premises.assumptions if isinstance(node, Equality)]
    groups = [[node] for node in stated] + [stated] * (len(stated) > 1)
    join = _any_form(state)

    def tactic(left: Expr, right: Expr) -> Rewrite | None:
        first = _expand_effects(left, state), _expand_effects(right, state)
        step = Equality(first[0].end, first[1].end)
        for group, way in product(groups, (1, -1)):
            cases = [
                sort_settings(case).fields[::way]
                for node in group
                for case in instances(node, step)
            ]
            there, back = (_substituted(rewrite, cases, state) for rewrite in first)
            for a, b in dict.fromkeys([(there, first[1]), (first[0], back), (there, back)]):
                if (a, b) != first and (middle := join(a.end, b.end)):
                    return a.within(middle).within(b.backwards())
        return None

    return tactic if stated and "assumption" in state.rules else None


def _substituted(rewrite: Rewrite, cases: list[tuple[Expr, ...]], state: SearchState) -> Rewrite:
    """Extend `rewrite` by replacing each term that is the `old` of an (old, new) in `cases`."""
    for term in e.terms_in(rewrite.end):
        for old, new in cases:
            if term is old or (type(old) is type(term) and state.holds("consistency", term, old)):
                rewrite = rewrite.within(start(term).by("consistency", old).by("assumption", new))
                break
    return rewrite


def cross_multiplied(state: SearchState) -> Tactic:
    """Make the tactic that proves a / b = c / d from a d = c b.

    It clears the divisors that may be zero first, and then all.
    """
    join = _any_form(state)

    def tactic(left: Expr, right: Expr) -> Rewrite | None:
        there, back = _expand_effects(left, state), _expand_effects(right, state)
        for every in (False, True):
            (a, b), (c, d) = (_as_ratio(rewrite.end, every, state) for rewrite in (there, back))
            if b + d and (middle := join(e.product([a, *d]), e.product([c, *b]))):
                rewrite = there.by("algebra", e.Ratio(middle.start, e.product(b + d))).at(
                    [0], middle
                )
                return rewrite.by("algebra", back.end).within(back.backwards())
        return None

    return tactic


def _as_ratio(side: Expr, every: bool, state: SearchState) -> tuple[Expr, list[Expr]]:
    """Write `side` as a numerator and a list of divisors, among them its terms' conditions.

    Unless `every` is set, only divisors that may be zero are taken out.
    """

    def wanted(without: Expr, part: Expr) -> bool:
        return every or not state.obligations.is_defined_given(part, without)

    if isinstance(side, e.Ratio) and wanted(side.numerator, side):
        return side.numerator, [side.denominator]
    free = set(e.free_symbols(side))
    terms = [term for term in e.terms_in(side) if term.given and wanted(e.ONE, term)]
    conditions = dict.fromkeys(e.Probability(term.given) for term in terms)
    below: list[Expr] = [c for c in conditions if free.issuperset(e.free_symbols(c))]
    return e.product([side, *below]), below


def by_cases(state: SearchState) -> Tactic | None:
    """Make the tactic that splits free symbols into their declared levels, one symbol at a time."""
    premises = state.premises
    if not premises.levels or "levels" not in state.rules:
        return None
    join = _any_form(state)

    def tactic(left: Expr, right: Expr) -> Rewrite | None:
        # A symbol that only one side compares with its levels is the likeliest to need cases.
        parts = postorder(e.subtract(right, left), e.is_leaf)
        first = [s for part in parts if type(part) is e.Indicator for s in e.free_symbols(part)]
        free = e.free_symbols(Equality(left, right))
        there, back = start(left), start(right)
        for symbol in dict.fromkeys([*first, *free]):
            if (
                symbol in free
                and symbol.variable in premises.levels
                and symbol not in state.compared
            ):
                levels = [Literal(level) for level in premises.levels[symbol.variable]]
                state.visit(e.Add((there.end, back.end)), 3 * len(levels))
                there, back = (
                    c.within(laws.split_cases(c.end, symbol, levels, state.naming))
                    for c in (there, back)
                )
                if middle := join(there.end, back.end):
                    return there.within(middle).within(back.backwards())
        return None

    return tactic


def by_types(state: SearchState) -> Tactic | None:
    """Make the tactic that proves an inequality by checking it in each response type."""
    premises = state.premises
    if not premises.graph or not premises.levels:
        return None
    monotone = premises.monotone if "monotonicity" in state.rules else ()
    assumptions = premises.assumptions if "assumption" in state.rules else ()
    comparer = Comparer(replace(premises, monotone=monotone, assumptions=assumptions))

    @cache
    def tactic(left: Expr, right: Expr) -> Rewrite | None:
        is_inequality = isinstance(left, e.Relation) and left.sign == ">=" and right is e.ONE
        found = comparer.prove(*left.operands) if is_inequality else None
        needs = found and any(step.rule == "consistency" for step in steps_in(found))
        return None if needs and "consistency" not in state.rules else found

    return tactic


TACTICS = (
    single_rules,
    terms_then_laws,
    graph_form,
    by_certificate,
    by_equality,
    by_substitution,
    cross_multiplied,
    by_cases,
    by_intersection,
)
"""Every tactic, simplest first."""
BY_NORMAL_FORM = TACTICS[:3]
"""The tactics that use only the laws and the graph."""
ON_SUMS = (single_rules, by_certificate)
"""The tactics to try first on nested means."""
ON_INEQUALITIES = (single_rules, by_types, by_certificate)
WHOLE = (by_types, by_certificate)
"""The tactics that work on the difference of the whole sides, and not part by part."""
