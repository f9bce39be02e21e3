"""Pearl's (2001) sufficient conditions for a natural effect, each tested on the graph.

X is the treatment, Z the mediators and Y the outcome. The covariates W must give the independence
below, and the set S must block the back-door paths from X to Z.

The independence `Y_<x, z> ⫫ Z_<x*> | W` is tested with the arrows *out of* X and Z cut. In that
graph each node can stand for its versions in both worlds at once, and W, which holds no descendant
of X or Z, is the same in both. Cutting the arrows into Z instead, as the condition is often quoted,
would pass graphs in which it is false.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from causalsym.errors import QueryError
from causalsym.graphs.separation import Path, ancestors, minimal_separator, open_path
from causalsym.identification.engine import solve
from causalsym.language.diagram import reach
from causalsym.language.effects import define, mediators_of, outcome_of
from causalsym.language.expressions import (
    ONE,
    Effect,
    Expectation,
    Probability,
    free_symbols,
    fresh,
    product,
    subtract,
    sum_over,
    terms_in,
)
from causalsym.language.premises import Question
from causalsym.language.statements import Independence
from causalsym.language.terms import (
    FACTUAL,
    Event,
    Expr,
    Symbol,
    Value,
    Variable,
    World,
    events_in,
    values_of,
    world_of,
)
from causalsym.render.text import name_text, to_text


@dataclass(frozen=True)
class Check:
    """One named condition. `holds` is None where a limit left it unknown."""

    name: str
    holds: bool | None
    sentence: str
    path: Path | None = None
    """An open path that breaks the condition, if there is one."""

    def __str__(self) -> str:
        verdict = {True: "holds", False: "fails", None: "unknown"}[self.holds]
        path = f" The path {self.path} is open." if self.path else ""
        return f"{self.name[0].upper()}{self.name[1:]}: {verdict}. {self.sentence}{path}"


@dataclass(frozen=True)
class Conditions:
    """Pearl's conditions for one effect. Truthy when they identify it from the available data."""

    holds: bool
    covariates: tuple[str, ...] | None
    """W, as given or found; None if no set meets the independence."""
    back_door: tuple[str, ...] | None
    """S, as given or found; None if there is no back-door set."""
    checks: tuple[Check, ...]
    experimental: Expr | None
    """The effect from experiments on X and Z, if the independence holds."""
    observational: Expr | None
    """The effect by adjusting for W and S, if the back-door conditions hold as well."""

    def __bool__(self) -> bool:
        return self.holds

    def __str__(self) -> str:
        verdict = "hold"
        if not self.holds:
            is_open = any(check.holds is None for check in self.checks)
            # Where the independence holds, another W might do better.
            own = f" with W = {_set_text(self.covariates or ())}" if self.experimental else ""
            state = "known to hold" if is_open else "met"
            verdict = f"are not {state}{own} (they are not necessary)"
        lines = [f"Pearl's sufficient conditions {verdict}."]
        lines += [f"- {check}" for check in self.checks]
        for label, formula in (
            ("experiments", self.experimental),
            ("adjustment", self.observational),
        ):
            if formula is not None:
                lines.append(f"By {label}: {to_text(formula)}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return str(self)

    def to_data(self) -> dict[str, Any]:
        return {
            "holds": self.holds,
            "covariates": None if self.covariates is None else list(self.covariates),
            "back_door": None if self.back_door is None else list(self.back_door),
            "checks": [
                {
                    "name": c.name,
                    "holds": c.holds,
                    "text": c.sentence,
                    "path": c.path and str(c.path),
                }
                for c in self.checks
            ],
            "experimental": self.experimental and to_text(self.experimental),
            "observational": self.observational and to_text(self.observational),
        }


def natural_effect_conditions(
    question: Question,
    *,
    covariates: str | Iterable[str] | None = None,
    back_door: str | Iterable[str] | None = None,
) -> Conditions | None:
    """Test Pearl's conditions; return None unless the query is one NDE or NIE with a mediator.

    `covariates` is the set W and `back_door` is the set S. A set that is not given is searched for.
    """
    effect = question.query
    if (
        not isinstance(effect, Effect)
        or effect.kind not in ("NDE", "NIE")
        or not question.has_graph
    ):
        return None
    define(effect, question.graph)
    given = [event.variable for event in effect.given]
    plain = len(set(given)) == len(given) and all(v.world is FACTUAL for v in given)
    if not plain or not mediators_of(effect, question.graph):
        return None
    return _ConditionTester(question, effect).report(covariates, back_door)


class _ConditionTester:
    """Tests Pearl's conditions for one natural direct or indirect effect."""

    def __init__(self, question: Question, effect: Effect) -> None:
        self.question, self.effect, self.graph = question, effect, question.graph
        self.x, self.y = effect.treatment, outcome_of(effect)
        self.z = mediators_of(effect, self.graph)
        self.graph.require(self.z)
        self.cut = [self.x, *self.z]
        pair = effect.active, effect.reference
        self.for_outcome, self.for_mediators = pair if effect.kind == "NDE" else pair[::-1]
        self.stratum = values_of(effect.given)
        self.barred = reach(self.graph.children, self.cut) | {self.y}
        self.affected = reach(self.graph.children, [self.x])
        self.symbols: dict[str, Value] = dict(self.stratum)

    def report(self, covariates: Any, back_door: Any) -> Conditions:
        """Return the conditions for the user's sets W and S, searching for any that is None."""
        named_w, named_s = (
            self._read_names("covariates", covariates),
            self._read_names("back_door", back_door),
        )
        if hidden := [name for name in (self.y, *self.cut) if name in self.graph.hidden]:
            check = Check("observed mediators", False, f"{_set_text(hidden)} is latent.")
            return Conditions(False, named_w, named_s, (check,), None, None)
        if named_w is not None:
            return self._test(tuple(dict.fromkeys([*named_w, *self.stratum])), named_s)
        # The first W also serves for adjustment. The third, every usable ancestor, is a fallback.
        ends = ancestors(self.graph, {self.y, *self.z, *self.stratum}, set(), set(self.cut))
        widest = ends.difference(self.barred, self.graph.hidden).union(self.stratum)
        found = [
            self._find_covariates(self.cut),
            self._find_covariates(self.z),
            self.graph.ordered(widest),
        ]
        if tables := self.question.available:
            shown = {name for table in tables for name in table.variables + table.given}
            found.append(self._find_covariates(self.z, set(self.graph.nodes) - shown))
        reports = []
        for w in dict.fromkeys(tuple(w) for w in found if w is not None):
            reports.append(self._test(w, named_s, searched=True))
            if reports[-1].holds:
                return reports[-1]
        return reports[0]

    def _read_names(self, argument: str, names: Any) -> tuple[str, ...] | None:
        """Check the user's `names` for `argument`, and return them in graph order, or None."""
        if names is None:
            return None
        listed = [names] if isinstance(names, str) or not isinstance(names, Iterable) else [*names]
        if not all(isinstance(name, str) for name in listed):
            raise QueryError(f"{argument} takes names as text, not {names!r:.60}")
        self.graph.require(sorted(listed))
        for name in self.graph.ordered(listed):
            if name in self.graph.hidden:
                raise QueryError(f"{argument} names {name}, which is latent")
            if name in (self.x, self.y) or (argument == "covariates" and name in self.z):
                raise QueryError(f"{argument} names {name}, which the effect itself is about")
        return tuple(self.graph.ordered(set(listed)))

    def _find_covariates(
        self, others: Sequence[str], unseen: Iterable[str] = ()
    ) -> list[str] | None:
        """Return a minimal W that blocks the back-door paths from `others` to Y; or None.

        W holds the effect's own conditions, and avoids `unseen` and the descendants of X and Z.
        """
        never = self.barred | set(unseen).difference(self.stratum)
        return minimal_separator(
            self.graph, [self.y], others, always=self.stratum, never=never, cut_out=self.cut
        )

    def _test(
        self, w: tuple[str, ...], s: tuple[str, ...] | None, *, searched: bool = False
    ) -> Conditions:
        """Test every condition for the sets `w` and `s`. If `s` is None, it is searched for.

        `searched` means that `w` came from a search, and not from the user.
        """
        independence = self._check_independence(w, searched)
        usable = w if independence.holds else ()
        s, door = self._check_back_door(s, usable)
        if not independence.holds:
            return Conditions(False, None if searched else w, s, (independence, door), None, None)
        path = open_path(self.graph, self.cut, [self.y], w, cut_out=self.cut)
        blocks = "leaves open a back-door path" if path else "blocks every back-door path"
        sentence = f"W = {_set_text(w)} {blocks} from {_set_text(self.cut)} to {name_text(self.y)}."
        outcome_door = Check("back door to the outcome", path is None, sentence, path)
        formula = self._formula(w, (), do=True)
        pieces = self._check_terms(w, formula)
        adjusted = None
        if s is not None and door.holds and not path and not self._open_back_door_path([*s, *w]):
            # Without positivity, some condition of that formula may be impossible.
            is_positive = set(self.question.exempt).isdisjoint([*self.cut, *w, *s])
            adjusted = self._formula(w, s, do=False) if is_positive else None
        checks = (independence, door, outcome_door, *pieces)
        holds = all(piece.holds for piece in pieces)
        return Conditions(holds, w, s, checks, formula, adjusted)

    def _check_terms(self, w: Sequence[str], formula: Expr) -> list[Check]:
        """Check that the data identify E[Y | do(x, z), w] and P(z | do(x*), w).

        If they do, a check is added for each other term of `formula` that fails: partial tables can
        lack the distribution of W, or one arm of the treatment.
        """
        mean = self._outcome_term(self.for_outcome, w, do=True)
        chance = self._mediator_term(self.for_mediators, w, do=True)
        pieces = [
            self._check_identified("outcome given W", mean),
            self._check_identified("mediators given W", chance),
        ]
        if not all(piece.holds for piece in pieces):
            return pieces
        rest = [term for term in terms_in(formula) if term not in (mean, chance)]
        others = [self._check_identified("rest of the formula", term) for term in rest]
        return pieces + [check for check in others if not check.holds]

    def _check_independence(self, w: Sequence[str], searched: bool) -> Check:
        """Check the cross-world independence of Y_<x, z> and Z_<x*> given `w`."""
        name = "independence across worlds"
        if late := [v for v in w if v in self.barred]:
            return Check(
                name,
                False,
                f"W may hold no descendant of {_set_text(self.cut)}, but holds {_set_text(late)}.",
            )
        outcome = Variable(
            self.y, world_of({self.x: self.for_outcome, **self._symbols_for(self.z)})
        )
        mediators = tuple([Variable(z, world_of({self.x: self.for_mediators})) for z in self.z])
        claim = to_text(Independence((outcome,), mediators))
        path = open_path(self.graph, self.z, [self.y], w, cut_out=self.cut)
        if path is None:
            return Check(name, True, f"{claim} given W = {_set_text(w)}.")
        given = f"any W, not even {_set_text(w)}" if searched and w else f"W = {_set_text(w)}"
        given = "any W" if searched and not w else given
        return Check(name, False, f"The graph does not imply {claim} given {given}.", path)

    def _check_back_door(
        self, s: tuple[str, ...] | None, w: Sequence[str]
    ) -> tuple[tuple[str, ...] | None, Check]:
        """Check that S blocks the back-door paths from X to Z, and return S with the check.

        If `s` is None, a set is searched for, preferably one that holds `w`. S is None if none
        exists.
        """
        name, ends = (
            "back door to the mediators",
            f"from {name_text(self.x)} to {_set_text(self.z)}",
        )
        # A mediator that the treatment cannot affect may block its own back door.
        early = [z for z in self.z if z not in self.affected]
        never = self.affected | {self.y}
        for always in () if s is not None else (w, [*w, *early], (), early):
            found = minimal_separator(
                self.graph, [self.x], self.z, always=always, never=never, cut_out=[self.x]
            )
            if found is not None:
                s = tuple(found)
                break
        if s is None:
            above = reach(self.graph.parents, self.cut).difference(never, self.graph.hidden)
            sentence = f"No set blocks every back-door path {ends}."
            return None, Check(name, False, sentence, self._open_back_door_path(above))
        if late := [v for v in s if v in self.affected]:
            sentence = (
                f"S may hold no descendant of {name_text(self.x)}, but holds {_set_text(late)}."
            )
            return s, Check(name, False, sentence)
        path = self._open_back_door_path(s)
        blocks = "leaves open a back-door path" if path else "blocks every back-door path"
        return s, Check(name, path is None, f"S = {_set_text(s)} {blocks} {ends}.", path)

    def _open_back_door_path(self, given: Iterable[str]) -> Path | None:
        """Return a back-door path from X to Z that `given` leaves open, or None."""
        return open_path(self.graph, [self.x], self.z, given, cut_out=[self.x])

    def _check_identified(self, name: str, piece: Expr) -> Check:
        """Return the check, called `name`, of whether the available data identify `piece`."""
        status = solve(replace(self.question, query=piece)).status
        holds = {"identified": True, "not identifiable": False}.get(status)
        return Check(name, holds, f"From the available data, {to_text(piece)} is {status}.")

    def _symbols_for(self, names: Iterable[str]) -> dict[str, Value]:
        """Return the value that stands for each of `names` in the formulas, making new symbols."""
        for name in names:
            if name not in self.symbols:
                self.symbols[name] = fresh(self.graph.symbol(name), free_symbols(self.effect))
        return {name: self.symbols[name] for name in names}

    def _world_and_conditions(
        self, held: dict[str, Value], given: Sequence[str], do: bool
    ) -> tuple[World, tuple[Event, ...]]:
        """Return a term's world and conditions, with `held` set if `do`, and observed if not."""
        world = world_of(held) if do else FACTUAL
        return world, events_in(world, ({} if do else held) | self._symbols_for(given))

    def _outcome_term(self, x: Value, w: Sequence[str], *, do: bool) -> Expr:
        """Return E[Y | do(x, z), w], or the outcome's probability; without `do`, given x and z."""
        world, given = self._world_and_conditions({self.x: x, **self._symbols_for(self.z)}, w, do)
        outcome = Variable(self.y, world)
        if isinstance(self.effect.outcome, Event):
            return Probability((Event(outcome, self.effect.outcome.value),), given)
        return Expectation(outcome, given)

    def _mediator_term(self, x: Value, covariates: Sequence[str], *, do: bool) -> Expr:
        """Return P(z | do(x), covariates); without `do`, P(z | x, covariates)."""
        world, given = self._world_and_conditions({self.x: x}, covariates, do)
        events = events_in(world, self._symbols_for([z for z in self.z if z not in covariates]))
        return Probability(events, given) if events else ONE

    def _formula(self, w: Sequence[str], s: Sequence[str], *, do: bool) -> Expr:
        """Return the effect's mediation formula over `w` and `s`: experimental if `do`."""
        x, reference = self.effect.active, self.effect.reference
        both = list(dict.fromkeys([*w, *s]))
        mean, chance = (
            self._outcome_term(reference, w, do=do),
            self._mediator_term(reference, both, do=do),
        )
        if self.effect.kind == "NDE":
            mean = subtract(self._outcome_term(x, w, do=do), mean)
        else:
            chance = subtract(self._mediator_term(x, both, do=do), chance)
        free = self._symbols_for([name for name in both if name not in self.stratum])
        weight = Probability(events_in(FACTUAL, free), self.effect.given) if free else ONE
        bound = [v for v in (free | self._symbols_for(self.z)).values() if isinstance(v, Symbol)]
        return sum_over(bound, product(f for f in (mean, chance, weight) if f is not ONE))


def _set_text(names: Iterable[str]) -> str:
    return "{" + ", ".join(map(name_text, names)) + "}"
