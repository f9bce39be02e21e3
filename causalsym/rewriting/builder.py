"""Building proofs: one rewrite after another, and rewrites of parts side by side.

Nothing here checks a step. The kernel does that when it replays the finished proof.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from causalsym.language.expressions import parts_of
from causalsym.language.node import Recursion, run
from causalsym.language.proofs import (
    Grain,
    Inside,
    Proof,
    Step,
    from_entries,
    subproofs,
    to_entries,
)
from causalsym.language.terms import Expr


class Rewrite(Proof):
    """A proof under construction, from `start` to `end`. Methods return a new, extended proof."""

    __slots__ = ()

    def then(self, following: Proof) -> "Rewrite":
        """Extend the proof by `following`, which must start where this proof ends."""
        assert following.start is self.end
        if following.end is following.start:
            return self
        if not self.steps and isinstance(following, Rewrite):
            return following
        return Rewrite(self.start, following.end, self.steps + following.steps)

    def by(self, rule: str, end: Expr, grain: Grain = Grain.SHOWN) -> "Rewrite":
        """Extend the proof to `end`, by one use of `rule` on the whole expression."""
        if end is self.end:
            return self
        return Rewrite(self.start, end, (*self.steps, Step(rule, self.end, end, grain)))

    def within(self, *parts: Proof) -> "Rewrite":
        """Extend the proof by rewriting every occurrence of each part's start to its end."""
        done = {part.start: part for part in parts if part.end is not part.start}
        stack = [(self.end, False)] if done else []
        while stack:
            node, expanded = stack.pop()
            if expanded:
                inner = {at: done[part] for at, part in enumerate(node.operands) if part in done}
                done[node] = inside(node, inner)
            elif node not in done and not node.is_leaf:
                stack += [(node, True), *[(operand, False) for operand in node.operands]]
        return self.then(done[self.end]) if self.end in done else self

    def at(self, path: Sequence[int], part: Proof) -> "Rewrite":
        """Extend the proof by rewriting one part; `path` lists operand positions down to it."""
        around = [self.end]
        for position in path:
            around.append(around[-1].operands[position])
        for node, position in reversed(list(zip(around, path, strict=False))):
            part = inside(node, {position % len(node.operands): part})
        return self.then(part)

    def backwards(self) -> "Rewrite":
        """Return the same proof read from its end to its start."""
        return run(_reversed(self, {}))


def start(expression: Expr) -> Rewrite:
    """Return the empty proof that `expression` equals itself, ready to be extended."""
    return Rewrite(expression, expression)


def inside(node: Expr, parts: Mapping[int, Proof]) -> Rewrite:
    """Return the proof that rewrites operands of `node`; `parts` maps a position to its proof."""
    changed = {at: part for at, part in parts.items() if part.end is not part.start}
    if not changed:
        return start(node)
    operands = (changed[at].end if at in changed else old for at, old in enumerate(node.operands))
    end = node.with_operands(operands)
    return Rewrite(node, end, (Inside(node, end, tuple(changed.items())),))


def innermost_first(expression: Expr, extend: Callable[[Rewrite], Rewrite]) -> Rewrite:
    """Rewrite every part of `expression`, after its operands: `extend` continues a part's proof."""
    done: dict[Expr, Rewrite] = {}
    for part in parts_of(expression):
        done[part] = extend(inside(part, dict(enumerate(map(done.__getitem__, part.operands)))))
    return done[expression]


def as_one_line(proof: Proof) -> Rewrite:
    """Return the same proof, marked so that a textbook-style derivation prints it as one step."""
    entries = [
        (first, [(*step[:2], Grain.LEADING) if step[2:] else step for step in steps])
        for first, steps in to_entries(proof)
    ]
    shown = Step("algebra", proof.end, proof.end)
    return Rewrite(proof.start, proof.end, (*from_entries(entries).steps, shown))


def with_steps(
    proof: Proof,
    replacement: Callable[[Step], Proof],
    first: Callable[[Expr], Expr] = lambda line: line,
) -> Rewrite:
    """Return `proof` with each use of a rule replaced by a proof.

    If the replacements change the lines, `first` gives the new line for an old one.
    """
    done: dict[Proof, Rewrite] = {}
    for part in subproofs(proof):
        line, steps = first(part.start), list[Step | Inside]()
        for step in part.steps:
            if isinstance(step, Step):
                new = replacement(step)
            else:
                new = inside(line, {at: done[own] for at, own in step.parts})
            line = new.end
            steps += new.steps
        done[part] = Rewrite(first(part.start), line, tuple(steps))
    return done[proof]


def between(before: Expr, after: Expr, steps: Iterable[Step]) -> Rewrite:
    """Return the proof from `before` to `after`, which differ only where `steps` rewrite a part."""
    done = {(x.start, x.end): Rewrite(x.start, x.end, (x,)) for x in steps}

    def join(old: Expr, new: Expr) -> Recursion[Rewrite]:
        if old is not new and (old, new) not in done:
            parts = {}
            for position, pair in enumerate(zip(old.operands, new.operands, strict=True)):
                parts[position] = yield join(*pair)
            done[old, new] = inside(old, parts)
        return start(old) if old is new else done[old, new]

    return run(join(before, after))


def _reversed(proof: Proof, done: dict[Proof, Rewrite]) -> Recursion[Rewrite]:
    """Return `proof` with its steps and subproofs reversed. `done` caches shared subproofs."""
    if proof not in done:
        steps: list[Step | Inside] = []
        for step in reversed(proof.steps):
            if isinstance(step, Step):
                steps.append(Step(step.rule, step.end, step.start))
                continue
            parts = []
            for position, part in step.parts:
                parts.append((position, (yield _reversed(part, done))))
            steps.append(Inside(step.end, step.start, tuple(parts)))
        done[proof] = Rewrite(proof.end, proof.start, tuple(steps))
    return done[proof]
