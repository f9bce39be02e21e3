"""Type checking of premises and expressions. The kernel accepts only those that pass.

A value belongs to one variable. Where that variable's levels are declared, it must be one of them.
Where they are not, naming a level says that the variable has it, and giving the variable another's
value, as in `Y_<A=L_<>>`, says that it has all the levels of the other.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import filterfalse, pairwise

from causalsym.errors import QueryError
from causalsym.language import expressions as e
from causalsym.language.diagram import reach
from causalsym.language.effects import define
from causalsym.language.node import Node, postorder
from causalsym.language.premises import RECORDED, Distribution, Premises
from causalsym.language.statements import Always, Comparison, Equality, Independence
from causalsym.language.terms import (
    Event,
    Expr,
    Level,
    Literal,
    Setting,
    Symbol,
    Value,
    Variable,
    World,
    world_of,
)

MAX_LEVELS = 10_000

_ARITHMETIC = (e.Product, e.Add, e.Negate, e.Ratio)


def check(premises: Premises, *nodes: Node) -> "Types":
    """Type-check the premises and `nodes`, and return the checker with the levels that it learnt.

    Raise a `QueryError` or a `GraphError` for anything that has no meaning.
    """
    if "_checked" not in vars(premises):
        _check_premises(premises)
        vars(premises)["_checked"] = True
    types = Types(premises)
    frozen = [table.frozen for table in premises.available or ()]
    frozen += [world_of({name: RECORDED}) for name in premises.missing.values()]
    for node in (*frozen, *premises.assumptions, *premises.comparisons, *nodes):
        types.check(node)
    return types


def _check_premises(premises: Premises) -> None:
    graph, names = premises.graph, [*premises.levels, *premises.exempt]
    for name, own in premises.levels.items():
        if not 2 <= len(own) <= MAX_LEVELS or len(set(own)) < len(own):
            raise QueryError(f"{name} needs from 2 to {MAX_LEVELS:,} levels, all different")
        numbers = [level for level in own if not isinstance(level, str)]
        if len(numbers) == len(own) and any(low > high for low, high in pairwise(numbers)):
            raise QueryError(f"the levels of {name} must be listed lowest first")
    for cause, outcome in premises.monotone:
        if cause == outcome:
            raise QueryError(f"{cause} cannot be monotone in itself")
        names += cause, outcome
    if graph:
        graph.require(names)
        for table in premises.available or ():
            if (
                table.variables is not graph.observed
                or table.do
                or table.given
                or table.is_restricted
            ):
                _check_table(table, premises)


def _check_table(table: Distribution, premises: Premises) -> None:
    """Raise an error if an available table is malformed, or names an unknown or latent variable."""
    assert premises.graph is not None
    named = table.variables + table.do + table.given
    premises.graph.require(named)
    if len(set(named)) < len(named):
        twice = next(name for name in named if named.count(name) > 1)
        raise QueryError(f"an available table names a variable twice: {twice}")
    if hidden := [name for name in named if name in premises.graph.hidden]:
        raise QueryError(f"an available table names {hidden[0]}, which the graph marks as latent")
    for name, level in table.frozen.values.items():
        if name not in named or type(level) is not Literal:
            raise QueryError(f"an available table must name {name}, and fix it at a known level")
    partly = {name for name, _ in table.gaps}
    for name, indicator in table.gaps:
        if indicator in partly or indicator in table.frozen.values or name in table.frozen.values:
            raise QueryError(
                f"{indicator} tells whether {name} is recorded, so it cannot have gaps itself, "
                "and a table cannot fix the level of either"
            )
        if not table.measured.issuperset((name, indicator)):
            raise QueryError(f"a table with gaps in {name} must record {name} and {indicator}")


def _format_levels(levels: Iterable[Level]) -> str:
    return ", ".join(f'"{level}"' if isinstance(level, str) else str(level) for level in levels)


class Types:
    """The type checker. It also gathers what the nodes imply about undeclared levels."""

    def __init__(self, premises: Premises) -> None:
        self._premises, self._declared = premises, premises.levels
        self._ordered = {name for pair in premises.monotone for name in pair}
        self._nodes = premises.graph.rank if premises.graph else {}
        self._seen: set[Node] = set()
        self._numeric: set[str] = set()
        self._is_closed = False
        self.summed: set[Symbol] = set()
        """The symbols that some sum binds."""
        self.named: dict[str, dict[Level, None]] = {}
        """The levels that were named, by variable."""
        self.sources: dict[str, dict[str, None]] = {}
        """For each variable that was given the values of others, those other variables."""

    def close(self) -> None:
        """Stop learning levels: a node checked later may use only the levels known so far."""
        self._is_closed = True

    def level_sources(self, name: str) -> list[str]:
        """Return `name` and every variable whose values it is given, directly or through others.

        After `Y_<A=L_<>>` is checked, A gives [A, L]: A has all the levels of L.
        """
        links = {v: () for own in self.sources.values() for v in own} | self.sources
        return sorted(reach(links, [name])) if name in links else [name]

    def known_levels(self, name: str) -> list[Level]:
        """Return the declared levels of `name`, or else the levels that the checked nodes imply."""
        if name in self._declared:
            return list(self._declared[name])
        groups = (self._declared.get(v) or self.named.get(v, ()) for v in self.level_sources(name))
        return list(dict.fromkeys(level for group in groups for level in group))

    def fits(self, name: str, source: str) -> bool:
        """Whether every level of `source` is known to be one of `name`."""
        if source == name or source in self.level_sources(name):
            return True
        known = self.known_levels(name)
        return source in self._declared and set(known).issuperset(self._declared[source])

    def check(self, root: Node) -> None:
        """Type-check `root` and every node below it."""
        stack, seen = [root], self._seen
        try:
            while stack:
                if (node := stack.pop()) not in seen:
                    seen.add(node)
                    stack += self._check_node(node)[::-1]
        except BaseException:
            seen.clear()  # Some of these nodes have unchecked ones below them.
            raise

    def _check_node(self, node: Node) -> tuple[Node, ...]:
        """Check one node, and return its children that are still to check."""
        if isinstance(node, Expr):
            return self._check_expression(node)
        kind = type(node)
        if isinstance(node, Event) and kind is Event:
            self._check_value(node.variable.name, node.value, is_setting=False)
            return (node.variable,)
        if isinstance(node, Variable) and kind is Variable:
            self._require_variable(node.name)
            return (node.world,)
        if isinstance(node, World) and kind is World:
            if len(node.values) < len(node.settings):
                raise QueryError("a subscript sets one variable twice")
            return node.settings
        if isinstance(node, Setting) and kind is Setting:
            self._require_variable(node.variable)
            self._check_value(node.variable, node.value, is_setting=True)
            return (node.value,) if isinstance(node.value, Variable) else ()
        return self._check_statement(node)

    def _check_expression(self, node: Expr) -> tuple[Node, ...]:
        """Check the top node of an expression, and return its children that are still to check."""
        match node:
            case e.Probability(events, given) if events:
                return self._left_to_check(events + given)
            case e.Expectation(of, given):
                self._require_numeric(of.name)
                return of, *self._left_to_check(given)
            case e.Sum(bound, body) if bound:
                if len(set(bound)) < len(bound):
                    raise QueryError("a sum names one symbol twice")
                self.summed.update(bound)
                for symbol in bound:
                    if type(symbol) is not Symbol or symbol.variable not in self._nodes:
                        self._check_symbol(symbol)
                return (body,)
            case e.Number(Fraction() as value) if value >= 0:
                return ()
            case Symbol():
                self._require_numeric(self._check_symbol(node))
                return ()
            case e.Indicator(left, right):
                self._check_compared_values(left, right)
                return ()
            case e.Effect():
                return (define(node, self._premises.graph),)
            case e.Parameter(_, arguments) if Variable not in [type(a.value) for a in arguments]:
                return arguments
            case e.Operation() if node.is_well_formed:
                return node.operands
        if type(node) not in _ARITHMETIC or not node.operands:
            raise QueryError(f"this {type(node).__name__} has no meaning")
        return node.operands

    def _left_to_check(self, events: tuple[Event, ...]) -> tuple[Node, ...]:
        """Return the unchecked events, with its world in place of each one such as `V_<w>=v`.

        A variable of the graph at one of its own symbols, the usual event, cannot be ill typed.
        """
        nodes, seen = self._nodes, self._seen
        left: dict[Node, None] = {}
        for event in filterfalse(seen.__contains__, events):
            if (
                type(event) is Event
                and type(variable := event.variable) is Variable
                and type(value := event.value) is Symbol
                and value.variable == variable.name in nodes
            ):
                seen.add(event)
                left[variable.world] = None
            else:
                left[event] = None
        return tuple(left)

    def _check_statement(self, node: Node) -> tuple[Node, ...]:
        """Check the top node of a statement, and return its children that are still to check."""
        match node:
            case Equality(left, right):
                return left, right
            case Always(e.Relation() | e.Indicator() as claim, events):
                return claim, *events
            case Comparison(left, "!=" | ">" as relation, right):
                names = self._check_compared_values(left, right)
                if len(names) != 1:
                    raise QueryError(
                        "a side condition compares a symbol with a value of its variable"
                    )
                if relation == ">":
                    self._require_ordered(names.pop())
                return ()
            case Independence(left, right, given, cut_in, cut_out, at) if left and right:
                if at and (cut_in or cut_out):
                    raise QueryError("a separation in a cut graph is about every value")
                given += tuple([event.variable for event in at])
                listed = [v for group in (left, right, given) for v in dict.fromkeys(group)]
                if len(set(listed)) < len(listed):
                    twice = next(v.name for v in listed if listed.count(v) > 1)
                    raise QueryError(f"{twice} is in two of the sets, which must not overlap")
                for name in cut_in + cut_out:
                    self._require_variable(name)
                return *listed, *at
        raise QueryError(f"this {type(node).__name__} has no meaning")

    def _require_variable(self, name: str) -> None:
        if self._premises.graph and name not in self._premises.graph.rank:
            self._premises.graph.require([name])

    def _check_symbol(self, symbol: Node) -> str:
        """Check that a node is a symbol of a known variable, and return that variable's name."""
        if type(symbol) is not Symbol:
            raise QueryError(f"a {type(symbol).__name__} stands where a value should")
        self._require_variable(symbol.variable)
        return symbol.variable

    def _check_compared_values(self, left: Value, right: Value) -> set[str]:
        """Check two values that are compared, and return the variables of any that are symbols."""
        names = {self._check_symbol(value) for value in (left, right) if type(value) is not Literal}
        for value in (left, right):
            for name in names if type(value) is Literal else ():
                self._check_value(name, value, is_setting=False)
        return names

    def _check_value(self, name: str, value: Value | Variable, *, is_setting: bool) -> None:
        """Check that the variable `name` can take `value`, in an intervention or in an event."""
        if type(value) is Literal:
            self._record_level(name, value.level)
            return
        source = value.name if type(value) is Variable else self._check_symbol(value)
        if source == name or self.fits(name, source):
            return
        if name not in self._declared and not self._is_closed:
            self.sources.setdefault(name, {})[source] = None
            self._check_text_levels()
        elif is_setting:  # An event at a value that its variable lacks is merely impossible.
            raise QueryError(
                f"{name} is set to a value of {source}, which need not be a level of {name}; "
                f"declare levels of {source} that {name} has too"
            )

    def _record_level(self, name: str, level: Level) -> None:
        """Check that `name` has `level`, or learn that it does if its levels are not declared."""
        if name in self._declared:
            if level not in self._declared[name]:
                raise QueryError(
                    f"{_format_levels([level])} is not among the declared levels of {name}: "
                    f"its levels are {_format_levels(self._declared[name][:12])}"
                )
        elif level not in self.named.get(name, ()) and level not in self.known_levels(name):
            if self._is_closed:
                raise QueryError(
                    f"nothing says that {name} has the level {_format_levels([level])}"
                )
            self.named.setdefault(name, {})[level] = None
            if isinstance(level, str):
                self._check_text_levels()

    def _require_numeric(self, name: str) -> None:
        """Record that the levels of `name` are used as numbers, and refuse any that is text."""
        if name not in self._numeric:
            self._numeric.add(name)
            self._check_text_levels([name])

    def _require_ordered(self, name: str) -> None:
        """Record that the levels of `name` need an order, and refuse undeclared text levels."""
        self._ordered.add(name)
        self._check_text_levels([name])

    def _check_text_levels(self, names: Iterable[str] = ()) -> None:
        """Refuse text levels where numbers or an undeclared order are needed.

        With no `names`, check every variable that is used as a number or in an order.
        """
        for name in names or sorted(self._numeric | self._ordered):
            words = [level for level in self.known_levels(name) if isinstance(level, str)]
            if words and name in self._numeric:
                raise QueryError(
                    f"{name} has words for levels, so it has no mean; ask about an event such as "
                    f"{name}={_format_levels(words[-1:])}"
                )
            if words and name in self._ordered and name not in self._declared:
                raise QueryError(
                    f"this needs the order of {name}'s levels: list them, lowest first"
                )


def named_levels(query: Node) -> Iterator[tuple[str, Level]]:
    """Yield (variable, level) for each literal value in the query."""
    for node in postorder(query):
        values: list[tuple[str, object]] = []
        if isinstance(node, Event):
            values = [(node.variable.name, node.value)]
        elif isinstance(node, Setting):
            values = [(node.variable, node.value)]
        elif isinstance(node, e.Indicator):
            sides = (node.left, node.right)
            values = [(s.variable, v) for s in sides if isinstance(s, Symbol) for v in sides]
        elif isinstance(node, e.Effect):
            values = [(node.treatment, node.active), (node.treatment, node.reference)]
            if isinstance(node.outcome, Event):
                values.append((node.outcome.variable.name, node.other_outcome))
        yield from ((name, value.level) for name, value in values if isinstance(value, Literal))
