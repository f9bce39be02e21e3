"""Adding the same conditions to every term of an expression or a proof.

A proof about a whole population then becomes one about a stratum. It is right if the premises of
each step hold in that stratum, which the kernel checks.
"""

from causalsym.language import expressions as e
from causalsym.language.node import replace
from causalsym.language.proofs import Grain, Proof, Step, subproofs
from causalsym.language.terms import Event, Expr, Variable
from causalsym.rewriting.builder import Rewrite, start, with_steps
from causalsym.rewriting.laws import Events


def with_conditions(term: e.Term, given: Events) -> e.Term:
    """Return `term` with the conditions `given` in place of its own."""
    return type(term)(term.fields[0], given)


def expression_given(expression: Expr, conditions: Events) -> Expr:
    """Return `expression` with `conditions` added to each term."""
    terms = e.terms_in(expression)
    return replace(expression, {t: with_conditions(t, t.given + conditions) for t in terms})


def proof_given(proof: Proof, conditions: Events) -> Rewrite:
    """Return `proof` with `conditions`, which are factual, added to each term of each line."""
    lines = tuple([x for p in subproofs(proof) for x in (p.start, *(step.end for step in p.steps))])
    new = dict(zip(lines, expression_given(e.Add(lines), conditions).operands, strict=True))
    return with_steps(
        proof,
        lambda step: _step_given(step, new[step.start], new[step.end], conditions),
        new.__getitem__,
    )


def _step_given(step: Step, first: Expr, last: Expr, conditions: Events) -> Rewrite:
    """Return the proof from `first` to `last`, which are the sides of `step` given `conditions`."""
    if step.rule.startswith("rule "):  # The do-calculus wants each term in a single world.
        before, after = (_in_own_world(side, conditions) for side in (step.start, step.end))
        rewrite = start(first).by("exclusion", before, Grain.LEADING)
        return rewrite.by(step.rule, after, step.grain).by("exclusion", last, Grain.TRAILING)
    return start(first).by(step.rule, last, step.grain)


def _in_own_world(side: Expr, conditions: Events) -> Expr:
    """Return a term of one world with `conditions` added in that world. A number is unchanged."""
    if not (isinstance(side, e.Term) and (world := side.world) is not None):
        return side
    moved = tuple([Event(Variable(x.variable.name, world), x.value) for x in conditions])
    return with_conditions(side, side.given + moved)
