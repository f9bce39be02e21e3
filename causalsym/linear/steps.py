"""The search for *steps*: uses of trek separation that each identify one path coefficient.

Regression and a single instrument come first, since their formulas are the shortest. The general
search takes a variable's structural equation. Any variable or residual that is uncorrelated with
its error gives one linear equation in its coefficients, and a coefficient is known when those
determine it. One generic model modulo a prime guides the search; `kernel.formulas` checks it.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

from causalsym.graphs.instruments import instruments_in
from causalsym.graphs.separation import minimal_separator
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram, reach, walk
from causalsym.linear.cuts import smallest_cut
from causalsym.linear.kernel.algebra import Residue, Scalar, Span, Vector, dot
from causalsym.linear.kernel.formulas import Step
from causalsym.linear.kernel.models import generic_model
from causalsym.linear.kernel.treks import Coefficient, Residual, Sources, noise_of, residual

SMALL = 4
"""With this many instruments or fewer, each coefficient gets a formula of its own."""


class StepSearch:
    """The search for steps in one graph. `known` maps each identified coefficient to its step.

    Trek-separating cuts are computed last, and only for the steps that are used.
    """

    def __init__(self, graph: Diagram, budget: Budget, avoided: Container[str] = ()) -> None:
        """No variable in `avoided` is taken as a single instrument."""
        self.graph, self.budget, self._avoided = graph, budget, avoided
        self.model, self.sources = generic_model(graph), Sources(graph)
        self.known: dict[Coefficient, Step] = {}
        self._plain = {name: Residual(name) for name in graph.observed}
        self._simple: dict[tuple[Coefficient, bool], Step | None] = {}
        self.size = len(graph.nodes) + len(graph.directed) + len(graph.bidirected)

    @cached_property
    def noise(self) -> Mapping[str, Residual]:
        """Each observed variable less the effects of its observed causes, in topological order."""
        graph = self.graph
        return {name: noise_of(graph, name) for name in graph.ordered(graph.observed)}

    def find_simple_step(
        self, coefficient: Coefficient, *, by_instrument: bool = True
    ) -> Step | None:
        """Find and record a step for `coefficient` by regression or one conditional instrument.

        Returns None if no such step is found.
        """
        if (key := (coefficient, by_instrument)) not in self._simple:
            step = self.find_conditional_step(coefficient, by_instrument=by_instrument)
            self._simple[key] = step
            if step:
                self.known[coefficient] = self._simple[coefficient, True] = step
        return self._simple[key]

    def find_conditional_step(
        self,
        coefficient: Coefficient,
        always: Sequence[str] = (),
        never: Sequence[str] = (),
        *,
        by_instrument: bool = True,
    ) -> Step | None:
        """Return a step by regression or one instrument, or None. The step is not recorded.

        Its conditioning set includes `always` and excludes `never`.
        """
        graph, cause, outcome = self.graph, coefficient.cause, coefficient.outcome
        target = Residual(outcome, coefficient.edges)
        forbidden = reach(graph.children, target.inner)
        if not graph.hidden.isdisjoint((cause, outcome)) or not forbidden.isdisjoint(always):
            return None
        # A path that leaves the coefficient's edges midway for the outcome cannot be blocked.
        own, above = set(coefficient.edges), reach(graph.parents, [outcome])
        if any(c in above and (v, c) not in own for v in target.inner for c in graph.children[v]):
            return None

        def cut(names: Sequence[str]) -> Diagram:
            """Return the graph on ancestral `names`, without the coefficient's first edges."""
            kept = set(names)
            arrows = [(p, v) for v in names for p in graph.parents[v]]
            arrows = [edge for edge in arrows if edge[0] != cause or edge not in own]
            arcs = [edge for edge in graph.bidirected if kept.issuperset(edge)]
            self.budget.spend(2 * (len(names) + len(arrows) + len(arcs)))
            return Diagram(names, arrows, arcs, {"latent": graph.hidden & kept})

        def step(row: str, given: Iterable[str]) -> Step:
            given = sorted(given)
            return Step(cause, target, tuple(map(Residual, (*given, row))), tuple(given))

        region = above | reach(graph.parents, always)
        unfit = region.intersection([*forbidden, *never])
        given = minimal_separator(
            cut(graph.ordered(region)), [cause], [outcome], always=always, never=unfit
        )
        if given is not None or not by_instrument:
            return None if given is None else step(cause, given)
        self.budget.spend(self.size * len(graph.nodes) // 20)
        found = instruments_in(cut(graph.nodes), cause, outcome, forbidden, always, never)
        return next((step(*each) for each in found if each[0] not in self._avoided), None)

    def _covariances_with(self, row: Residual, names: Sequence[str]) -> dict[object, Scalar]:
        """Return the covariances of `row` with `names` in the generic model, leaving out zeros."""
        covariances = self.model.covariances(row)
        return {name: covariances[name] for name in names if name in covariances}

    def learn_edges(self) -> None:
        """Go over every variable's equation until no more coefficients become known."""
        while any([self.learn(noise) for noise in self.noise.values()]):  # noqa: C419
            pass

    def learn(self, equation: Residual) -> bool:
        """Try to identify the coefficients of `equation`, and return whether any became known."""
        hidden, count = self.graph.hidden, len(self.known)
        wanted = [v for v, b in equation.coefficients.items() if b not in self.known]
        if not wanted or not hidden.isdisjoint(wanted):
            return False
        inputs = [node for node in self.sources[equation] if isinstance(node, Residual)]
        latents = [node for node in inputs if node.variable in hidden]
        # A latent input is either part of the error or, if it has proxies, one more unknown.
        for opened in [latents, []] if latents else [[]]:
            closed = {*self._plain.values(), *latents} - {*opened}
            met = walk(self.sources[equation], self.sources, stop_at=closed)
            errors = [node for node in met if isinstance(node, str)]
            others = [
                node.variable for node in met if isinstance(node, Residual) and node in closed
            ]
            self._solve(equation, wanted, others, errors)
        return len(self.known) > count

    def _solve(
        self, equation: Residual, wanted: list[str], others: list[str], errors: list[str]
    ) -> None:
        """Record a step for each `wanted` cause whose coefficient the instruments determine.

        The instruments are whatever is uncorrelated with `errors`. `others` are further inputs of
        `equation`, whose coefficients are unknowns too but are not wanted.
        """
        coefficients = equation.coefficients
        unknowns = list(dict.fromkeys([*wanted, *others]))
        wanted = [v for v in wanted if v not in others and coefficients[v] not in self.known]
        rows = list(self._uncorrelated(errors, unknowns)) if wanted else []
        unknowns.sort(key=lambda name: Residual(name) not in rows)
        span = Span(unknowns)
        self.budget.spend(4 * self.size)
        for row in rows:
            self.budget.spend(len(span.rows) * len(unknowns))
            span.add(self._covariances_with(row, unknowns) | {row: 1})
            if len(span.rows) == len(unknowns):
                break
        for cause in filter(wanted.__contains__, reversed(span.rows)):
            found = span.reduce({cause: Residue(1)})
            if any(isinstance(key, str) for key in found):
                continue
            # In a large system, substituting back lets the steps share one elimination.
            later = [key for key in span.rows[cause] if isinstance(key, str) and key != cause]
            is_next = all(v in wanted and coefficients[v] in self.known for v in later)
            if is_next and len(found) > SMALL:
                found = span.rows[cause]
            weights = {row: found[row] for row in rows if row in found}
            if step := self._build_step(equation, cause, weights, list(span.rows)):
                self.known[step.coefficient] = step

    def _uncorrelated(self, errors: list[str], near: list[str]) -> Iterator[Residual]:
        """Yield the variables, then the known residuals, that are uncorrelated with `errors`.

        Within each group, those closest to `near` come first.
        """
        graph = self.graph
        tops = {other for name in errors for other in (name, *graph.spouses[name])}
        joined = reach(graph.children, tops)
        nearest = walk(near, graph.parents, graph.spouses, graph.children)
        names = [name for name in nearest if name not in graph.hidden and name not in tops]
        yield from (self._plain[name] for name in names if name not in joined)
        for name in filter(joined.__contains__, names):
            needed = [b for v, b in self.noise[name].coefficients.items() if v in joined]
            if all(coefficient in self.known for coefficient in needed):
                row = residual(name, chain.from_iterable(b.edges for b in needed))
                if tops.isdisjoint(self.sources.errors([row])):
                    yield row

    def _build_step(
        self, equation: Residual, cause: str, weights: Vector, first: list[str]
    ) -> Step | None:
        """Build the step for the coefficient of `cause`, or return None if it lacks columns.

        The step's rows are the keys of `weights`, whose weighted sum is the instrument. Its columns
        are variables uncorrelated with that instrument, among which `first` are preferred.
        """
        rows = {row: self.model.covariances(row) for row in weights}
        self.budget.spend(len(rows) ** 3 // 3 + len(rows) * len(equation.coefficients))

        def column(name: str) -> dict[Residual, Scalar]:
            return {row: entries.get(name, 0) for row, entries in rows.items()}

        def is_missed(name: str) -> bool:
            return name not in self.graph.hidden and not dot(weights, column(name))

        given = [row for row in rows if not row.edges and is_missed(row.variable)]
        span, columns = Span(dict.fromkeys([*given, *rows])), list[str]()
        names = dict.fromkeys([*[row.variable for row in given], *first, *self.graph.observed])
        for name in names:
            if len(columns) + 1 < len(rows) and is_missed(name) and span.add(column(name)) is None:
                columns.append(name)
        if len(columns) + 1 < len(rows):
            return None
        kept = [b.edges for v, b in equation.coefficients.items() if dot(weights, column(v))]
        target = residual(equation.variable, chain.from_iterable(kept))
        # The rows are in the order of their pivots, so that elimination divides by no 0.
        return Step(cause, target, tuple(dict.fromkeys([*span.rows, *rows])), tuple(columns))

    def leading_to(self, coefficients: Sequence[Coefficient], simplest: bool) -> list[Step]:
        """Return the steps needed for `coefficients`, with their cuts, in order of dependence.

        With `simplest`, a regression or single instrument replaces a longer step where one exists.
        """
        needed, seen = list(coefficients), set(coefficients)
        for coefficient in needed:
            if simplest:
                self.find_simple_step(coefficient)
            needed += [b for b in self.known[coefficient].needs if b not in seen]
            seen.update(self.known[coefficient].needs)
        return [self._with_cut(step) for b, step in self.known.items() if b in seen]

    def _with_cut(self, step: Step) -> Step:
        columns = [*map(Residual, step.columns), step.target]
        return replace(step, cut=smallest_cut(self.sources, step.rows, columns))
