"""Proving steps by reusing the identification engine's own derivation.

A chain's outline is the derivation that the engine gives for the chain's first line. Finding a long
step again by search costs far more than deriving the whole formula. The kernel replays a proof
taken from the outline like any other.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.explanation.hints import experiment_on
from causalsym.identification.attempt import MAX_NODES_FOR_ANY_CLASH, Attempt
from causalsym.identification.outcome import Outcome
from causalsym.identification.simplify.layout import rename_shadowing_symbols
from causalsym.kernel.replay import Theorem, replay
from causalsym.language import expressions as e
from causalsym.language import types
from causalsym.language.premises import Premises, Question, observation
from causalsym.language.proofs import Proof, steps_in
from causalsym.language.terms import Expr
from causalsym.render.proof_lines import Round, parallel_rounds
from causalsym.rewriting.builder import Rewrite, between, start
from causalsym.verification.search import NOTATION, beside

Engine = Callable[[Question], Outcome]


def _engine_derivation(question: Question, is_thorough: bool) -> Rewrite | None:
    """Return the engine's rewrite of the query to a formula, or None if it finds none.

    Unless `is_thorough`, cancelling is tried only in a large graph: in a small one, the search
    finds such steps sooner.
    """
    attempt = Attempt(question)
    if not attempt.unsolved:
        return attempt.rewrite
    is_declared = question.levels or question.monotone
    if not is_declared or not (is_thorough or len(question.graph.nodes) > MAX_NODES_FOR_ANY_CLASH):
        return None
    found = attempt.cancellations() if attempt.try_cancelling_first else iter(())
    return next((rewrite for rewrite, _ in found), None)


class _Derivation(NamedTuple):
    proof: Proof
    rounds: list[Round]
    """The proof as (steps, resulting line) pairs."""


class Outline:
    """The engine's derivations from `first` to a formula over the same experiments as `last`.

    A derivation does not show which tables it was made from, so there is one for each likely
    choice of tables. Each is made only when a step is in none of those before it. `decide` is the
    engine that can use assumptions; without it, only what the graph gives is derived. It is slower
    than the search in a small graph, so it is asked only if `is_thorough`.
    """

    def __init__(
        self,
        first: Expr,
        last: Expr,
        premises: Premises,
        decide: Engine | None,
        *,
        is_thorough: bool,
    ) -> None:
        self._first, self._last, self._premises = first, last, premises
        self._made: list[_Derivation] = []
        self._unmade = self._derivations(decide if is_thorough else None, is_thorough)

    def _derivations(self, decide: Engine | None, is_thorough: bool) -> Iterator[Proof]:
        """Yield the engine's proof for each choice of tables that gives one."""
        premises, graph = self._premises, self._premises.graph
        worlds = [term.world for term in e.terms_in(self._last)]
        if graph is None or not all(world and world.is_flat for world in worlds):
            return
        designs = dict.fromkeys(tuple(graph.ordered(world.values)) for world in worlds if world)
        tables = tuple([experiment_on(graph, design) for design in designs])
        # A formula may not use every table that its derivation did.
        observed = tables if () in designs else (*observation(graph), *tables)
        choices = dict.fromkeys([tables, observed, None])
        for available in choices if any(designs) else [tables]:
            question = Question(
                graph=graph,
                levels=premises.levels,
                monotone=premises.monotone,
                available=available,
                query=self._first,
            )
            with suppress(LimitError, ProofError, QueryError):
                types.check(question, self._first)
                if rewrite := _engine_derivation(question, is_thorough):
                    yield rename_shadowing_symbols(rewrite)
                elif decide and premises.assumptions:
                    stated = replace(
                        question, assumptions=premises.assumptions, exempt=premises.exempt
                    )
                    if theorem := decide(stated).theorem:
                        yield theorem.proof

    def prove(self, left: Expr, right: Expr, named: Sequence[str]) -> Theorem | None:
        """Prove `left = right` if `left` is a line of a derivation and `right` a later one.

        The proof may use only the `named` rules. With none named, any rules will do, and `right`
        may be the last line rearranged. None if no derivation gives such a proof.
        """
        for derivation in self._each_derivation():
            if found := self._prove_from(derivation, left, right, named):
                return found
        return None

    def _each_derivation(self) -> Iterator[_Derivation]:
        yield from self._made
        for proof in self._unmade:
            self._made.append(_Derivation(proof, parallel_rounds(proof)))
            yield self._made[-1]

    def _prove_from(
        self, derivation: _Derivation, left: Expr, right: Expr, named: Sequence[str]
    ) -> Theorem | None:
        proof, rounds = derivation
        lines = [self._first, *(result for _, result in rounds)]
        if left not in lines[:-1]:
            return None
        first = len(lines) - 1 - lines[::-1].index(left)
        last = lines.index(right, first) if right in lines[first:] else len(lines) - 1
        if named and lines[last] is not right:
            return None
        rewrite = start(left)
        if (left, lines[last]) == (proof.start, proof.end):
            # The kernel follows where each part has a value best in the proof as it was built.
            rewrite = rewrite.then(proof)
        else:
            for steps, result in rounds[first:last]:
                rewrite = rewrite.then(between(rewrite.end, result, steps))
        used = {rule for step in steps_in(rewrite) for rule in step.rules}
        if named and not used <= {*named, *NOTATION}:
            return None
        with suppress(LimitError, ProofError):
            return replay(rewrite.by("algebra", right), beside(self._premises, left, right))
        return None
