"""Choosing among treatments for a short list: fewer bare levels than there are treatments to set.

Under `treatment: Z, D`, the 1 of `Y(1)` may set Z or D. Where neither the graph nor a time index
settles that, a derivation is read and judged in both ways; see `verification.readings`.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from causalsym.language.diagram import walk
from causalsym.language.expressions import Indicator
from causalsym.language.node import Node, postorder
from causalsym.language.statements import Always
from causalsym.language.terms import Variable
from causalsym.syntax.names import SHORT, Names
from causalsym.syntax.source import ParseFault, Token, clipped, two_readings

_TAKEN_UP = ("A", "D", "T", "W", "X")
"""The usual letters for the treatment that goes with an instrument Z."""


class OpenLevel(NamedTuple):
    """The two treatments that the one bare level of `outcome` may set, in their order."""

    outcome: str
    first: str
    second: str
    is_instrument: bool
    """Whether the text presents `first` as an instrument, so that `second` is the likely one."""


def choose_treatments(
    words: Sequence[Token], free: Sequence[str], outcome: str, names: Names
) -> Sequence[str]:
    """Return the treatments among `free` that the bare levels `words` of `outcome` set.

    A choice between two is recorded in `names.passed_over`. Any wider choice is refused.
    """
    count, graph = len(words), names.graph
    causes = [name for name in free if name not in names.mediators]
    if len(free) == count or len(causes) == count:
        return free if len(free) == count else causes
    options = causes if len(causes) > count else [*free]
    if graph is not None:
        ancestors = [name for name in options if outcome in walk([name], graph.children)]
        if not ancestors:
            return options[-count:]  # No choice changes the outcome.
        options = ancestors if len(ancestors) >= count else options
    else:
        options = _earlier_in_time(options, count, outcome) or options
    if len(options) == count:
        return options
    if count == 1 and len(options) == 2 and options[1] not in names.mediators:
        first, second = options
        is_new = names.passed_over.setdefault((outcome, first), second) == second
        is_marked = graph is not None and first in graph.roles["exposure"]
        if is_new and (_acts_only_through(first, second, outcome, names) or not is_marked):
            return [first if names.sets_first else second]
    levels = [clipped(word.text) for word in words]
    readings = (
        f"{outcome}({', '.join(f'{x}={level}' for x, level in zip(chosen, levels, strict=True))})"
        for chosen in (options[:count], options[-count:])
    )
    raise two_readings(words[0], f"the level {levels[0]}", *readings)


def _earlier_in_time(treatments: Sequence[str], count: int, outcome: str) -> list[str]:
    """Return the `count` treatments that time indices put before `outcome`, or else none.

    `L_k` comes before `A_k`, as Robins writes them. Any other variable may come after `A_k`.
    """
    times = [SHORT.fullmatch(name) for name in (outcome, *treatments)]
    indexed = [(time[1], int(time[2])) for time in times if time and time[2]]
    if len(indexed) < len(times) or len({letter for letter, _ in indexed[1:]}) > 1:
        return []
    (letter, now), *others = indexed
    for last in (now, now - 1) if letter == "L" else (now,):
        earlier = [x for x, (_, time) in zip(treatments, others, strict=True) if time <= last]
        if len(earlier) == count:
            return earlier
    return []


def _acts_only_through(first: str, second: str, outcome: str, names: Names) -> bool:
    """Whether there is a graph, and its directed paths from `first` to `outcome` pass `second`."""
    graph = names.graph
    return graph is not None and outcome not in walk([first], graph.children, stop_at=(second,))


def open_levels(stated: Collection[Node], steps: Collection[Node], names: Names) -> list[OpenLevel]:
    """Return the bare levels of a derivation that may set either of two treatments.

    `stated` has the assumptions, and `steps` the sides. Several such levels are refused unless all
    follow an instrument, since each might then set a different treatment.
    """
    if not names.passed_over:
        return []
    parts = [part for node in (*stated, *steps) for part in postorder(node)]
    variables = [part for part in parts if isinstance(part, Variable)]
    found = []
    for (outcome, first), second in names.passed_over.items():
        worlds = [v.world.values for v in variables if v.name == outcome]
        is_instrument = _acts_only_through(first, second, outcome, names)
        if names.graph is None:
            responds = any(v.name == second and first in v.world.values for v in variables)
            is_nested = any(isinstance(w.get(second), Variable) and len(w) == 1 for w in worlds)
            is_usual = first == "Z" and second in _TAKEN_UP and responds
            is_excluded = any(_is_exclusion(node, first, second, outcome) for node in stated)
            is_instrument = is_excluded or is_nested or is_usual
        level = OpenLevel(outcome, first, second, is_instrument)
        found.append(level)
        if found[1:] and not all(other.is_instrument for other in found):
            raise _either_treatment(level)
        if not is_instrument and any(first in world for world in worlds) and not names.sets_first:
            names.doubt(_either_treatment(level))
    return found


def _is_exclusion(stated: Node, first: str, second: str, outcome: str) -> bool:
    """Whether `stated` is like `Y(z, d) = Y(d)`: with `second` set, `first` leaves Y alone."""
    if not (isinstance(stated, Always) and type(stated.claim) is Indicator):
        return False
    worlds = [e.variable.world.values for e in stated.events if e.variable.name == outcome]
    if not len(worlds) == len(stated.events) == 2:
        return False
    one, other = worlds
    return second in one and one[second] == other.get(second) and one.get(first) != other.get(first)


def _either_treatment(level: OpenLevel) -> ParseFault:
    """Return the fault that shows both readings of `level`, with the spelling for each."""
    outcome, first, second, _ = level
    lines = f"treatment: {first}  and  mediator: {second}"
    advice = f"for {first}, write the lines  {lines}; for {second}, write  {outcome}({second}=1)"
    return ParseFault(0, f"{outcome}(1) may set {first} or {second}; {advice}")
