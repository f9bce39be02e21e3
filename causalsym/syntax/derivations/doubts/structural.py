"""What the equations of a derivation say about interventions, and what authors leave unsaid.

`Y := δ T + U` is structural: it also holds when T is set, as `Y(t) = δ t + U`. With a plain `=` it
may be a regression instead, so that form is only a tacit premise. A tacit premise proves no step,
but a step is refuted only in a model that meets it. With no graph, it is also tacit that a
treatment leaves alone the variables to which the text gives no potential outcome or equation.
Standing under a `do` in a step gives none to a covariate, such as the X of `Y(t) ⫫ T | X`.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from causalsym.language import expressions as e
from causalsym.language.diagram import reach
from causalsym.language.expressions import variables_in
from causalsym.language.node import Node, postorder
from causalsym.language.statements import Always
from causalsym.language.terms import FACTUAL, Event, Expr, Symbol, Value, Variable, world_of
from causalsym.syntax.derivations.doubts.causal_order import conditioned_on
from causalsym.syntax.names import ERRORS, Names

_ERROR_TERM = re.compile(rf"[Uu{ERRORS}](?:[0-9]*|_.+)")


def is_error_term(name: str) -> bool:
    """Whether `name` is one that authors give to the error of an equation: U, `U_1` or ε."""
    return bool(_ERROR_TERM.fullmatch(name))


def defined_variable(stated: Node) -> str | None:
    """Return Y for an equation `Y = ...` among observed variables; None for any other statement.

    The right side may also have one potential outcome of Y, as `Y = Y(0) + ρ D` has.
    """
    if not (isinstance(stated, Always) and stated.events):
        return None
    claim, first = stated.claim, stated.events[0]
    is_solved = isinstance(claim, e.Relation) and claim.sign == "=" and claim.left is first.value
    name = first.variable.name
    potential = [x.variable.name for x in stated.events if x.variable.world is not FACTUAL]
    is_observed = first.variable.world is FACTUAL and potential in ([], [name])
    return name if is_solved and is_observed else None


def _unaffected_by(stated: Node) -> tuple[str, tuple[str, ...]] | None:
    """Return ("U", ("T",)) for the assumption `U(t) = U`; None for any other kind of statement."""
    match stated:
        case Always(e.Indicator(a, b), (one, other)) if {a, b} == {one.value, other.value}:
            plain, moved = sorted([one.variable, other.variable], key=lambda v: len(v.world.values))
            is_general = all(isinstance(value, Symbol) for value in moved.world.values.values())
            if is_general and plain is Variable(moved.name):
                return moved.name, tuple(sorted(moved.world.values))
    return None


class Interventions:
    """The interventions in a derivation's steps, and the variables that may respond to them."""

    def __init__(
        self, steps: Sequence[Expr], stated: Collection[Node], written: Iterable[str], names: Names
    ) -> None:
        """`written` has the variables that the text writes as potential outcomes."""
        self._names, self._steps = names, steps
        self._equations = {node: name for node in stated if (name := defined_variable(node))}
        self._reads = defaultdict[str, list[str]](list)
        for node, name in self._equations.items():
            assert isinstance(node, Always)
            self._reads[name].extend(x.variable.name for x in node.events)
        self._responsive = {*written, *self._reads, *names.treatments}
        self._unaffected = {*filter(None, map(_unaffected_by, stated))}
        self._responsive |= _outcomes(stated) | (_outcomes(steps) - _covariates(stated))

    def under_interventions(self, equations: Iterable[Node]) -> list[Always]:
        """Return the structural `equations` as they hold under the steps' interventions.

        With no graph, an error term such as U or ε is not affected, unless the text says so.
        """
        return [*self._instances(equations, is_tacit=False)]

    def tacit_premises(self, plain: Iterable[Node], added: Iterable[Node]) -> tuple[Always, ...]:
        """Return the tacit premises of a text with no graph.

        `plain` has the assumptions written with `=`, and `added` is from `under_interventions`.
        """
        found = [*self._instances(plain, is_tacit=True)]
        for name, causes in _intervened([*self._steps, *added]):
            if name not in self._responsive and name not in causes:
                world = world_of({cause: self._names.symbol(cause) for cause in causes})
                value, same = self._names.symbol(name), self._names.symbol(name, "'")
                events = Event(Variable(name, world), value), Event(Variable(name), same)
                found.append(Always(e.Indicator(value, same), events))
        return tuple(found)

    def _instances(self, equations: Iterable[Node], *, is_tacit: bool) -> Iterator[Always]:
        """Yield each equation under each intervention that a step puts on what depends on it."""
        needed: dict[tuple[str, ...], set[str]] = {}
        for name, causes in _intervened(self._steps):
            needed.setdefault(causes, set()).update(reach(self._reads, [name]))
        for stated in equations:
            for causes, wanted in needed.items():
                if self._equations.get(stated) in wanted.difference(causes):
                    assert isinstance(stated, Always)
                    if (found := self._instance(stated, causes, is_tacit)) is not stated:
                        yield found

    def _instance(self, stated: Always, causes: Sequence[str], is_tacit: bool) -> Always:
        """Return the equation `stated` with each variable in `causes` set to any value."""
        graph, used = self._names.graph, e.free_symbols(stated)
        potential = [event for event in stated.events if event.variable.world is not FACTUAL]
        observed = (event for event in stated.events if event not in potential)
        own: dict[str, Value] = {event.variable.name: event.value for event in observed}
        values: list[Symbol] = [e.fresh(self._names.symbol(cause), used) for cause in causes]
        world = world_of({x: own.get(x, value) for x, value in zip(causes, values, strict=True)})

        def responds(name: str) -> bool:
            if (name, tuple(causes)) in self._unaffected:
                return False
            if graph:
                return name in reach(graph.children, causes)
            return name in self._responsive or not (is_tacit or is_error_term(name))

        events = [
            Event(Variable(name, world if responds(name) else FACTUAL), value)
            for name, value in own.items()
            if name not in causes
        ] + potential
        return Always(stated.claim, tuple(events)) if events[0].variable.world.settings else stated


def _outcomes(roots: Iterable[Node]) -> set[str]:
    """Return the variables whose probability or mean under an intervention is in `roots`."""
    terms = (part for root in roots for part in postorder(root) if isinstance(part, e.Term))
    about = (v for term in terms for v in term.subjects)
    return {v.name for v in about if v.world.settings}


def _covariates(stated: Iterable[Node]) -> set[str]:
    """Return the observed variables on which an assumption about interventions conditions."""
    parts = (part for root in stated if _intervened([root]) for part in postorder(root))
    return {v.name for part in parts for v in conditioned_on(part) if v.world is FACTUAL}


def _intervened(roots: Iterable[Node]) -> list[tuple[str, tuple[str, ...]]]:
    """Return (variable, the variables that are set) for each potential outcome in `roots`."""
    variables = variables_in(*roots)
    found = ((v.name, tuple(sorted(v.world.values))) for v in variables if v.world.settings)
    return list(dict.fromkeys(found))
