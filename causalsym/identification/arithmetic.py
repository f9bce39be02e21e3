"""Identifying the arithmetic of a query: its sums, products and ratios of terms.

Equal terms of opposite sign are cancelled, and a `Solver` identifies each remaining term.
"""

from collections.abc import Iterable, Iterator

from causalsym.errors import LimitError, ProofError
from causalsym.identification.forms import cross_world
from causalsym.identification.simplify.layout import simplify_outermost
from causalsym.identification.simplify.sums import tidy
from causalsym.identification.solver import Solver
from causalsym.kernel.algebra import rearranges
from causalsym.language import expressions as e
from causalsym.language.node import Recursion, replace
from causalsym.language.one_world import as_probability
from causalsym.language.terms import Expr
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.factoring import Impossible, close_term


def signed_summands(expression: Expr) -> Iterator[tuple[int, Expr]]:
    """Yield (sign, summand) through nested additions: a - (b - c) gives (1, a), (-1, b), (1, c)."""
    stack = [(1, expression)]
    while stack:
        sign, node = stack.pop()
        if isinstance(node, e.Add):
            stack.extend((sign, term) for term in reversed(node.terms))
        elif isinstance(node, e.Negate):
            stack.append((-sign, node.operand))
        else:
            yield sign, node


def add_signed(summands: Iterable[tuple[int, Expr]]) -> Expr:
    """Return the sum of (sign, summand) pairs, with the positive summands first."""
    ordered = sorted(summands, key=lambda summand: summand[0] < 0)
    return e.add(part if sign > 0 else e.Negate(part) for sign, part in ordered)


def vanishes(expression: Expr) -> bool:
    """Whether algebra alone reduces the expression to 0."""
    try:
        return rearranges(expression, e.ZERO)
    except (LimitError, ProofError):
        return False


class Arithmetic:
    """Solves each term of an expression. Terms that cannot be solved stay as they are."""

    def __init__(self, solver: Solver) -> None:
        self._solver = solver
        self._done: dict[Expr, Rewrite] = {}
        self._failed: set[e.Term] = set()

    def unsolved(self, formula: Expr) -> list[e.Term]:
        """Return the terms of `formula` that this object has tried and failed to solve."""
        return [term for term in e.terms_in(formula) if term in self._failed]

    def solve(self, node: Expr) -> Recursion[Rewrite]:
        """Return the rewrite of the expression `node` in which every solvable term is solved."""
        if node not in self._done:
            self._done[node] = yield from self._solve(node)
        return self._done[node]

    def _solve(self, node: Expr) -> Recursion[Rewrite]:
        if isinstance(node, e.Term):
            found = self._solver.solve(node)
            self._failed.update([] if found else [node])
            return found or start(node)
        if e.is_leaf(node):
            return start(node)
        if isinstance(node, e.Add):
            if contrast := self._natural_contrast(node):
                return simplify_outermost(contrast)
            if shorter := self._cancel_opposite_terms(node):
                return shorter.then((yield self.solve(shorter.end)))
        parts = []
        for child in dict.fromkeys(node.operands):
            parts.append((yield self.solve(child)))
        rewrite = start(node).within(*parts)
        if isinstance(node, e.Ratio) and vanishes(rewrite.end.operands[1]):
            return rewrite
        above = parts[:1] if isinstance(node, e.Ratio) else parts
        zero = next((part for part in above if part.end is e.ZERO), None)
        if zero and not isinstance(node, (e.Add, e.Operation)):
            return start(node).within(zero).by("algebra", e.ZERO)
        # Tidying could change a failed term, and `unsolved` would then not find it.
        return rewrite if self._failed else simplify_outermost(tidy(self._solver.context, rewrite))

    def _cancel_opposite_terms(self, total: e.Add) -> Rewrite | None:
        """Rewrite a sum without its equal terms of opposite sign; return None if none cancel.

        A sum whose terms are all single-world and solvable is not examined, and gives None too.
        """
        summands = list(signed_summands(total))
        terms = [term for _, term in summands if isinstance(term, e.Term)]
        if len(terms) < 2 or all(term.world and self._solver.solve(term) for term in terms):
            return None
        first: dict[object, Expr] = {}
        same: dict[Expr, Expr] = {
            term: first.setdefault(self._event_key(term), term) for term in terms
        }
        kept: dict[int, tuple[int, Expr]] = {}
        waiting: dict[tuple[int, Expr], list[int]] = {}
        for place, (sign, summand) in enumerate(summands):
            summand = replace(summand, same, e.is_leaf)
            if summand in same and waiting.get((-sign, summand)):
                del kept[waiting[-sign, summand].pop()]
            else:
                kept[place] = sign, summand
                waiting.setdefault((sign, summand), []).append(place)
        if len(kept) == len(summands):
            return None
        rewrite = start(total).within(*(start(a).by("consistency", b) for a, b in same.items()))
        return rewrite.by("algebra", add_signed(kept.values()))

    def _event_key(self, term: e.Term) -> object:
        """Return a key that two terms share when they have the same event and condition."""
        try:
            sides = close_term(self._solver.closer, as_probability(term))
        except Impossible:
            return term
        return type(term), tuple(
            closed and (frozenset(closed.atoms.items()), frozenset(closed.equalities.items()))
            for closed in sides
        )

    def _natural_contrast(self, total: e.Add) -> Rewrite | None:
        """Solve a natural effect such as E[Y_<x, Z_<x*>>] - E[Y_<x*>] by the mediation formula.

        Both terms are summed over the same mediators and covariates. Return None if `total` has
        another shape, or the formula does not apply.
        """
        context, solve = self._solver.context, self._solver.solve
        match total.terms:
            case (
                e.Expectation() | e.Probability() as a,
                e.Negate(e.Expectation() | e.Probability() as b),
            ):
                nested, plain = (b, a) if a.variables[0].world.is_flat else (a, b)
            case _:
                return None
        world = plain.variables[0].world
        if not world.is_flat or cross_world.in_world(nested, world, nested.given) is not plain:
            return None
        crossed = cross_world.find_mediation(context, nested)
        if not crossed or not crossed.mediators or world.values.keys() != crossed.outer.keys():
            return None
        straight = cross_world.Mediation(
            world.constants, world, crossed.mediators, crossed.covariates
        )
        composed = cross_world.in_world(plain, straight.world(), plain.given)
        first = cross_world.mediate(context, nested, crossed, solve)
        second = first and cross_world.mediate(context, composed, straight, solve)
        if not (first and second):
            return None
        return start(total).within(start(plain).by("composition", composed)).within(first, second)
