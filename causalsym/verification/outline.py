"""Proving steps by reusing the identification engine's own derivation.

A chain's outline is the derivation that the engine gives for the chain's first line. Finding a long
step again by search costs far more than deriving the whole formula. The kernel replays a proof
taken from the outline like any other.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

from causalsym.errors import LimitError, ProofError, QueryError
from causalsym.explanation.hints import experiment_on
from causalsym.identification.attempt import MAX_NODES_FOR_ANY_CLASH, Attempt
from causalsym.identification.simplify.layout import unshadow
from causalsym.kernel.replay import Theorem, replay
from causalsym.language import expressions as e
from causalsym.language import types
from causalsym.language.premises import Premises, Question, observation
from causalsym.language.proofs import steps_in
from causalsym.language.terms import Expr
from causalsym.render.proof_lines import Round, rounds_of
from causalsym.rewriting.builder import Rewrite, between, start
from causalsym.verification.search import HELPERS, beside


def _engine_derivation(question: Question) -> Rewrite | None:
    """Return the engine's rewrite of the query to a formula, or None if it finds none.

    Cancelling is tried only in a large graph: in a small one, the search finds such steps sooner.
    """
    attempt = Attempt(question)
    if not attempt.unsolved:
        return attempt.rewrite
    is_declared = question.levels or question.monotone
    if len(question.graph.nodes) <= MAX_NODES_FOR_ANY_CLASH or not is_declared:
        return None
    found = attempt.cancellations() if attempt.try_cancelling_first else iter(())
    return next((rewrite for rewrite, _ in found), None)


class Outline:
    """The engine's derivation from `first` to a formula over the same experiments as `last`."""

    def __init__(self, first: Expr, last: Expr, premises: Premises) -> None:
        self._first, self._last, self._premises = first, last, premises

    @cached_property
    def _rounds(self) -> list[Round]:
        """The derivation as (steps, resulting line) pairs; empty if the engine has none.

        A derivation that ends exactly in `last` is preferred.
        """
        graph = self._premises.graph
        worlds = [term.world for term in e.terms_in(self._last)]
        if graph is None or not all(world and world.is_flat for world in worlds):
            return []
        designs = dict.fromkeys(tuple(graph.ordered(world.values)) for world in worlds if world)
        tables = tuple([experiment_on(graph, design) for design in designs])
        # A formula may not use every table that its derivation did.
        choices = dict.fromkeys([tables, (*observation(graph), *tables), None])
        found: list[Rewrite] = []
        for available in choices if any(designs) else [tables]:
            question = Question(
                graph=graph,
                levels=self._premises.levels,
                monotone=self._premises.monotone,
                available=available,
                query=self._first,
            )
            with suppress(LimitError, ProofError, QueryError):
                types.check(question, self._first)
                if rewrite := _engine_derivation(question):
                    found.append(unshadow(rewrite))
                    if found[-1].end is self._last:
                        return rounds_of(found[-1])
        return rounds_of(found[0]) if found else []

    @cached_property
    def _lines(self) -> list[Expr]:
        return [self._first, *(result for _, result in self._rounds)]

    def prove(self, left: Expr, right: Expr, named: Sequence[str]) -> Theorem | None:
        """Prove `left = right` if `left` is a line of the outline and `right` a later one.

        The proof may use only the `named` rules. With none named, any rules will do, and `right`
        may be the last line rearranged. None if the outline gives no such proof.
        """
        lines = self._lines
        if left not in lines[:-1]:
            return None
        first = len(lines) - 1 - lines[::-1].index(left)
        last = lines.index(right, first) if right in lines[first:] else len(lines) - 1
        if named and lines[last] is not right:
            return None
        rewrite = start(left)
        for steps, result in self._rounds[first:last]:
            rewrite = rewrite.then(between(rewrite.end, result, steps))
        if named and not {step.rule for step in steps_in(rewrite)} <= {*named, *HELPERS}:
            return None
        with suppress(LimitError, ProofError):
            return replay(rewrite.by("algebra", right), beside(self._premises, left, right))
        return None
