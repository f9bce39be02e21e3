"""Proving two expressions equal by rewriting both to the same normal form.

A stage is a set of moves, applied until none fits. A route is a sequence of stages that ends in one
normal form. The weakest form has only joint probabilities, with every possible variable summed out.
The strongest is a function of the graph's Q-factors: two expressions that agree in every model of
the graph nearly always have the same one.
"""

from causalsym.errors import LimitError, ProofError
from causalsym.language.expressions import is_leaf, parts_of, terms_in
from causalsym.language.statements import Independence
from causalsym.language.terms import Expr
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, start
from causalsym.rewriting.polynomials import Multiplier, with_reciprocals
from causalsym.verification import moves as m
from causalsym.verification.state import SearchState
from causalsym.verification.term_steps import pad

Stage = tuple[m.Move, ...]
Route = tuple[Stage, ...]

_JOINTS: Stage = (m.unfold,)
_MARGINS: Stage = (m.unfold, m.use_indicator, m.sum_away)
_WORLDS: Stage = (m.drop_subscripts, m.rule_out, m.use_indicator, m.nest)
_SPLIT: Stage = (*_WORLDS, m.split_by_assumption)
_JOIN: Stage = (*_WORLDS, m.join_by_assumption)
_ROWS: Stage = (m.close, m.use_indicator, m.sum_away)
_FACTORS: Stage = (*_ROWS, m.factorise)
_LEVELS: Stage = (m.write_out, m.avoid_first_level)
_MONOTONE: Stage = (m.as_potential_outcome, m.rule_out, m.drop_implied, *_LEVELS)


def plain_routes(state: SearchState) -> list[Route]:
    """The routes to a normal form without the graph, by the rules that `state` allows."""
    premises, allowed = state.premises, set(state.rules)
    routes: list[Route] = [(), (_JOINTS,)]
    opening = _MARGINS if "total probability" in allowed else (m.unfold, m.use_indicator)
    routes.append((opening,))
    if "rule 1" in allowed:
        routes.append(((pad,), opening))
    if "consistency" in allowed:
        routes.append((opening, _WORLDS))
    if "assumption" in allowed and Independence in map(type, premises.assumptions):
        routes += [(opening, _SPLIT), (opening, _SPLIT, _JOIN)]
        # A symbol that could be summed away may be what an assumption needs.
        routes.append((_JOINTS, (m.split_by_assumption,), _SPLIT, _JOIN))
    if state.written_out and not allowed.isdisjoint(("levels", "complement")):
        routes.append((opening, _LEVELS))
        if "consistency" in allowed:
            routes.append((opening, (*_WORLDS, m.write_out, m.match_subscript), _LEVELS))
    if premises.monotone and "monotonicity" in allowed:
        routes.append((opening, _WORLDS, _MONOTONE))
    return routes


def graph_routes(state: SearchState) -> list[Route]:
    """The routes to a normal form that use the graph's mechanisms."""
    if state.premises.graph is None or "consistency" not in state.rules:
        return []
    if "independence" not in state.rules:
        return [(_MARGINS, _ROWS)]
    starts: list[Route] = [(_MARGINS,)]
    starts += [route for route in plain_routes(state) if {_SPLIT, _MONOTONE}.intersection(route)]
    ends: list[Route] = [(_FACTORS,)]
    if state.written_out:
        last = _FACTORS + (m.rule_out, m.drop_implied) * bool(state.premises.monotone) + _LEVELS
        ends.append((_FACTORS, last))
    # Complements taken before the factors cancel leave divisors, 1 - P(x), that the kernel doubts.
    return [opening + end for opening in starts for end in ends]


class Normaliser:
    """Rewrites expressions along routes to normal forms, and remembers the results."""

    def __init__(self, state: SearchState) -> None:
        self._state = state
        self._multiplier = Multiplier(with_reciprocals, state.budget, state.compared)
        self._reached: dict[tuple[Expr, Stage], Rewrite] = {}
        self._found: dict[tuple[Expr, m.Move], Rewrite | None] = {}

    def join(self, left: Expr, right: Expr, routes: list[Route]) -> Rewrite | None:
        """Prove `left = right` by the first route that gives both the same form; else None."""
        for route in routes:
            try:
                there, back = self._follow(left, route), self._follow(right, route)
            except (ProofError, LimitError):
                self._state.spend(0)  # Raises if it was the search's own budget that ran out.
                continue
            if self._state.holds("algebra", there.end, back.end):
                return there.by("algebra", back.end).within(back.backwards())
        return None

    def _follow(self, opening: Expr, route: Route) -> Rewrite:
        """Rewrite `opening` by each stage of `route` in turn."""
        rewrite = start(opening)
        for stage in route:
            if (rewrite.end, stage) not in self._reached:
                self._reached[rewrite.end, stage] = self._exhaust(start(rewrite.end), stage)
            rewrite = rewrite.within(self._reached[rewrite.end, stage])
        return rewrite

    def _cancel_doubtful_conditions(self, rewrite: Rewrite) -> Rewrite:
        """Extend `rewrite` to joint probabilities, if a condition may have probability 0.

        This is done in one step, so that such a condition cancels with its weight.
        """
        state = self._state
        defined = rewrite.then(laws.definitions(rewrite.end, state.premises.graph, sort=True))
        if all(state.obligations.is_observable(term.given) for term in terms_in(defined.end)):
            return rewrite
        joints = laws.as_joints(defined.end, state.naming).end
        return defined.by("chain rule", self._multiplier.multiply_out(joints))

    def _exhaust(self, rewrite: Rewrite, stage: Stage) -> Rewrite:
        """Extend `rewrite` by the moves of `stage`, multiplying out, until no move applies."""
        rewrite = self._cancel_doubtful_conditions(rewrite) if m.unfold in stage else rewrite
        while True:
            while (further := self._sweep(rewrite, stage, leaves=True)) is not rewrite:
                rewrite = further
            self._state.visit(rewrite.end, 5)
            rewrite = rewrite.by("algebra", self._multiplier.multiply_out(rewrite.end))
            if (further := self._sweep(rewrite, stage, leaves=False)) is rewrite:
                return rewrite
            rewrite = further

    def _sweep(self, rewrite: Rewrite, stage: Stage, leaves: bool) -> Rewrite:
        """Extend `rewrite` by one move on each innermost part that has one.

        With `leaves`, only leaves are rewritten. Returns `rewrite` itself if no move applies.
        """
        parts = list(parts_of(rewrite.end))
        changed: set[object] = set()
        for part in parts:
            if not is_leaf(part) and not changed.isdisjoint(part.operands):
                changed.add(part)
            elif (is_leaf(part) or not leaves) and (found := self._rewrite(part, stage)):
                self._state.spend(2 * len(parts))
                rewrite = rewrite.within(found)
                changed.add(part)
        return rewrite

    def _rewrite(self, part: Expr, stage: Stage) -> Rewrite | None:
        for move in stage:
            if (part, move) not in self._found:
                self._found[part, move] = move(part, self._state)
            if found := self._found[part, move]:
                return found
        return None
