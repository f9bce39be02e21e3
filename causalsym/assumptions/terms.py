"""Identifying one term from the tables, by assumed independences and consistency.

Conditions that an independence makes irrelevant are added and dropped, and subscripts are
rewritten, until the graph or a table gives the term. Failing that, the term is split into simpler
ones: by total probability over what an assumption conditions on, by unnesting, or by the chain
rule.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, permutations, product

from causalsym.assumptions.alike import leaders
from causalsym.errors import QueryError
from causalsym.identification.context import Context
from causalsym.identification.solver import Solver
from causalsym.kernel.assumptions import fits_by_name
from causalsym.kernel.events import drop_redundant_subscripts
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.shapes import head, sort_settings
from causalsym.language import expressions as e
from causalsym.language.expressions import variables_in
from causalsym.language.node import Memo, Node, postorder, replace
from causalsym.language.one_world import as_do_term
from causalsym.language.premises import RECORDED, Premises, Question
from causalsym.language.proofs import Grain
from causalsym.language.statements import Always, Equality, Independence
from causalsym.language.terms import (
    FACTUAL,
    Event,
    Expr,
    Literal,
    Setting,
    Symbol,
    Value,
    Variable,
    world_of,
)
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.laws import Events, symbols_in, without
from causalsym.verification.certificates.monomials import matching_substitution
from causalsym.verification.certificates.units import unit_assumptions
from causalsym.verification.search import prove
from causalsym.verification.state import SearchState

MAX_EQUAL_TERMS = 80
"""The most equal terms that are tried in place of one term."""
MAX_INSTANCES = 16
"""The most instances that are tried for one variable of an assumption."""
MAX_DEPTH = 12
"""The most splits inside one another. Those by strata do not count: each uses up a variable."""

Justification = str | Always
"""Why two terms are equal: a rule's name, or an equation assumed to hold in every unit.

A step by such an equation is proved only if it is needed.
"""
Route = tuple[tuple[Justification, e.Term], ...]
"""The steps from one term to an equal one: each justification, with the term that it leads to."""


class AssumingSolver(Solver):
    """A solver that uses stated assumptions, and also the graph's algorithm if there is a graph."""

    def __init__(
        self, context: Context, question: Question, state: SearchState, chosen: Sequence[str] | None
    ) -> None:
        """`chosen` is the user's own adjustment set."""
        super().__init__(context)
        self._chosen = chosen
        self.state, self._tables = state, question.available
        self._by_graph = Solver(context) if question.has_graph else None
        stated = [sort_settings(node) for node in question.assumptions]
        self._independences = [node for node in stated if isinstance(node, Independence)]
        self._has_equations = any(isinstance(node, Equality) for node in stated)
        self._independences_of: dict[str, list[Independence]] = {}
        """The independences that have a variable on one of their sides."""
        for node in self._independences:
            for variable in node.left + node.right:
                self._independences_of.setdefault(variable.name, []).append(node)
        self._leaders = leaders(question)
        self._swaps = [s for s in unit_assumptions(state) if isinstance(s.claim, e.Indicator)]
        nodes = [node for root in stated for node in postorder(root)]
        self._spellings = list(dict.fromkeys(n for n in nodes if isinstance(n, Variable)))
        self._fixed: list[tuple[str, Value]] = [(r, RECORDED) for r in question.missing.values()]
        """Levels at which a table, or an independence, is known."""
        self._fixed += [pair for t in self._tables or () for pair in t.frozen.constants.items()]
        at = [event for node in self._independences for event in node.at]
        self._fixed += [(x.variable.name, x.value) for x in at if isinstance(x.value, Literal)]
        self._named = _values_in(laws.definitions(question.query, question.graph).end)
        self._values = Memo(_values_in)
        self._is_possible = Obligations(Premises()).is_observable
        self._nearby: dict[e.Term, list[tuple[Sequence[Justification], e.Term, object]]] = {}
        self._depth = 0

    def solve(self, term: e.Term) -> Rewrite | None:
        if term not in self._solved:
            self._solved[term] = None  # A term cannot help to solve itself.
            self._solved[term] = self._search(term)
        return self._solved[term]

    def _search(self, term: e.Term) -> Rewrite | None:
        """Solve `term` through an equal term that is identified, or by splitting one; or None."""
        if self._joins_two_responses(term):
            return self._solve_directly(term)
        routes: dict[e.Term, Route] = {}
        for other, route in self.equal_terms(term):
            routes[other] = route
            found = (
                self._solve_directly(other)
                if route or _drop_redundant_subscripts(term) is term
                else None
            )
            if found and (there := self.prove_route(term, route)):
                return there.then(found)
        if self._depth == MAX_DEPTH:
            return None
        pending = [other for other in routes if other not in self._solved]
        self._solved.update(dict.fromkeys(pending))
        depth = self._depth
        try:
            for other in sorted(routes, key=_consistency_rank):
                for split, cost in self._splits(other):
                    self._depth = depth + cost
                    if all(map(self.solve, parts := e.terms_in(split.end))) and (
                        there := self.prove_route(term, routes[other])
                    ):
                        for undecided in pending:
                            del self._solved[undecided]
                        return there.then(split).within(*filter(None, map(self.solve, parts)))
        finally:
            self._depth = depth
        return None

    def _joins_two_responses(self, term: e.Term) -> bool:
        """Whether `term` has two potential outcomes of one variable that no assumption links."""
        names = [event.variable.name for event in head(_drop_redundant_subscripts(term))]
        twice = {name for name in names if names.count(name) > 1}
        for stated in self._independences:
            twice -= {v.name for v in stated.left} & {v.name for v in stated.right}
        return bool(twice - {x.variable.name for stated in self._swaps for x in stated.events})

    def _solve_directly(self, term: e.Term) -> Rewrite | None:
        """Solve `term` from a table or by the graph, with no stated assumption; or return None."""
        self.state.visit(term, 20)
        query = as_do_term(term)
        if query and (self.context.holds(query) or any(t.holds(query) for t in self._tables or ())):
            ordered = _same_kind_of_term(
                term, head(term), tuple(sorted(term.given, key=self._reading_order))
            )
            return start(term).by("algebra", ordered, Grain.TRAILING)
        return self._by_graph.solve(term) if self._by_graph else None

    def _reading_order(self, event: Event) -> tuple[bool, bool, int]:
        """A sort key for conditions: treatments, variables that assumptions set, covariates."""
        name, context = event.variable.name, self.context
        is_set = any(name in variable.world.values for variable in self._spellings)
        return name not in context.naming.treatments, not is_set, context.graph.rank[name]

    def equal_terms(self, term: e.Term) -> Iterator[tuple[e.Term, Route]]:
        """Yield `term` and the terms equal to it, nearest first, each with the route to it."""
        reached: list[tuple[e.Term, Route]] = [(term, ())]
        seen = {_unordered_key(term)}
        yield reached[0]
        for here, route in reached:
            if here not in self._nearby:
                self._nearby[here] = [
                    (*move, _unordered_key(move[1])) for move in self._neighbours(here)
                ]
                # Alike variables add little work, and a long term's neighbours share most of it.
                groups = [*self._alike_together(head(here) + here.given)]
                size = 9 * len(groups) + len(here.variables)
                self.state.spend(size + min(size, 60) * len(self._nearby[here]))
            for grounds, other, key in self._nearby[here]:
                self.state.spend()
                is_new = key not in seen and len(seen) < MAX_EQUAL_TERMS
                for ground in grounds if is_new else ():
                    if isinstance(ground, Always) or self.state.holds(ground, here, other):
                        seen.add(key)
                        reached.append((other, (*route, (ground, other))))
                        yield reached[-1]
                        break

    def prove_route(self, term: e.Term, route: Route) -> Rewrite | None:
        """Return the proof that takes `term` along `route`; None if a step cannot be proved."""
        rewrite = start(term)
        for ground, other in route:
            if isinstance(ground, str):
                rewrite = rewrite.by(ground, other)
            elif found := self.prove_from(rewrite.end, other, ground):
                rewrite = rewrite.then(found)
            else:
                return None
        return rewrite

    def prove_from(self, left: Expr, right: Expr, stated: Always) -> Rewrite | None:
        """Prove `left = right` from the one assumption `stated`, or return None. This is slow."""
        self.state.spend(5_000)
        with suppress(QueryError):
            if theorem := prove(left, right, Premises(assumptions=(stated,)), is_spelled_out=True):
                return start(left).then(theorem.proof)
        return None

    def _neighbours(self, term: e.Term) -> Iterator[tuple[Sequence[Justification], e.Term]]:
        """Yield (justifications to try, other) for each term one step away from `term`."""
        events, given = head(term), term.given
        yield ["consistency"], _drop_redundant_subscripts(term)
        for group in self._alike_together(given):
            if idle := self._grounds_for_idle(events, group, rest := without(given, *group)):
                yield idle, _same_kind_of_term(term, events, rest)
        for more in self._further_conditions(term):
            idle = self._grounds_for_idle(events, more, given)
            if idle and self._is_possible(more + given):
                wider = tuple(sorted(more + given, key=self._reading_order))
                yield idle, _same_kind_of_term(term, events, wider)
        for group in self._alike_together(events + given):
            olds = [event.variable for event in group]
            for news in zip(*[self._instances(old.name, term) for old in olds], strict=False):
                if changes := {
                    old: new
                    for old, new in zip(olds, news, strict=True)
                    if new not in term.variables
                }:
                    yield ["consistency"], _replace_variables(term, changes)
            for old in olds:
                for instance, new in self._same_in_every_unit(old, term):
                    if new not in term.variables:
                        yield [instance], _replace_variables(term, {old: new})

    def _further_conditions(self, term: e.Term) -> Iterator[Events]:
        """Yield conditions to try adding: at a level that `term` sets, or at a fixed one."""
        pairs = [pair for v in term.variables for pair in _settings_in(v)] + self._fixed
        wanted = [Event(Variable(name), value) for name, value in dict.fromkeys(pairs)]
        named = {variable.name for variable in term.variables}
        for group in self._alike_together(wanted) if self._independences else ():
            spellings = [
                dict.fromkeys([x.variable, *self._instances(x.variable.name, term)]) for x in group
            ]
            for variables in zip(*spellings, strict=False):
                if more := [
                    Event(v, event.value)
                    for v, event in zip(variables, group, strict=True)
                    if v not in term.variables and (v.name not in named or not v.world.settings)
                ]:
                    yield tuple(more)

    def _alike_together(self, events: Sequence[Event]) -> Iterator[Events]:
        """Group the events whose variables are alike. No group names a variable twice."""
        groups: dict[tuple[str, int], list[Event]] = {}
        times = Counter[str]()
        for event in events:
            times[name := event.variable.name] += 1
            groups.setdefault((self._leaders.get(name, name), times[name]), []).append(event)
        return map(tuple, groups.values())

    def _grounds_for_idle(self, outcomes: Events, more: Events, given: Events) -> list[str]:
        """Return the rules by which the conditions `more` might be irrelevant to `outcomes`."""
        is_stated = self._has_equations
        if about := self._independences_of.get(more[0].variable.name):
            names = [{x.variable.name for x in group} for group in (outcomes, more, given)]
            is_stated |= any(fits_by_name(stated, *names) for stated in about)
        return ["assumption"] * is_stated + ["independence"] * bool(self._by_graph)

    def _instances(self, name: str, term: e.Term) -> Iterator[Variable]:
        """Yield the potential outcomes of `name` that assumptions use, at the values of `term`."""
        for pattern in (variable for variable in self._spellings if variable.name == name):
            yield from self._instantiate(pattern, term)

    def _instantiate(self, pattern: Variable, term: e.Term) -> list[Variable]:
        """Return the copies of `pattern` with its symbols replaced by values from `term`."""
        return [e.substitute(pattern, values) for values in self._values_for(pattern, term, {})]

    def _values_for(
        self, pattern: Variable, term: e.Term, known: dict[Symbol, Value]
    ) -> Iterator[dict[Symbol, Value]]:
        """Yield ways to extend `known` with values from `term` for the symbols of `pattern`.

        A symbol whose variable has no value in `term` takes the levels that the query names.
        """
        symbols = [s for s in e.free_symbols(pattern) if s not in known]
        own = self._values[term] if symbols else {}
        choices = [
            own.get(symbol.variable)
            or [v for v in self._named.get(symbol.variable, ()) if type(v) is Literal]
            for symbol in symbols
        ]
        for values in islice(product(*choices), MAX_INSTANCES):
            yield known | dict(zip(symbols, values, strict=True))

    def _same_in_every_unit(self, old: Variable, term: e.Term) -> Iterator[tuple[Always, Variable]]:
        """Yield (assumption, variable) for each variable assumed to equal `old` in every unit.

        The assumption, such as `Y_<z, x> = Y_<x>`, is instantiated at the values of `term`.
        """
        for stated in (node for node in self._swaps if len(node.events) == 2):
            for one, other in permutations(event.variable for event in stated.events):
                if (known := matching_substitution(one, old)) is not None:
                    for values in self._values_for(other, term, known):
                        yield e.substitute(stated, values), e.substitute(other, values)

    def _splits(self, term: e.Term) -> Iterator[tuple[Rewrite, int]]:
        """Yield rewrites of `term` into simpler terms: by strata, unnesting or the chain rule.

        Stratifying comes first, so that the covariates' weights stay outermost. Each rewrite
        comes with what it adds to the depth.
        """
        if not self._independences:
            return
        for strata in sorted(dict.fromkeys(self._strata(term)), key=len):
            yield self.stratified(term, strata), 0
        for nested in dict.fromkeys([term, *self._composed(term)]):
            for rewrite in self._unnested(nested):
                yield start(term).by("composition", nested).then(rewrite), 1
        if not isinstance(term, e.Probability):
            return
        for event in term.events if term.events[1:] else ():
            if self._is_possible((rest := without(term.events, event)) + term.given):
                parts = e.Probability((event,), rest + term.given), e.Probability(rest, term.given)
                yield start(term).by("chain rule", e.Product(parts)), 1
        moved = tuple([event for event in term.given if event.variable.world is not FACTUAL])
        if moved and self._is_possible(term.given):
            rest = without(term.given, *moved)
            parts = e.Probability(term.events + moved, rest), e.Probability(moved, rest)
            yield start(term).by("chain rule", e.Ratio(*parts)), 1

    def _composed(self, term: e.Term) -> Iterator[e.Term]:
        """Yield `term` with Y_<x> written as Y_<x, M_<x>>, where an assumption sets M too."""
        named = {variable.name for variable in term.variables}
        for old, pattern in product([event.variable for event in head(term)], self._spellings):
            held, wanted = old.world.values, pattern.world.values.keys()
            if pattern.name == old.name and held and wanted > held.keys():
                more = {v: Variable(v, old.world) for v in pattern.world.values if v not in held}
                if named.isdisjoint(more):
                    yield _replace_variables(
                        term, {old: Variable(old.name, world_of({**held, **more}))}
                    )

    def _unnested(self, term: e.Term) -> Iterator[Rewrite]:
        """Yield the rewrite `E[Y_<M_<x>>] = sum_<m> E[Y_<m> | M_<x>=m] P(M_<x>=m)`, if valid."""
        held = [value for variable in term.variables for value in variable.world.values.values()]
        inner = [
            v for v in dict.fromkeys(held) if isinstance(v, Variable) and v not in term.variables
        ]
        if inner and len({variable.name for variable in inner}) == len(inner):
            rewrite = self.stratified(term, inner, Grain.LEADING)
            refined, weight = e.terms_in(rewrite.end)
            values: dict[Node, Node] = {event.variable: event.value for event in head(weight)}
            flat = _replace_variables(refined, {v: replace(v, values) for v in term.variables})
            if self.state.holds("unnesting", refined, flat):
                yield rewrite.within(start(refined).by("unnesting", flat))

    def _strata(self, term: e.Term) -> Iterator[tuple[Variable, ...]]:
        """Yield sets of variables by which to stratify `term`.

        Each is what an assumed independence about the outcomes conditions on, and `term` lacks.
        """
        outcomes = {event.variable.name for event in head(term)}
        named = self._values[term].keys() | outcomes
        named |= {variable.name for variable in variables_in(term)}
        for stated in self._independences:
            lacking = [variable for variable in stated.given if variable.name not in named]
            if not any(outcomes <= {v.name for v in side} for side in stated.fields[:2]):
                continue
            if self._chosen is not None and lacking:
                if all(variable.name in self._chosen for variable in lacking):
                    yield tuple([Variable(name) for name in self._chosen if name not in named])
            elif lacking:
                yield from islice(
                    product(*[self._instantiate(v, term) for v in lacking]), MAX_INSTANCES
                )

    def stratified(
        self, term: e.Term, strata: Sequence[Variable], grain: Grain = Grain.SHOWN
    ) -> Rewrite:
        """Rewrite `term` by total probability: `E[Y | c] = sum_<w> E[Y | c, w] P(w | c)`."""
        taken = e.free_symbols(term)
        added = tuple(Event(v, self.context.naming.new(v.name, taken)) for v in strata)
        parts = (
            _same_kind_of_term(term, head(term), term.given + added),
            e.Probability(added, term.given),
        )
        return start(term).by(
            "total probability", e.sum_over(symbols_in(added), e.Product(parts)), grain
        )


def _same_kind_of_term(term: e.Term, events: Sequence[Event], given: Events) -> e.Term:
    """Return a mean or a probability, as `term` is, of `events` given `given`."""
    if isinstance(term, e.Expectation):
        return e.Expectation(events[0].variable, given)
    return e.Probability(tuple(events), given)


def _drop_redundant_subscripts(term: e.Term) -> e.Term:
    """Return `term` without the subscripts that consistency makes redundant."""
    given = tuple(dict.fromkeys(drop_redundant_subscripts(term.given)))
    events = list(dict.fromkeys(drop_redundant_subscripts(head(term), given)))
    settled = _same_kind_of_term(term, events, given) if events else term
    return term if _unordered_key(settled) == _unordered_key(term) else settled


def _replace_variables(term: e.Term, new: Mapping[Variable, Variable]) -> e.Term:
    """Return `term` with each key of `new` replaced by its value, in outcomes and conditions."""
    events, given = (
        tuple([Event(new[x.variable], x.value) if x.variable in new else x for x in side])
        for side in (head(term), term.given)
    )
    return _same_kind_of_term(term, events, given)


def _unordered_key(term: e.Term) -> object:
    """Return a key for `term` that ignores the order of its events, conditions and subscripts."""
    term = sort_settings(term)
    return frozenset(head(term)), frozenset(term.given)


def _settings_in(root: Node) -> Iterator[tuple[str, Value]]:
    """Yield (variable, value) for each intervention in `root` that sets a level or a symbol."""
    for node in postorder(root):
        if isinstance(node, Setting) and not isinstance(node.value, Variable):
            yield node.variable, node.value


def _values_in(root: Node) -> dict[str, dict[Value, None]]:
    """Return, for each variable, the values at which `root` sets or observes it."""
    seen = ((x.variable.name, x.value) for x in postorder(root) if isinstance(x, Event))
    found: dict[str, dict[Value, None]] = {}
    for name, value in (*_settings_in(root), *seen):
        found.setdefault(name, {})[value] = None
    return found


def _consistency_rank(term: e.Term) -> int:
    """A sort key that is lower for a term with more treatments observed at their set values."""
    held = set(_settings_in(head(term)[0].variable))
    return -sum((x.variable.name, x.value) in held for x in term.given)
