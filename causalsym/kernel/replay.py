"""The table of rules, and the check that a proof's steps join up."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from causalsym.errors import ProofError
from causalsym.kernel import counterfactuals, docalculus, probability
from causalsym.kernel.division import divisors, keeps_value
from causalsym.kernel.shapes import Mismatch, plain
from causalsym.language.effects import define, expand
from causalsym.language.expressions import Add, Effect, Sum, Term, free_symbols, is_leaf
from causalsym.language.node import Node, postorder
from causalsym.language.proofs import Proof, Step
from causalsym.language.statements import Premises
from causalsym.language.terms import Expr, Symbol

Rule = Callable[[Expr, Expr, Premises], Node | None]


def _definition(left: Expr, right: Expr, premises: Premises) -> None:
    if not isinstance(left, Effect):
        raise Mismatch("neither side is a named effect")
    probability.algebra(plain(define(left, premises.graph)), right, premises)


RULES: dict[str, Rule] = {
    "algebra": probability.algebra,
    "chain rule": probability.conditioning,
    "Bayes": probability.conditioning,
    "expectation": probability.conditioning,
    "total probability": probability.total_probability,
    "complement": probability.complement,
    "levels": probability.levels,
    "indicator": probability.indicator,
    "rule 1": partial(docalculus.apply, 1),
    "rule 2": partial(docalculus.apply, 2),
    "rule 3": partial(docalculus.apply, 3),
    "consistency": counterfactuals.same_event,
    "composition": counterfactuals.same_event,
    "exclusion": counterfactuals.same_event,
    "unnesting": counterfactuals.same_event,
    "independence": counterfactuals.independence,
    "monotonicity": counterfactuals.monotonicity,
    "assumption": counterfactuals.assumption,
    "definition": _definition,
}


@dataclass(frozen=True)
class Replay:
    licences: tuple[Node | None, ...]
    """For each step, the independence or the assumption that it rests on, if any."""
    divisors: tuple[Expr, ...]
    """What the proof takes to be other than zero."""


def check(rule: str, left: Expr, right: Expr, premises: Premises) -> Node | None:
    """Check one use of a rule, read in either direction, and return its licence."""
    if rule not in RULES:
        raise ProofError(f'there is no rule called "{rule}"')
    left, right = plain(left), plain(right)
    if rule == "assumption":
        premises = replace(premises, assumptions=tuple(map(plain, premises.assumptions)))
    try:
        return RULES[rule](left, right, premises)
    except ProofError as forwards:
        try:
            return RULES[rule](right, left, premises)
        except ProofError as backwards:
            raise (backwards if isinstance(forwards, Mismatch) else forwards) from None


def replay(proof: Proof) -> Replay:
    """Returns if the first line equals the last wherever both have a value."""
    compared = {symbol for pair in proof.premises.comparisons for symbol in free_symbols(pair)}
    licences = []
    assumed = dict.fromkeys(divisors(proof.start))
    line = proof.start
    anchored = True  # Every line so far has a value wherever both ends have.
    for number, step in enumerate(proof.steps, 1):
        try:
            licences.append(check(step.rule, step.old, step.new, proof.premises))
            _check_place(line, step, compared)
            # Once a doubtful divisor has come in, it must stay until the last line.
            if anchored:
                anchored = _keeps_value(step.rule, step.old, step.new, proof.premises)
            elif not _keeps_value(step.rule, step.new, step.old, proof.premises):
                # Or until a line that has a value wherever the first and the last both have.
                ends = Add((proof.start, proof.end))
                if not _keeps_value("algebra", ends, line, proof.premises):
                    raise ProofError("it cancels a divisor that may be zero in every model")
                anchored = _keeps_value(step.rule, step.old, step.new, proof.premises)
        except ProofError as error:
            raise ProofError(f"step {number}, by {step.rule}: {error}") from None
        assumed.update(dict.fromkeys(divisors(step.new)))
        line = step.result
    return Replay(tuple(licences), tuple(assumed))


def _keeps_value(rule: str, before: Expr, after: Expr, premises: Premises) -> bool:
    if RULES[rule] is counterfactuals.same_event and isinstance(before, Term):
        return True  # The rule has shown that the conditions are the same event.
    return keeps_value(expand(before, premises.graph), expand(after, premises.graph))


def _check_place(line: Expr, step: Step, compared: set[Symbol]) -> None:
    pairs: list[tuple[Node, Node]] = [(line, step.result)]
    seen = set()
    for pair in pairs:
        before, after = pair
        if before is after or pair == (step.old, step.new) or pair in seen:
            continue
        seen.add(pair)
        if (
            is_leaf(before)
            or type(before) is not type(after)
            or len(before.children()) != len(after.children())
            or getattr(before, "bound", ()) != getattr(after, "bound", ())
        ):
            raise ProofError("the line changes in more than the part that the rule rewrites")
        pairs.extend(zip(before.children(), after.children(), strict=True))
    for whole in (line, step.result) if compared else ():
        for node in postorder(whole, is_leaf):
            if isinstance(node, Sum) and not compared.isdisjoint(node.bound):
                raise ProofError("a sum binds a symbol that a side condition is about")
