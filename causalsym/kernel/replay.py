"""Replaying a proof: each step follows by its law, the steps join, and lines are defined."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from causalsym.errors import GraphError, LimitError, ProofError, QueryError
from causalsym.kernel.laws import LAWS
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.shapes import Mismatch, Use, sort_settings
from causalsym.language import expressions as e
from causalsym.language import types
from causalsym.language.node import Node, Recursion, run
from causalsym.language.premises import Premises
from causalsym.language.proofs import Inside, Proof, Step
from causalsym.language.terms import Expr


class OpenObligation(ProofError):
    """The error for a proof in which a line may be undefined though both ends are defined."""


@dataclass(frozen=True, eq=False, repr=False)
class Theorem:
    """A checked proof: in every model of `premises`, its ends are equal where both have a value.

    Only `replay` makes one.
    """

    premises: Premises
    proof: Proof
    licences: Mapping[tuple[str, Expr, Expr], Node]
    """The independence or the assumption behind each use of a rule that needs one."""
    doubtful: tuple[Expr, ...]
    """The proof's ends that may be undefined despite positivity.

    Both ends have a value wherever those listed here do.
    """
    may_be_empty: bool
    """Whether the theorem could be vacuous, because no model meets its premises and obligations."""

    def licence(self, step: Step) -> Node | None:
        """Return the independence or the assumption that `step` rests on, if any."""
        return self.licences.get((step.rule, step.start, step.end))


def check(rule: str, left: Expr, right: Expr, premises: Premises) -> Use:
    """Check one use of a rule, read in either direction, on sides that are well typed."""
    if rule not in LAWS:
        raise ProofError(f'there is no rule called "{rule}"')
    if LAWS[rule].needs_sorting:
        left, right = sort_settings(left), sort_settings(right)
    return _check_either_way(rule, left, right, premises)


def _check_likely_step(rule: str, left: Expr, right: Expr, premises: Premises) -> Use:
    """Like `check`, but first without sorting settings, which a step of a proof seldom needs.

    That is sound, since no law relies on two subscripts being different.
    """
    # Sorting is itself a step by algebra, which would be slow to fail as it is written.
    if rule in LAWS and LAWS[rule].needs_sorting and rule != "algebra":
        with suppress(ProofError, LimitError):
            return _check_either_way(rule, left, right, premises)
    return check(rule, left, right, premises)


def _check_either_way(rule: str, left: Expr, right: Expr, premises: Premises) -> Use:
    try:
        return LAWS[rule].check(left, right, premises) or Use()
    except ProofError as forwards:
        try:
            use = LAWS[rule].check(right, left, premises) or Use()
        except ProofError as backwards:
            raise (backwards if isinstance(forwards, Mismatch) else forwards) from None
        return Use(use.licence, use.backward, use.forward)


def replay(proof: Proof, premises: Premises, *, from_start: bool = False) -> Theorem:
    """Check a proof. Raises `ProofError` unless every step is right and every line has a value.

    The proof may use only the levels that its ends name; with `from_start`, that its start names.
    """
    try:
        typed = types.check(premises, proof.start, *[proof.end] * (not from_start))
        typed.close()
        checker = _Checker(premises, typed)
        flow = run(checker.check_proof(proof))
    except (QueryError, GraphError) as error:
        raise ProofError(str(error)) from None
    if any(typed.summed.intersection(e.free_symbols(pair)) for pair in premises.comparisons):
        raise ProofError("a sum binds a symbol that a side condition is about")
    obligations = checker.obligations
    ends = [proof.start] if flow.forward else [proof.start, proof.end]
    doubtful = tuple(filter(obligations.of, ends))
    may_be_empty = bool(doubtful or premises.comparisons or premises.assumptions)
    return Theorem(premises, proof, checker.licences, doubtful, may_be_empty)


class _Checker:
    """Checks the steps of a proof, and tracks where its lines are defined.

    `Use.forward` says that a part's end has a value wherever its start has; `backward` the
    converse.
    """

    def __init__(self, premises: Premises, typed: types.Types) -> None:
        self._premises, self._types = premises, typed
        self.obligations = Obligations(premises, typed)
        self.licences: dict[tuple[str, Expr, Expr], Node] = {}
        self._uses: dict[tuple[str, Expr, Expr], Use] = {}
        self._proofs: dict[Proof, Use] = {}

    def check_proof(self, proof: Proof) -> Recursion[Use]:
        """Check every step of a proof, and return which end being defined implies the other."""
        if proof not in self._proofs:
            lines, flows = [proof.start], []
            for step in proof.steps:
                if step.start is not lines[-1]:
                    raise ProofError("a step does not start from the line before it")
                flows.append(
                    self._check_step(step)
                    if type(step) is Step
                    else (yield self._check_inside_step(step))
                )
                lines.append(step.end)
            if lines[-1] is not proof.end:
                raise ProofError("the last step does not lead to the end")
            self._proofs[proof] = self._check_lines_defined(lines, flows)
        return self._proofs[proof]

    def _check_step(self, step: Step) -> Use:
        """Check one use of a rule, and return which side being defined implies the other."""
        key = rule, start, end = step.rule, step.start, step.end
        if key not in self._uses:
            try:
                self._types.check(end)
                use = _check_likely_step(rule, start, end, self._premises)
            except (ProofError, QueryError) as error:
                raise ProofError(f"step {len(self._uses) + 1}, by {rule}: {error}") from None
            if use.licence is not None:
                self.licences[key] = use.licence
            follow = self.obligations.is_defined_given
            forward, backward = follow(end, start), follow(start, end)
            self._uses[key] = Use(None, use.forward or forward, use.backward or backward)
        return self._uses[key]

    def _check_inside_step(self, step: Step | Inside) -> Recursion[Use]:
        """Check a step that rewrites operands, and the proof for each of those operands."""
        assert isinstance(step, Inside)
        start, end, parts = step.start, step.end, dict(step.parts)
        before = dict(enumerate(start.operands))
        if not parts or any(before.get(at) is not part.start for at, part in parts.items()):
            raise ProofError("a part of the proof is not about the operand at its position")
        if end is not start.with_operands(
            parts[i].end if i in parts else before[i] for i in before
        ):
            raise ProofError("the line changes in more than the parts that are rewritten")
        forward = backward = True
        for part in parts.values():
            flow = yield self.check_proof(part)
            weighted = isinstance(start, e.Product)
            forward &= flow.forward and not (
                weighted and self._may_undefine_product(part.start, part.end)
            )
            backward &= flow.backward and not (
                weighted and self._may_undefine_product(part.end, part.start)
            )
        return Use(None, forward, backward)

    def _may_undefine_product(self, old: Expr, new: Expr) -> bool:
        """Whether rewriting a factor from `old` to `new` may turn a product of 0 undefined."""
        if isinstance(old, e.Indicator):
            return True
        has_condition = any(not needed.is_divisor for needed in self.obligations.of(old))
        return has_condition and any(needed.is_divisor for needed in self.obligations.of(new))

    def _check_lines_defined(self, lines: Sequence[Expr], flows: Sequence[Use]) -> Use:
        """Check that every line has a value wherever both ends have one.

        This is needed because a step holds only where both its sides have a value. `flows` holds
        the result of each step, and the result for the whole chain is returned.
        """
        if all(flow.forward and flow.backward for flow in flows):
            return Use(None, True, True)
        last = len(flows)
        if len(self._defined_lines(lines, flows, {0, last})) < len(lines):
            raise OpenObligation(
                "it cancels a divisor that may be zero where both ends have a value"
            )
        forward, backward = (
            self._defined_lines(lines, flows, {0}),
            self._defined_lines(lines, flows, {last}),
        )
        return Use(None, last in forward, 0 in backward)

    def _defined_lines(
        self, lines: Sequence[Expr], flows: Sequence[Use], known: set[int]
    ) -> set[int]:
        """Return the indices of the lines that have a value wherever the `known` lines have one."""
        queue = list(known)
        while queue:
            for at in queue:
                later = [at + 1] if at < len(flows) and flows[at].forward else []
                earlier = [at - 1] if at and flows[at - 1].backward else []
                queue += (new := [other for other in later + earlier if other not in known])
                known.update(new)
            facts = [lines[at] for at in known]
            rest = (at for at in range(len(lines)) if at not in known)
            queue = [at for at in rest if self.obligations.is_defined_given(lines[at], *facts)]
            known.update(queue)
        return known
