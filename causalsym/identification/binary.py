"""Which undeclared variables, had they two levels, would turn a "no" into a "yes"."""

from collections.abc import Sequence
from dataclasses import replace

from causalsym.errors import LimitError
from causalsym.identification.attempt import Attempt
from causalsym.identification.factoring import Impossible
from causalsym.identification.obstacles import Obstacle
from causalsym.language.statements import Problem
from causalsym.language.terms import Level
from causalsym.models.pairs import named_levels

MAX_BINARY_SUSPECTS = 4


def binary_suspects(problem: Problem, obstacle: Obstacle) -> tuple[str, ...]:
    used: dict[str, dict[Level, None]] = {}
    for name, level in named_levels(problem.query):
        used.setdefault(name, {})[level] = None
    names = [path[0] for path in obstacle.paths] + [effect for _, effect in problem.monotone]
    suspects = {
        name: tuple(sorted(list({**used.get(name, {}), 1: None, 0: None})[:2], key=str))
        for name in [*names, *obstacle.variables]
        if name in problem.graph.observed
        and name not in problem.levels
        and len(used.get(name, ())) < 3
    }
    chosen = list(suspects)[:MAX_BINARY_SUSPECTS]

    def is_enough(names: Sequence[str]) -> bool:
        levels = {**problem.levels, **{name: suspects[name] for name in names}}
        try:
            attempt = Attempt(replace(problem, levels=levels))
            if not attempt.unsolved or attempt.is_final or not attempt.is_promising:
                return False
            return attempt.cancel() is not None
        except (LimitError, Impossible):
            return False

    if not chosen or not is_enough(chosen):
        return ()
    for name in chosen[::-1]:
        fewer = [other for other in chosen if other != name]
        chosen = fewer if fewer and is_enough(fewer) else chosen
    return tuple(chosen)
