"""Identifying a query although some of its terms are not: by algebra, levels or monotonicity."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from math import prod

from causalsym.errors import LimitError
from causalsym.identification.arithmetic import signed_summands, vanishes
from causalsym.identification.cancelling.averaging import Candidate
from causalsym.identification.cancelling.known_part import known_part
from causalsym.identification.cancelling.normal_form import MAX_REWRITES, NormalForm
from causalsym.identification.context import Context
from causalsym.identification.simplify.sums import tidy
from causalsym.identification.solver import Solver
from causalsym.kernel.obligations import Obligations
from causalsym.language import expressions as e
from causalsym.language.budget import Budget
from causalsym.language.diagram import reach, walk
from causalsym.language.expressions import variables_in
from causalsym.language.node import Node, postorder, run
from causalsym.language.premises import Premises
from causalsym.language.statements import Comparison
from causalsym.language.terms import Event, Expr, Literal, Setting, Symbol, Value
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, innermost_first, start
from causalsym.rewriting.polynomials import Multiplier, ZeroDivisor, as_printed

MAX_PRODUCTS = 50_000
MAX_CASES = 64
"""The most combinations of levels of the query's symbols that are treated case by case."""
MAX_WRITTEN_OUT = 10
"""The most variables whose sums are written out: each multiplies the number of terms."""


def cancel_unknowns(
    context: Context,
    premises: Premises,
    query: Expr,
    suspects: Sequence[str],
    solver_for: Callable[[Context], Solver] = Solver,
    form: type[NormalForm] = NormalForm,
    is_settled: Callable[[], object] = lambda: False,
    by_strata: Callable[[], Candidate | None] = lambda: None,
) -> Iterator[tuple[Rewrite, Solver]]:
    """Yield rewrites of `query` into identified terms, each with the solver for those terms.

    The solver's context holds the rewrite's side conditions. `suspects` are the variables blamed
    for the failure. Writing out the levels of few variables keeps a formula short, so the suspects
    alone are tried first. The other tries are slow, and are skipped if `is_settled()` says that a
    verdict is known. Before them comes `by_strata()`, which leaves the covariates out.
    """
    ordered = [effect for _, effect in premises.monotone]
    declared = _worth_writing_out(premises, query, [*suspects, *ordered])
    few = [name for name in declared if name in suspects or name in ordered]
    budget = Budget(MAX_REWRITES, "the normal form needs over {} rewrites")

    def tries(names: Sequence[str], thorough: bool) -> Iterator[tuple[Rewrite, Solver]]:
        for listings, comparisons in _level_listings(premises, query, names):
            solver = solver_for(replace(context, comparisons=comparisons, memo={}))
            assumed = replace(premises, comparisons=comparisons)
            normal_form = form(solver, assumed, listings, thorough, budget)
            compared = {symbol for pair in comparisons for symbol in e.free_symbols(pair)}
            doses = [cause for cause, _ in premises.monotone if cause in premises.levels]
            open_symbols = [
                symbol
                for symbol in e.free_symbols(query)
                if symbol not in compared and symbol.variable in (*names, *doses[: len(names)])
            ]
            if rewrite := _Canceller(solver, normal_form, assumed).solve(query, open_symbols):
                yield rewrite, solver

    limit = None
    try:
        for names in dict.fromkeys([(), tuple(few)]):
            yield from tries(names, False)
    except LimitError as error:
        limit = error
    if is_settled():
        return
    if found := by_strata():
        yield found[0], solver_for(replace(context, comparisons=found[1], memo={}))
    if limit:
        raise limit
    for thorough in (False, True) if len(declared) > len(few) else (True,):
        yield from tries(declared, thorough)


def _worth_writing_out(premises: Premises, query: Expr, suspects: Sequence[str]) -> list[str]:
    """Return the variables whose sums to write out, level by level.

    They are all those with declared levels or, if there are too many, a few among the suspects, the
    query's variables and the variables between the two.
    """
    graph, declared = premises.graph, list(premises.levels)
    if len(declared) <= MAX_WRITTEN_OUT or graph is None:
        return declared
    asked = [variable.name for variable in variables_in(query)]
    causes = reach(graph.parents, asked)
    near = [*suspects, *asked, *walk(suspects, graph.children, within=causes)]
    return [name for name in dict.fromkeys(near) if name in premises.levels][:MAX_WRITTEN_OUT]


def _level_listings(
    premises: Premises, query: Expr, names: Sequence[str]
) -> Iterator[tuple[dict[str, list[Value]], tuple[Comparison, ...]]]:
    """Yield ways to list the levels of `names`, each with the side conditions that it needs.

    The query's own symbols can stand for a variable's levels: x and x* list a binary X, on
    condition that x != x*.
    """
    literal = _at_levels(query)
    ranked = {name for pair in premises.monotone for name in pair}
    symbols: dict[str, list[Value]] = {}
    # By the custom of the notation, a marked symbol such as x* is the lower, reference value.
    for symbol in sorted(e.free_symbols(query), key=lambda s: (len(s.name), s.name), reverse=True):
        symbols.setdefault(symbol.variable, []).append(symbol)
    plain: dict[str, list[Value]] = {v: list(map(Literal, premises.levels[v])) for v in names}
    listings, comparisons = dict(plain), []
    for name, own in symbols.items():
        complete = name in names and len(own) == len(plain[name])
        if name not in literal and (complete or (name in ranked and len(own) == 2)):
            listings.update({name: own} if complete else {})
            relation = ">" if name in ranked else "!="
            comparisons += [Comparison(high, relation, low) for low, high in combinations(own, 2)]
    if comparisons:
        yield listings, tuple(comparisons)
    # What is assumed of particular levels says nothing of symbols that stand for them.
    if (
        not comparisons
        or ranked
        or any(name in symbols and name in names for name in _at_levels(*premises.assumptions))
    ):
        yield plain, ()


def _at_levels(*roots: Node) -> set[str]:
    """Return the variables that `roots` set or observe at a particular level."""
    return {
        node.variable if isinstance(node, Setting) else node.variable.name
        for root in roots
        for node in postorder(root)
        if isinstance(node, (Setting, Event)) and isinstance(node.value, Literal)
    }


class _Canceller:
    """Cancels a query's unidentified terms, for one listing of levels and its side conditions."""

    def __init__(self, solver: Solver, normal_form: NormalForm, premises: Premises) -> None:
        self._solver, self._normal_form, self._premises = solver, normal_form, premises
        self._reserved = [s for pair in premises.comparisons for s in e.free_symbols(pair)]

    def solve(self, query: Expr, symbols: Sequence[Symbol]) -> Rewrite | None:
        """Return a rewrite of `query` into identified terms, by cases on `symbols`; or None."""
        of_strata = isinstance(query, e.Ratio) and all(
            map(self._as_ratio_over_stratum, query.operands)
        )
        if ratio := start(query) if of_strata else self._as_ratio_over_stratum(query):
            sides = [self.solve(side, symbols) for side in ratio.end.operands]
            if all(sides):
                return ratio.within(*filter(None, sides))
        with suppress(ZeroDivisor):
            return self._by_cases(query, symbols)
        if not isinstance(query, e.Ratio):
            return None
        # The divisor is 0 in some case, so split numerator and denominator separately.
        sides = [self.solve(side, symbols) for side in query.operands]
        return start(query).within(*filter(None, sides)) if all(sides) else None

    def _as_ratio_over_stratum(self, query: Expr) -> Rewrite | None:
        """Rewrite terms conditional on one principal stratum as a ratio over its probability.

        Return None for any other query. With each side solved apart, the kernel sees that the
        formula has a value if the query has.
        """
        summands = [
            (sign, term) for sign, term in signed_summands(query) if isinstance(term, e.Term)
        ]
        conditions = list({frozenset(term.given): term.given for _, term in summands}.values())
        if len(summands) < len([*signed_summands(query)]) or len(conditions) != 1:
            return None
        if Obligations(Premises()).is_observable(conditions[0]):
            return None
        parts = [
            (sign, laws.times_condition(t, self._solver.context.naming)) for sign, t in summands
        ]
        above = e.add(part if sign > 0 else e.Negate(part) for sign, part in parts)
        return start(query).by("chain rule", e.Ratio(above, e.Probability(conditions[0])))

    def _by_cases(self, query: Expr, symbols: Sequence[Symbol]) -> Rewrite | None:
        """Split `query` by the levels of `symbols`, and cancel in each case; None if one fails."""
        levels = self._premises.levels
        if not (symbols := [symbol for symbol in symbols if symbol in e.free_symbols(query)]):
            return self._cancel(query)
        if prod(len(levels[symbol.variable]) for symbol in symbols) > MAX_CASES:
            raise LimitError(f"the query's symbols have over {MAX_CASES} combinations of levels")
        values = list(map(Literal, levels[symbols[0].variable]))
        rewrite = laws.split_cases(query, symbols[0], values, self._solver.context.naming)
        for place, case in enumerate(rewrite.end.operands):
            if not (part := self._by_cases(case.operands[1], symbols[1:])):
                return None
            rewrite = rewrite.at([place, 1], part)
        return rewrite

    def _multiplier(self) -> Multiplier:
        budget = Budget(MAX_PRODUCTS, "multiplying the formula out takes over {} steps")
        return Multiplier(as_printed, budget, self._reserved)

    def _cancel(self, query: Expr) -> Rewrite | None:
        """Normalise and sum out in turn until only identified terms are left; None if stuck."""
        solver, seen = self._solver, set()
        joints = laws.as_joints(query, solver.context.naming).end
        # In one step, so that a condition that may be impossible cancels with its weight.
        expanded = start(query).by("chain rule", self._multiplier().multiply_out(joints))
        rewrite = self._sum_out_if_possible(expanded)
        if rewrite is None:
            weighed = not Obligations(self._premises).is_defined_given(joints, query)
            rewrite = expanded if weighed else start(query)
        while rewrite and rewrite.end not in seen:
            seen.add(rewrite.end)
            rewrite = rewrite.then(run(self._normal_form.normalise(rewrite.end)))
            multiplier = self._multiplier()
            known = known_part(rewrite.end, multiplier, lambda term: bool(solver.solve(term)))
            if known is not None and vanishes(e.subtract(rewrite.end, known)):
                return rewrite.by("algebra", known)
            rewrite = self._sum_out_if_possible(
                rewrite.by("algebra", multiplier.multiply_out(rewrite.end))
            )
        return None

    def _sum_out_if_possible(self, expanded: Rewrite) -> Rewrite | None:
        """Extend `expanded` by summing out each symbol that only one event has; None if none."""
        shorter = _sum_out_everywhere(self._solver.context, expanded.end)
        return (
            None
            if _count_summed_symbols(shorter.end) == _count_summed_symbols(expanded.end)
            else expanded.then(shorter)
        )


def _sum_out_everywhere(context: Context, expression: Expr) -> Rewrite:
    """Rewrite every sum in `expression` by summing out the symbols that only one event has."""

    def summed_out(part: Rewrite) -> Rewrite:
        return tidy(context, part, join=False) if isinstance(part.start, e.Sum) else part

    return innermost_first(expression, summed_out)


def _count_summed_symbols(expression: Expr) -> int:
    return e.written_size(expression, lambda node: len(getattr(node, "bound", ())))
