"""The search for a proof of one step. A proof counts only once the kernel has replayed it.

The tactics run simplest first, so that the proof names the plainest rules that will do. Each is
tried first on the smallest subexpressions in which the two sides differ.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from causalsym.errors import LimitError, ProofError
from causalsym.graphs.size import is_large
from causalsym.kernel.laws import LAWS, Subject, laws_about
from causalsym.kernel.replay import Theorem, replay
from causalsym.kernel.shapes import sort_settings
from causalsym.language import expressions as e
from causalsym.language.effects import expand
from causalsym.language.node import Recursion, run
from causalsym.language.premises import Premises
from causalsym.language.terms import Expr
from causalsym.rewriting.builder import Rewrite, inside, start
from causalsym.verification.certificates.tactic import level_choices
from causalsym.verification.state import Checked, OutOfWork, SearchState
from causalsym.verification.tactics import (
    BY_NORMAL_FORM,
    ON_INEQUALITIES,
    ON_SUMS,
    TACTICS,
    WHOLE,
    Tactic,
    by_types,
)
from causalsym.verification.unaffected import says_unaffected, without_idle_interventions

MAX_WORK = 300_000
"""The work for one tactic on one step, in `SearchState` units. A certificate gets a third."""

NOTATION = laws_about(Subject.NOTATION)

Makers = Sequence[Callable[[SearchState], Tactic | None]]


def prove(
    left: Expr,
    right: Expr,
    premises: Premises,
    named: Sequence[str] = (),
    *,
    is_spelled_out: bool = False,
    is_false: Callable[[], bool] = lambda: False,
) -> Theorem | None:
    """Return a theorem that `left = right`, by the `named` rules if they suffice; or None.

    `is_spelled_out` says that the sides came from nested means, which changes the order of the
    tactics. `is_false` looks for a counterexample before the slower tactics, to spare them.
    """
    premises = beside(premises, left, right)
    again = partial(prove, named=named, is_spelled_out=is_spelled_out, is_false=is_false)
    if theorem := _without_unaffected(left, right, premises, again):
        return theorem
    there, back = (start(side).by("algebra", sort_settings(side)) for side in (left, right))
    is_inequality = isinstance(left, e.Relation) and right is e.ONE
    first = ON_INEQUALITIES if is_inequality else ON_SUMS if is_spelled_out else TACTICS
    quick = first[:1] if is_inequality or is_large(premises) else (*first[:2], *TACTICS[:2])
    checked: Checked = {}
    for rules, makers, written_out in _plans(e.subtract(left, right), premises, named, first):
        for make in makers:
            if make not in (*quick, by_types) and is_false():
                return None
            state = SearchState(
                premises, dict.fromkeys(rules), MAX_WORK // (3 if make in WHOLE else 1)
            )
            state.written_out, state.checked = written_out, checked
            with suppress(OutOfWork):
                for found in _attempts(there.end, back.end, state, make(state), make in WHOLE):
                    with suppress(ProofError, LimitError):
                        return replay(there.then(found).then(back.backwards()), premises)
    return None


def _plans(
    gap: Expr, premises: Premises, named: Sequence[str], first: Makers
) -> Iterator[tuple[Iterable[str], Makers, Collection[str]]]:
    """Yield the rules, the tactics and the variables to write out, for each round of the search.

    Each variable that is written out multiplies the terms. So the graph alone comes first, then the
    variables whose levels the step uses, and the others last.
    """
    every = first if first is ON_INEQUALITIES else tuple(dict.fromkeys([*first, *TACTICS]))
    own = [("algebra", *named, *NOTATION)] * bool(named)
    used = level_choices(gap, premises)[-1]
    rounds = [*((rules, first) for rules in own), (("algebra",), first[:1]), (tuple(LAWS), every)]
    if used and premises.graph and first is TACTICS and not premises.assumptions:
        yield from ((rules, makers[: len(BY_NORMAL_FORM)], ()) for rules, makers in rounds)
    yield from ((rules, makers, used) for rules, makers in rounds)
    if first is not ON_INEQUALITIES and len(used) < len(premises.levels):
        yield LAWS, BY_NORMAL_FORM[1:], premises.levels


def _without_unaffected(
    left: Expr,
    right: Expr,
    premises: Premises,
    search: Callable[[Expr, Expr, Premises], Theorem | None],
) -> Theorem | None:
    """Prove `left = right` by using assumptions such as `X(t) = X` first, and then `search`.

    None if no such assumption changes a side, or if the search finds no proof.
    """
    others = tuple([stated for stated in premises.assumptions if not says_unaffected(stated)])
    if others == premises.assumptions:
        return None
    with suppress(ProofError, LimitError):
        state = SearchState(premises, LAWS, MAX_WORK)
        there, back = (without_idle_interventions(side, state) for side in (left, right))
        # The search would use those assumptions to put the interventions back.
        fewer = replace(premises, assumptions=others)
        if (there.steps or back.steps) and (found := search(there.end, back.end, fewer)):
            return replay(there.then(found.proof).then(back.backwards()), premises)
    return None


def beside(premises: Premises, *sides: Expr) -> Premises:
    """The premises without the side conditions on symbols that a sum in `sides` binds."""
    parts = (part for side in sides for part in e.parts_of(expand(side, premises.graph)))
    summed = {symbol for part in parts if isinstance(part, e.Sum) for symbol in part.bound}
    kept = [pair for pair in premises.comparisons if summed.isdisjoint(e.free_symbols(pair))]
    return replace(premises, comparisons=tuple(kept)) if premises.comparisons else premises


def _attempts(
    left: Expr, right: Expr, state: SearchState, tactic: Tactic | None, whole: bool
) -> Iterator[Rewrite]:
    """Yield the candidate proofs that one tactic gives, for the kernel to try in turn.

    With `whole`, the tactic gets the whole sides first, and otherwise their differing parts.
    """
    if tactic and whole and (found := tactic(left, right)):
        yield found
        whole = False  # The kernel refused it. A factor that both sides share may be why.
    if (
        tactic
        and not (whole and e.Extreme not in map(type, e.parts_of(left)))
        and (found := run(_DifferenceProver(state, tactic).join(left, right)))
    ):
        yield found
        # Parts that are right alone may divide in an order that the kernel refuses.
        if found := tactic(left, right):
            yield found


class _DifferenceProver:
    """Applies a tactic where two expressions differ, and to larger parts where that fails."""

    def __init__(self, state: SearchState, tactic: Tactic) -> None:
        self._state, self._tactic = state, tactic
        self._done: dict[tuple[Expr, Expr], Rewrite | None] = {}

    def join(self, left: Expr, right: Expr) -> Recursion[Rewrite | None]:
        """Return a rewrite from `left` to `right`, or None."""
        if left is right:
            return start(left)
        if (left, right) not in self._done:
            self._done[left, right] = None
            self._done[left, right] = (
                (yield from self._part_by_part(left, right))
                or (yield from self._without_shared(left, right))
                or self._tactic(left, right)
            )
        return self._done[left, right]

    def _part_by_part(self, left: Expr, right: Expr) -> Recursion[Rewrite | None]:
        """Prove two nodes of the same kind equal by proving each pair of operands equal."""
        if e.is_leaf(left) or type(left) is not type(right):
            return None
        ours, theirs = left.operands, right.operands
        if len(ours) != len(theirs) or left.with_operands(theirs) is not right:
            return None
        parts = {}
        for place, pair in enumerate(zip(ours, theirs, strict=True)):
            parts[place] = yield self.join(*pair)
            if not parts[place]:
                return None
        self._state.spend(len(ours))
        return inside(left, parts)

    def _without_shared(self, left: Expr, right: Expr) -> Recursion[Rewrite | None]:
        """Prove the sides equal after setting aside the terms or factors that both have."""
        peeled = _peel_terms(left, right) or _peel_factors(left, right)
        if peeled is None:
            return None
        ours, theirs, grouped, path = peeled
        part = yield self.join(ours, theirs)
        return part and start(left).by("algebra", grouped).at(path, part).by("algebra", right)


Peeled = tuple[Expr, Expr, Expr, list[int]]
"""The remainder of each side; the left side regrouped; and the path to its remainder."""


def _less(items: Iterable[Expr], shared: Counter[Expr]) -> Iterator[Expr]:
    """Return `items` without the multiset `shared`."""
    return (Counter(items) - shared).elements()


def _peel_terms(left: Expr, right: Expr) -> Peeled | None:
    """Set aside the added terms that both sides have. None if there are none."""
    ours, theirs = (side.terms if isinstance(side, e.Add) else (side,) for side in (left, right))
    if not (shared := Counter(ours) & Counter(theirs)):
        return None
    rests = e.add(_less(ours, shared)), e.add(_less(theirs, shared))
    return *rests, e.Add((*shared.elements(), rests[0])), [-1]


def _peel_factors(left: Expr, right: Expr) -> Peeled | None:
    """Set aside the factors and outer sums that both sides have. None if there are none."""
    sides = [(s.bound, s.body) if isinstance(s, e.Sum) else ((), s) for s in (left, right)]
    outer = [symbol for symbol in sides[0][0] if symbol in sides[1][0]]
    inner = {symbol for bound, _ in sides for symbol in bound}.difference(outer)
    ours, theirs = (
        Counter(f for f in e.factors_of(body) if inner.isdisjoint(e.free_symbols(f)))
        for _, body in sides
    )
    shared = ours & theirs
    if not (shared or outer):
        return None
    first, second = (
        e.sum_over([s for s in bound if s in inner], e.product(_less(e.factors_of(body), shared)))
        for bound, body in sides
    )
    grouped = e.sum_over(outer, e.product([*shared.elements(), first]))
    return first, second, grouped, [0] * bool(outer) + [-1] * bool(shared)
