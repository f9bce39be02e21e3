"""Values, interventions, counterfactual variables and events: the parts of a probability.

A *level* is a value that a variable can take. A *world* is an intervention, and the factual world
is the empty one.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from causalsym.language.node import Node, cached_field

Level = int | float | str
"""A value that a variable can take."""


def as_level(value: Any) -> Level:
    """Return the standard form of a level, so that True, 1.0 and 1 are the same."""
    if isinstance(value, str):
        return value
    return int(value) if float(value).is_integer() else float(value)


class Expr(Node):
    """Anything whose value is a number. Each kind of node declares its operands."""

    def __init_subclass__(cls, *, operands: tuple[str, ...]) -> None:
        """`operands` names the fields to which the node's arithmetic applies; a leaf has none."""
        super().__init_subclass__()
        cls.is_leaf = not operands
        cls._operand_fields = operands  # type: ignore[attr-defined]

    @cached_field
    def operands(self) -> tuple["Expr", ...]:
        """The subexpressions to which this node's arithmetic applies. A leaf has none."""
        fields = [getattr(self, name) for name in self._operand_fields]  # type: ignore[attr-defined]
        return fields[0] if fields and type(fields[0]) is tuple else tuple(fields)

    def with_operands(self, operands: Iterable["Expr"]) -> "Expr":
        """Return a copy of this node with other operands, and any other fields unchanged."""
        feed = iter([*self.children()[: -len(self.operands)], *operands])
        return self if self.is_leaf else self.map(lambda _: next(feed))


class Literal(Node):
    """A known level, as `as_level` spells it."""

    level: Level


class Symbol(Expr, operands=()):
    """An unknown level of one variable, such as x. In arithmetic, that level read as a number."""

    variable: str
    name: str
    """The spelling that `values=` and the printers use: `x`, `x*`, `x'`."""


Value = Literal | Symbol


class Setting(Node):
    """One part of an intervention: a variable set to a value, or to a nested counterfactual."""

    variable: str
    value: "Value | Variable"


class World(Node):
    """An intervention. It sets no variable twice."""

    settings: tuple[Setting, ...] = ()

    @cached_field
    def values(self) -> Mapping[str, "Value | Variable"]:
        """A map from each variable that is set to its value or nested counterfactual."""
        return {setting.variable: setting.value for setting in self.settings}

    @cached_field
    def constants(self) -> Mapping[str, Value]:
        """The settings that are not themselves counterfactuals."""
        return {name: held for name, held in self.values.items() if not isinstance(held, Variable)}

    @cached_field
    def is_flat(self) -> bool:
        """Whether no setting is a nested counterfactual, so that `do(...)` can write this world."""
        return Variable not in map(type, self.values.values())


FACTUAL = World()


class Variable(Node):
    """A variable as it would be in a world: `Y`, `Y_<x>`, `Y_<x, Z_<x*>>`."""

    name: str
    world: World = FACTUAL


class Event(Node):
    """`variable = value`."""

    variable: Variable
    value: Value


def world_of(values: Mapping[str, Value | Variable]) -> World:
    """Return the intervention that sets each named variable to its value."""
    return World(tuple([Setting(name, value) for name, value in values.items()]))


def events_in(world: World, values: Mapping[str, Value]) -> tuple[Event, ...]:
    """Return an event `V_<world> = v` for each variable V and value v of `values`."""
    return tuple([Event(Variable(name, world), value) for name, value in values.items()])


def values_of(events: Iterable[Event]) -> dict[str, Value]:
    """Map each event's variable name to its value. The events must name no variable twice."""
    return {event.variable.name: event.value for event in events}
