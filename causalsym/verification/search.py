"""The search for a proof of one step. Whatever it finds counts only once the kernel replays it.

Four methods run in turn, so that the proof names the plainest rules that will do: single rules
at the places where the sides differ; rewriting terms, then the laws of probability; the graph's
normal form; and cases over declared levels. Each tries the smallest differing parts first.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from causalsym.errors import LimitError, ProofError
from causalsym.kernel.counterfactuals import instances
from causalsym.kernel.replay import replay
from causalsym.kernel.shapes import plain
from causalsym.language import expressions as e
from causalsym.language.node import Recursion, postorder, run
from causalsym.language.proofs import Proof
from causalsym.language.statements import Equality, Premises
from causalsym.language.terms import Expr, World
from causalsym.verification import links
from causalsym.verification.chains import Chain, OutOfWork, Trial
from causalsym.verification.normal_forms import Normaliser, graph_routes, plain_routes
from causalsym.verification.rewrites import split_cases, unfold

MAX_WORK = 300_000
"""For each method on one step, in the units of `Trial`."""

HELPERS = ("algebra", "chain rule", "expectation", "definition")
"""Rules that only respell, which no one has to name."""

EVERY_RULE = (
    *HELPERS,
    "total probability",
    *links.DO_CALCULUS,
    "consistency",
    "exclusion",
    "assumption",
    "independence",
    "indicator",
    "complement",
    "levels",
    "monotonicity",
)

Method = Callable[[Expr, Expr], Chain | None]


def prove(left: Expr, right: Expr, premises: Premises, named: Sequence[str] = ()) -> Proof | None:
    """A replayed proof that the sides are equal: by the `named` rules alone, if one is found."""
    premises = _beside(left, right, premises)
    there, back = (Chain(side).by("algebra", plain(side)) for side in (left, right))
    methods = _single_rules, _terms_then_laws, _graph_form, _by_cases
    plans = [(("algebra", *named, *HELPERS), methods)] * bool(named)
    for rules, makers in [*plans, (("algebra",), methods[:1]), (EVERY_RULE, methods)]:
        for make in makers:
            trial = Trial(premises, dict.fromkeys(rules), MAX_WORK)
            with suppress(OutOfWork):
                for found in _attempts(there.end, back.end, trial, make(trial)):
                    proof = Proof(premises, left, there.then(found).then(back.backwards()).steps)
                    with suppress(ProofError, LimitError):
                        replay(proof)
                        return proof
    return None


def _beside(left: Expr, right: Expr, premises: Premises) -> Premises:
    """A side condition says nothing about a summed symbol that has the same name."""
    parts = postorder(Equality(left, right), lambda node: isinstance(node, e.Term))
    summed = {symbol for part in parts if isinstance(part, e.Sum) for symbol in part.bound}
    kept = [pair for pair in premises.comparisons if summed.isdisjoint(e.free_symbols(pair))]
    return replace(premises, comparisons=tuple(kept))


def _attempts(left: Expr, right: Expr, trial: Trial, method: Method | None) -> Iterator[Chain]:
    if method is not None:
        if found := run(_Places(trial, method).join(left, right)):
            yield found
            # Parts that are right alone may divide in an order that the kernel refuses.
            if found := method(left, right):
                yield found


class _Places:
    """Applies a method where two expressions differ, and to larger parts where that fails."""

    def __init__(self, trial: Trial, method: Method) -> None:
        self._trial, self._method = trial, method
        self._done: dict[tuple[Expr, Expr], Chain | None] = {}

    def join(self, left: Expr, right: Expr) -> Recursion[Chain | None]:
        if left is right:
            return Chain(left)
        if (left, right) not in self._done:
            self._done[left, right] = None
            self._done[left, right] = (
                (yield from self._part_by_part(left, right))
                or (yield from self._without_shared(left, right))
                or self._method(left, right)
            )
        return self._done[left, right]

    def _part_by_part(self, left: Expr, right: Expr) -> Recursion[Chain | None]:
        if e.is_leaf(left) or type(left) is not type(right):
            return None
        ours, theirs = left.children(), right.children()
        if len(ours) != len(theirs) or getattr(left, "bound", ()) != getattr(right, "bound", ()):
            return None
        chain = Chain(left)
        for place, pair in enumerate(zip(ours, theirs, strict=True)):
            if not (part := (yield self.join(*pair))):  # type: ignore[arg-type]
                return None
            self._trial.spend(len(ours) * len(part.steps))
            chain = chain.within(part, partial(_with_child, chain.end, place))
        return chain

    def _without_shared(self, left: Expr, right: Expr) -> Recursion[Chain | None]:
        peeled = _peel_terms(left, right) or _peel_factors(left, right)
        if peeled is None:
            return None
        ours, theirs, around = peeled
        part = yield self.join(ours, theirs)
        return part and Chain(left).by("algebra", around(ours)).within(part, around).by(
            "algebra", right
        )


def _with_child(parent: Expr, place: int, child: Expr) -> Expr:
    children = parent.children()
    children[place] = child
    feed = iter(children)
    return parent.map(lambda _: next(feed))


Peeled = tuple[Expr, Expr, Callable[[Expr], Expr]]
"""What is left of each side, and how to put the shared rest around it again."""


def _less(items: Iterable[Expr], shared: Counter[Expr]) -> Iterator[Expr]:
    return (Counter(items) - shared).elements()


def _peel_terms(left: Expr, right: Expr) -> Peeled | None:
    ours, theirs = (side.terms if isinstance(side, e.Add) else (side,) for side in (left, right))
    if not (shared := Counter(ours) & Counter(theirs)):
        return None
    rests = e.add(_less(ours, shared)), e.add(_less(theirs, shared))
    return *rests, lambda rest: e.Add((*shared.elements(), rest))


def _peel_factors(left: Expr, right: Expr) -> Peeled | None:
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
    return first, second, lambda rest: e.sum_over(outer, e.product([*shared.elements(), rest]))


def _single_rules(trial: Trial) -> Method:
    def method(left: Expr, right: Expr) -> Chain | None:
        if isinstance(left, e.Term) and isinstance(right, e.Term):
            return links.link(left, right, trial) or _by_equality(left, right, trial)
        return links.one_rule(left, right, trial) or _by_equality(left, right, trial)

    return method


def _by_equality(left: Expr, right: Expr, trial: Trial) -> Chain | None:
    """The sides differ by what the two sides of an assumed equality do."""
    for stated in trial.premises.assumptions if "assumption" in trial.rules else ():
        for case in instances(stated, Equality(left, right)) if type(stated) is Equality else ():
            for old, new in (case.fields, case.fields[::-1]):

                def around(part: Expr, new: Expr = new) -> Expr:
                    return e.Add((right, part, e.Negate(new)))

                if trial.holds("algebra", left, around(old)):
                    chain = Chain(left).by("algebra", around(old))
                    return chain.within(Chain(old).by("assumption", new), around).by(
                        "algebra", right
                    )
    return None


def _terms_then_laws(trial: Trial) -> Method:
    normaliser, routes = Normaliser(trial), plain_routes(trial)

    def method(left: Expr, right: Expr) -> Chain | None:
        for there, back in _aligned(left, right, trial):
            if middle := normaliser.join(there.end, back.end, routes):
                return there.then(middle).then(back.backwards())
        return None

    return method


def _aligned(left: Expr, right: Expr, trial: Trial) -> Iterator[tuple[Chain, Chain]]:
    """Ways to bring the sides' terms closer to each other."""
    yield Chain(left), Chain(right)
    defined = _defined(left, trial), _defined(right, trial)
    there = _towards(defined[0], defined[1].end, trial)
    back = _towards(defined[1], there.end, trial)
    if (there, back) != defined:
        yield there, back
    for world in links.worlds_of(there.end, back.end):
        moved = _moved(there, back.end, world, trial), _moved(back, there.end, world, trial)
        if moved != (there, back):
            yield moved


def _defined(side: Expr, trial: Trial) -> Chain:
    chain = Chain(side)
    for part in postorder(side, e.is_leaf):
        if isinstance(part, e.Effect) and (definition := unfold(part, trial)):
            chain = chain.then(definition)
    return chain


def _towards(chain: Chain, goal: Expr, trial: Trial) -> Chain:
    """Turn each term that `goal` lacks into one that it has, where a short chain does."""
    for term, partners in links.partners(chain.end, goal, trial.premises):
        if found := next(filter(None, (links.link(term, p, trial) for p in partners)), None):
            trial.visit(chain.end, len(found.steps))
            chain = chain.then(found)
    return chain


def _moved(chain: Chain, other: Expr, world: World, trial: Trial) -> Chain:
    for term in links.own_terms(chain.end, other):
        if (moved := links.in_world(term, world)) and (found := links.link(term, moved, trial)):
            trial.visit(chain.end, len(found.steps))
            chain = chain.then(found)
    return chain


def _graph_form(trial: Trial) -> Method | None:
    routes = graph_routes(trial)
    return partial(Normaliser(trial).join, routes=routes) if routes else None


def _by_cases(trial: Trial) -> Method | None:
    premises = trial.premises
    if not premises.levels or "levels" not in trial.rules:
        return None
    normaliser, routes = Normaliser(trial), plain_routes(trial) + graph_routes(trial)
    compared = {symbol for pair in premises.comparisons for symbol in e.free_symbols(pair)}

    def method(left: Expr, right: Expr) -> Chain | None:
        # A symbol that only one side compares with its levels is the likeliest to need cases.
        parts = postorder(e.subtract(right, left), e.is_leaf)
        first = [s for part in parts if type(part) is e.Indicator for s in e.free_symbols(part)]
        free = e.free_symbols(Equality(left, right))
        there, back = Chain(left), Chain(right)
        for symbol in dict.fromkeys([*first, *free]):
            if symbol in free and symbol.variable in premises.levels and symbol not in compared:
                there, back = (c.then(split_cases(c.end, symbol, trial)) for c in (there, back))
                if middle := normaliser.join(there.end, back.end, routes):
                    return there.then(middle).then(back.backwards())
        return None

    return method
