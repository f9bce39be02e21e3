"""Diagnosing the author's slip in a step, for the notes of its verdict.

The slip may be a wrong reason, or a do-calculus rule whose d-separation fails.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from causalsym.errors import ProofError
from causalsym.graphs.separation import Path, open_path
from causalsym.kernel.docalculus import condition
from causalsym.kernel.laws import DO_CALCULUS, LAWS, Subject, laws_about
from causalsym.kernel.replay import Theorem
from causalsym.kernel.shapes import sort_settings
from causalsym.language.effects import expand
from causalsym.language.expressions import Term, terms_in
from causalsym.language.node import Node
from causalsym.language.premises import Premises
from causalsym.language.proofs import steps_in
from causalsym.language.statements import Always, Equality, Independence, Together
from causalsym.language.terms import FACTUAL, Expr
from causalsym.render.proof_lines import distinct_licences, rules_of
from causalsym.syntax.derivations import Claim
from causalsym.syntax.derivations.reasons import may_name, rules_named
from causalsym.verification import term_steps
from causalsym.verification.search import NOTATION

MAX_PAIRS = 200
"""The most pairs of terms tried in the search for the use of a rule that fails."""

_ON_SUMS = laws_about(Subject.SUMS, Subject.ORDER)


class Failure(NamedTuple):
    """A d-separation that a step needs and the graph lacks, with the path that is open."""

    rule: str | None
    """The rule whose condition this is. None when the author stated the condition."""
    statement: Independence
    path: Path


def _open_path_against(statement: Independence, premises: Premises) -> Path | None:
    """Return an open path that refutes the independence in the graph.

    None if it holds, or if it is not a d-separation of distinct factual variables.
    """
    groups = statement.left, statement.right, statement.given
    variables = [variable for group in groups for variable in group]
    if (
        premises.graph is None
        or any(variable.world is not FACTUAL for variable in variables)
        or len(set(variables)) < len(variables)
    ):
        return None
    left, right, given = ([variable.name for variable in group] for group in groups)
    cut_in, cut_out = statement.cut_in, statement.cut_out
    return open_path(premises.graph, left, right, given, cut_in=cut_in, cut_out=cut_out)


def false_licence(claim: Claim, premises: Premises) -> Failure | None:
    """Return an independence that the step's reason cites and the graph refutes, or None.

    Always None under assumptions, since the independence may follow from those.
    """
    for statement in () if premises.assumptions else claim.licences:
        if path := _open_path_against(statement, premises):
            return Failure(None, statement, path)
    return None


def failed_rule(claim: Claim, premises: Premises, *, guess: bool) -> Failure | None:
    """Return a use of a do-calculus rule that fits the step but whose separation fails, or None.

    The named rules are tried, or all three if none is named. With `guess`, the rule may also be
    applied to a term of an intermediate line that the author skipped.
    """
    rules = [rule for rule in DO_CALCULUS if rule in claim.rules or not claim.rules]
    left, right = (
        sort_settings(expand(side, premises.graph)) for side in (claim.left, claim.right)
    )
    for pair in islice(_candidate_term_pairs(left, right, premises, guess), MAX_PAIRS):
        for rule in rules:
            for first, second in (pair, pair[::-1]):
                with suppress(ProofError):
                    statement = condition(int(rule[-1]), first, second, premises.graph)
                    if path := _open_path_against(statement, premises):
                        return Failure(rule, statement, path)
    return None


def _candidate_term_pairs(
    left: Expr, right: Expr, premises: Premises, lift: bool
) -> Iterator[tuple[Term, Term]]:
    """Yield pairs of terms that a do-calculus rule might have turned into each other.

    With `lift`, each term is also paired with itself under another term's intervention.
    """
    for term, partners in term_steps.partners(left, right, premises):
        yield from ((term, partner) for partner in partners)
    for world in term_steps.worlds_of(left, right) if lift else ():
        for term in term_steps.own_terms(left, right) + term_steps.own_terms(right, left):
            if moved := term_steps.in_world(term, world):
                yield moved, term


def rules_in(theorem: Theorem, named: Collection[str]) -> list[str]:
    """The rules that a proof uses, with "assumption" if an inequality takes a sign from one.

    `named` are those that the author cites.
    """
    steps = list(steps_in(theorem.proof))
    orders = (step for step in steps if LAWS[step.rule].subject is Subject.ORDER)
    return rules_of(steps, named) + ["assumption"] * any(map(theorem.licence, orders))


def unnamed_assumptions(claim: Claim, theorem: Theorem) -> list[Node]:
    """Return the assumptions that the proof uses, but that the reason's words cannot mean."""
    used = distinct_licences(theorem.licences.values())
    stated = [node for node in used if node in theorem.premises.assumptions]
    return [node for node in stated if not may_name(claim.reason, node)]


def _uses_order(theorem: Theorem) -> bool:
    """Whether a proof uses monotonicity, or an assumption that may state it: no independence."""
    return any(
        step.rule == "monotonicity"
        or (
            step.rule != "independence"
            and type(theorem.licence(step)) in (Always, Equality, Together)
        )
        for step in steps_in(theorem.proof)
    )


def named_rules_suffice(claim: Claim, theorem: Theorem, rules: Collection[str]) -> bool | None:
    """Whether the rules that the step's reason names account for `theorem`, which uses `rules`.

    None if this proof needs further rules, but another proof might not.
    """
    named = claim.rules
    if named == rules_named("monotonicity") and claim.sign == "=" and not _uses_order(theorem):
        return False
    if "total probability" in named:
        named += ("complement", "levels")  # The same law, over declared levels.
    if "rule 3" in named:
        named += ("exclusion",)  # The same law, for counterfactuals.
    used = set(rules) - {"algebra"}
    # The author of a nested mean sees no sums, so the rules that only handle those need no naming.
    is_implicit = claim.is_spelled_out or claim.sign != "="
    if is_implicit and not (used := used.difference(_ON_SUMS, NOTATION)):
        # Declared monotonicity, or positivity, may have given a part its sign.
        is_named = not {*_ON_SUMS, *NOTATION}.isdisjoint(named)
        return is_named or (None if claim.sign != "=" else False)
    if not used:
        # Reordering the events of a term is also a case of consistency.
        return not {*NOTATION, "consistency"}.isdisjoint(named)
    if not (needed := used.difference(NOTATION)):
        return not {*NOTATION}.difference(["algebra"]).isdisjoint(named)
    worlds = {term.world for side in (claim.left, claim.right) for term in terms_in(side)}
    if "independence" in named and len(worlds) == 1 and None not in worlds:
        # The graph's normal form passes through other worlds, which such a step has no need of.
        needed -= {"consistency", "total probability"} if "independence" in needed else set()
    if needed.issubset(named):
        return True
    # What the graph's normal form proves, a longer run of the do-calculus might too.
    possible = "independence" in needed and not set(DO_CALCULUS).isdisjoint(named)
    # An author's "Assumption 1" may be any law, and a potential outcome's definition consistency.
    possible |= named == ("assumption",) or ("definition" in named and "consistency" in needed)
    return None if possible or needed.intersection(named) else False
