"""Laying a proof out as the lines of a derivation.

Steps in separate parts of an expression share a line, as they would on paper. A step's *grain* says
whether it gets a line of its own or joins a neighbouring line. Its *licence* is the separation or
assumption that its rule rests on.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from causalsym.kernel.counterfactuals import same_event
from causalsym.kernel.laws import LAWS
from causalsym.language.expressions import Term, variables_in
from causalsym.language.node import Node, Recursion, run
from causalsym.language.proofs import Grain, Proof, Step
from causalsym.language.statements import Together
from causalsym.language.terms import Expr

_SUMMING = ("chain rule", "total probability")
_LONGEST_RUN = 5


class Line(NamedTuple):
    """One line of a derivation: the expression after the sign, with its rules and licences."""

    tree: Expr
    rules: tuple[str, ...]
    licences: tuple[Node, ...] = ()
    lead: str = "by"
    """The words before the rules."""
    sign: str = "="
    """The relation of the line before to this one: "=", "<=" or ">="."""


class Round(NamedTuple):
    """Steps of one grain that apply at once in separate places, and the whole expression after."""

    steps: tuple[Step, ...]
    result: Expr


def rule_names(rules: Iterable[str]) -> tuple[str, ...]:
    """The distinct rule names. "algebra" is left out unless it is the only one."""
    return tuple(dict.fromkeys(rule for rule in rules if rule != "algebra")) or ("algebra",)


def rules_of(steps: Iterable[Step], cited: Collection[str]) -> list[str]:
    """Return the rules of the steps of one line, with consistency and exclusion told apart.

    The kernel has one check for both. A line that has total probability among its `cited` rules
    may close an event, which uses both at once and goes by the name of consistency.
    """
    is_closing = "total probability" in cited
    named = (["exclusion"] if not is_closing and _is_exclusion(x) else x.rules for x in steps)
    return [rule for rules in named for rule in rules]


def _is_exclusion(step: Step) -> bool:
    """Whether a step changes a term by an action on a variable whose own value it never reads."""
    sides = step.start, step.end
    if LAWS[step.rule].check is not same_event or not all(isinstance(x, Term) for x in sides):
        return False
    first, second = map(variables_in, sides)
    before, after = ({x for v in side for x in v.world.settings} for side in (first, second))
    changed = {setting.variable for setting in before ^ after}
    return not changed.issubset(variable.name for variable in first + second)


def distinct_licences(licences: Iterable[Node | None]) -> tuple[Node, ...]:
    """Return the distinct statements among some licences, with conjunctions taken apart."""
    groups = (node.statements if isinstance(node, Together) else [node] for node in licences)
    return tuple(dict.fromkeys(node for group in groups for node in group if node))


def lines_of(
    proof: Proof, licence: Callable[[Step], Node | None], *, fine: bool = False
) -> list[Line]:
    """Return a proof as one or more lines: in a textbook's detail or, if `fine`, one per step.

    `licence` gives the statement that a step rests on, or None.
    """
    rounds = parallel_rounds(proof)
    if fine:
        rounds = list(_single_step_rounds(proof.start, rounds))
    lines: list[Line] = []
    waiting: list[Step] = []
    for place, (steps, result) in enumerate(rounds):
        waiting += steps
        following = rounds[place + 1].steps[0].grain if place + 1 < len(rounds) else None
        if (
            fine
            or not following
            or not (steps[0].grain is Grain.LEADING or following is Grain.TRAILING)
        ):
            if result is not (lines[-1].tree if lines else proof.start):
                grounds = distinct_licences(map(licence, waiting))
                used = rule_names(rules_of(waiting, {step.rule for step in waiting}))
                lines.append(Line(result, used, grounds))
            waiting = []
    return (lines if fine else _collapse_summing_runs(lines)) or [Line(proof.start, ("algebra",))]


def _collapse_summing_runs(lines: list[Line]) -> list[Line]:
    """Replace each long run of lines that sum one more variable away by the run's last line."""
    kept: list[Line] = []
    for is_summing, group in groupby(lines, lambda line: line.rules == _SUMMING):
        alike = list(group)
        kept += alike[-1:] if is_summing and len(alike) > _LONGEST_RUN else alike
    return kept


def parallel_rounds(proof: Proof) -> list[Round]:
    """Flatten a proof into rounds, in which the proofs of separate operands advance together."""
    return run(_rounds(proof, {}))


def _rounds(proof: Proof, done: dict[Proof, list[Round]]) -> Recursion[list[Round]]:
    """The recursion of `parallel_rounds`. `done` caches the rounds of proofs that are shared."""
    if proof not in done:
        rounds: list[Round] = []
        for step in proof.steps:
            if isinstance(step, Step):
                rounds.append(Round((step,), step.end))
                continue
            queues: dict[int, list[Round]] = {}
            for position, part in step.parts:
                queues[position] = (yield _rounds(part, done))[::-1]
            operands = list(step.start.operands)
            while queues := {at: queue for at, queue in queues.items() if queue}:
                # Steps with no line of their own go first, so that the shown steps of separate
                # operands fall in one round.
                grains = {queue[-1].steps[0].grain for queue in queues.values()}
                grain = next(g for g in (Grain.TRAILING, Grain.LEADING, Grain.SHOWN) if g in grains)
                made: dict[Step, None] = {}
                for position, queue in queues.items():
                    if queue[-1].steps[0].grain is grain:
                        steps, operands[position] = queue.pop()
                        made.update(dict.fromkeys(steps))
                rounds.append(Round(tuple(made), step.start.with_operands(operands)))
        done[proof] = rounds
    return done[proof]


def _single_step_rounds(line: Expr, rounds: Iterable[Round]) -> Iterator[Round]:
    """Split the rounds that follow the expression `line` into rounds of one step each."""
    for steps, result in rounds:
        pending = {(step.start, step.end): step for step in steps}
        for change, step in pending.items():
            ahead = run(_apply_one_change(line, result, change, pending, {}))
            if ahead is not line:
                yield Round((step,), line := ahead)


def _apply_one_change(
    before: Expr,
    after: Expr,
    change: tuple[Expr, Expr],
    pending: dict[tuple[Expr, Expr], Step],
    done: dict[tuple[Expr, Expr], Expr],
) -> Recursion[Expr]:
    """Return `before` with just one of the rewrites that turn it into `after`.

    `pending` has all those rewrites, as (old, new) pairs, and `change` is the one to apply. `done`
    is a cache.
    """
    pair = before, after
    if before is after or pair in pending:
        return after if pair == change else before
    if pair not in done:
        parts = []
        for old, new in zip(before.operands, after.operands, strict=True):
            parts.append(
                old if old is new else (yield _apply_one_change(old, new, change, pending, done))
            )
        done[pair] = before.with_operands(parts)
    return done[pair]
