"""From parse trees to named effects."""

from typing import Any

from causalsym.language.effects import compliers
from causalsym.language.expressions import Effect
from causalsym.language.node import Recursion
from causalsym.language.terms import FACTUAL, Event, Literal, Value, Variable, world_of
from causalsym.syntax.readers.conditions import ConditionReader
from causalsym.syntax.readers.events import EventReader
from causalsym.syntax.source import ParseFault
from causalsym.syntax.trees import Branch, bare_word, first_token

_SYNONYMS = {"ATE": "TE", "ATT": "ETT"}
_MEDIATED = ("NDE", "NIE", "IDE", "IIE")
_CAUSATION = ("PN", "PS", "PNS")
_SHAPES = {
    **dict.fromkeys(("TE", "ETT"), "(x, x*; Y)"),
    "CDE": "(x, x*; Y; z)",
    "LATE": "(X=1, X=0; Y; Z), or with the instrument's two values, as in Z=1, Z=0",
    **dict.fromkeys(_MEDIATED, "(x, x*; Y; Z)"),
    **dict.fromkeys(("SE", "PSE"), "(x, x*; Y; X -> Z -> Y)"),
    **dict.fromkeys(_CAUSATION, "(x, x*; y, y*)"),
}


def read_effect(reader: ConditionReader, tree: Branch) -> Recursion[Effect]:
    """Read the tree of a named effect such as `NDE(x, x*; Y; Z)`, and check its arguments."""
    head, subscript, *arguments, conditions = tree.children
    kind: str = _SYNONYMS.get(head.text) or head.text
    groups = [group.children for group in arguments]
    if subscript is not None:
        groups.append(reader.items(subscript))
    if kind in ("SE", "PSE"):  # a graph's own syntax parts paths with semicolons
        groups[2:] = [[path for group in groups[2:] for path in group]] if groups[2:] else []
    counts = (2, 3) if kind in _MEDIATED else (3,) if kind in ("CDE", "SE", "PSE", "LATE") else (2,)
    misshapen = ParseFault(head, f"{kind} is written {kind}{_SHAPES[kind]}")
    sizes = [2, 2 if kind in _CAUSATION else 1]
    if len(groups) not in counts or [len(group) for group in groups[:2]] != sizes:
        raise misshapen
    extra = groups[2] if len(groups) > 2 else []
    paths = [item for group in groups for item in group if item.data == "path"]
    if len(paths) != (len(extra) if kind in ("SE", "PSE") else 0):
        raise misshapen

    treated = yield _factual(reader, groups[0][0])
    treatment = treated.variable.name
    reference = yield reader.value_of(groups[0][1], treatment)
    fields: dict[str, Any] = {}
    outcome: Variable | Event
    word = bare_word(groups[1][0])
    if word and kind not in _CAUSATION and not reader.names.require(word)[1]:
        outcome = Variable(reader.names.variable(word))
    else:
        outcome = event = yield _factual(reader, groups[1][0])
        if kind in _CAUSATION:
            fields["other_outcome"] = yield reader.value_of(groups[1][1], event.variable.name)

    given: tuple[Event, ...] = ()
    if kind == "LATE":
        if len(extra) != (1 if bare_word(extra[0]) and not extra[1:] else 2):
            raise misshapen
        instrument = yield _instrument(reader, extra)
        given = compliers(treatment, treated.value, reference, *instrument)
    elif kind == "CDE":
        fields["held"] = world_of((yield reader.settings(extra)))
    elif paths:
        fields["paths"] = tuple([tuple(map(reader.names.variable, p.children)) for p in paths])
    elif extra:
        fields["mediators"] = tuple([_mediator(reader, item) for item in extra])
    found = yield reader.conditions(tree, conditions.children if conditions else [])
    given += tuple(found.events)
    if not found.are_plain:
        raise ParseFault(
            head, f"the condition of {kind} gives variables values; write out its means"
        )
    if found.world is not FACTUAL:
        raise ParseFault(head, f"the condition of {kind} is on what is observed, so it takes no do")
    return Effect(kind, treatment, treated.value, reference, outcome, given=given, **fields)


def _factual(reader: EventReader, tree: Branch) -> Recursion[Event]:
    """Read an event, and refuse it if its variable is counterfactual."""
    event: Event = yield reader.event(tree)
    if event.variable.world is not FACTUAL:
        raise ParseFault(first_token(tree), "an effect's treatment and outcome take no subscript")
    return event


def _instrument(reader: EventReader, items: list[Branch]) -> Recursion[tuple[str, Value, Value]]:
    """Read the instrument of a LATE, and return its name and its two values.

    A bare name stands for its two declared levels, the higher first, or else for 1 and 0.
    """
    if items[1:]:
        event = yield _factual(reader, items[0])
        name = event.variable.name
        return name, event.value, (yield reader.value_of(items[1], name))
    name = _mediator(reader, items[0])
    low, high, *more = reader.names.levels.get(name, (0, 1))
    if more:
        advice = f"{name} has over two levels, so say which two, as in {name}={high}, {name}={low}"
        raise ParseFault(first_token(items[0]), advice)
    return name, Literal(high), Literal(low)


def _mediator(reader: EventReader, tree: Branch) -> str:
    """Return the variable that `tree` names, which must have no subscript and no value."""
    word = bare_word(tree)
    if word is None:
        raise ParseFault(
            first_token(tree), "a mediator is a plain variable; CDE holds it at a value"
        )
    return reader.names.variable(word)
