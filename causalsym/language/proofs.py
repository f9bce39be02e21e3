"""Proofs as data: what the search writes and the kernel replays.

A proof is a chain of steps. A step uses one rule on the whole of its line, or goes inside some of
the line's operands with a proof for each. Proofs share their parts as formulas do, so a proof
grows with its formula.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from causalsym.language.terms import Expr


class Grain(Enum):
    """Whether a step gets its own line in a textbook-style derivation, or joins a neighbour's."""

    SHOWN = "on its own line"
    LEADING = "with the next line"
    TRAILING = "with the line before"


@dataclass(frozen=True, eq=False, slots=True)
class Step:
    """One use of the kernel's `rule` to show `start = end`. Every rule reads in both directions."""

    rule: str
    start: Expr
    end: Expr
    grain: Grain = Grain.SHOWN

    @property
    def rules(self) -> list[str]:
        """The rules that a reader knows the step by: two for "rule 3, rule 2", and else one."""
        return self.rule.split(", ")


@dataclass(frozen=True, eq=False, slots=True)
class Inside:
    """A step that rewrites operands of `start`, each by its own proof, to give `end`."""

    start: Expr
    end: Expr
    parts: tuple[tuple[int, "Proof"], ...]
    """The position of each rewritten operand, with its proof."""


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Proof:
    """A proof that `start` equals `end`. It counts for nothing until the kernel has replayed it."""

    start: Expr
    end: Expr
    steps: tuple[Step | Inside, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the proof as a flat list, since pickling recurses and a proof may be deep."""
        return from_entries, (to_entries(self),)


Entry = tuple[Expr, list[tuple[Any, ...]]]
"""A proof's start and steps: `(end, rule, grain)`, or `(end, [(position, entry's place), ...])`."""


def subproofs(root: Proof) -> Iterator[Proof]:
    """Yield each distinct proof within `root` once, inner ones first and `root` last."""
    seen: set[Proof] = set()
    stack = [(root, False)]
    while stack:
        proof, expanded = stack.pop()
        if expanded:
            yield proof
        elif proof not in seen:
            seen.add(proof)
            inner = [p for step in proof.steps if isinstance(step, Inside) for _, p in step.parts]
            stack += [(proof, True), *[(part, False) for part in reversed(inner)]]


def steps_in(root: Proof) -> Iterator[Step]:
    """Yield each distinct use of a rule in the proof, earliest first."""
    seen: set[object] = set()
    stack = list(reversed(root.steps))
    while stack:
        if (step := stack.pop()) not in seen:
            seen.add(step)
            if isinstance(step, Step):
                yield step
                continue
            fresh = [part for _, part in step.parts if part not in seen]
            seen.update(fresh)
            stack += [inner for part in reversed(fresh) for inner in reversed(part.steps)]


def to_entries(root: Proof) -> list[Entry]:
    """Flatten a proof to a list in which an entry refers only to earlier ones; the root is last."""
    places: dict[Proof, int] = {}
    entries: list[Entry] = []
    for proof in subproofs(root):
        steps = [
            (step.end, step.rule, step.grain)
            if isinstance(step, Step)
            else (step.end, [(position, places[part]) for position, part in step.parts])
            for step in proof.steps
        ]
        places[proof] = len(entries)
        entries.append((proof.start, list(steps)))
    return entries


def from_entries(entries: Iterable[tuple[Expr, Sequence[tuple[Any, ...]]]]) -> Proof:
    """Rebuild the proof that `to_entries` flattened."""
    proofs: list[Proof] = []
    for start, written in entries:
        line, steps = start, list[Step | Inside]()
        for end, *how in written:
            if len(how) == 1:
                steps.append(Inside(line, end, tuple([(at, proofs[i]) for at, i in how[0]])))
            else:
                steps.append(Step(how[0], line, end, how[1]))
            line = end
        proofs.append(Proof(start, line, tuple(steps)))
    return proofs[-1]
