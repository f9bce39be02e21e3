"""Implements `columns=`, by which one node of the graph stands for several columns of data.

A query is identified on the graph as it was drawn, in which such a node is one variable with many
levels. The estimand is then written out in the columns, so nothing later needs to know of it.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from causalsym.errors import QueryError
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import Sum
from causalsym.language.node import N, Node, postorder
from causalsym.language.premises import Question
from causalsym.language.terms import Event, Setting, Symbol, Variable, World
from causalsym.tables.markers import in_columns


class ColumnGroups:
    """The checked `columns=` argument. `of` maps each node in it to the node's columns."""

    def __init__(self, given: Any, graph: Diagram) -> None:
        if not isinstance(given, Mapping | None):
            raise QueryError(
                f'columns must be a mapping such as {{"L": ["age", "sex"]}}, not {given!r:.60}'
            )
        self.of: dict[str, tuple[str, ...]] = {}
        taken = {name: name for name in graph.nodes if name not in (given or {})}
        for node, names in (given or {}).items():
            graph.require([node])
            listed = (
                tuple(names)
                if isinstance(names, Iterable) and not isinstance(names, str)
                else (names,)
            )
            if not listed or not all(isinstance(name, str) for name in listed):
                raise QueryError(f"columns must list some names for {node}, not {names!r:.60}")
            for name in listed:
                if name in taken:
                    owner = "a node of the graph" if taken[name] == name else f"in {taken[name]}"
                    raise QueryError(f"the column {name} is listed for {node}, but is {owner} too")
                taken[name] = node
            self.of[node] = listed

    def _columns_of(self, nodes: Iterable[str]) -> tuple[str, ...]:
        return tuple([name for node in nodes for name in self.of.get(node, (node,))])

    def question(self, question: Question) -> Question:
        """The question with each node replaced by its columns, which all get the node's edges."""
        if not self.of:
            return question
        graph = question.graph
        directed, bidirected = (
            [(a, b) for x, y in edges for a in self._columns_of([x]) for b in self._columns_of([y])]
            for edges in (graph.directed, graph.bidirected)
        )
        roles = {role: self._columns_of(nodes) for role, nodes in graph.roles.items()}
        single = {node: names[0] for node, names in self.of.items() if len(names) == 1}
        if several := [v for v in question.levels if v in self.of and v not in single]:
            raise QueryError(
                f"{several[0]} stands for several columns, so it has no levels to declare"
            )
        return replace(
            question,
            graph=Diagram(self._columns_of(graph.nodes), directed, bidirected, roles),
            query=self._all_renamed(expand(question.query, graph)),
            levels={single.get(name, name): levels for name, levels in question.levels.items()},
            comparisons=tuple(map(self._all_renamed, question.comparisons)),
            available=question.available
            and tuple([in_columns(t, self.of) for t in question.available]),
        )

    def formula(self, root: N) -> N:
        """`root` with each symbol of a node, and its events, repeated for every column."""
        if not self.of:
            return root
        summed = {s for part in postorder(root) if isinstance(part, Sum) for s in part.bound}
        several = {node for node, names in self.of.items() if len(names) > 1}
        done: dict[Node, Node] = {}

        def per_column(part: Any, holder: Node) -> Sequence[Node]:
            """Return `part`, a field of `holder`, rewritten as one copy for each of its columns."""
            if not isinstance(part, (Event, Setting, Symbol, Variable)):
                return [done[part]]
            value: Any = part.value if isinstance(part, (Event, Setting)) else part
            name = part.variable.name if isinstance(part, Event) else part.fields[0]
            if name not in several and getattr(value, "variable", None) not in several:
                return [done[part]]
            is_bare = part is value and not (isinstance(holder, Sum) and part in holder.bound)
            if is_bare or value not in summed or value.variable != name:
                raise QueryError(
                    f"{name if name in several else value.variable} stands for several columns, so "
                    "it can be adjusted for or be a mediator, but it has no one value for the "
                    "query to set or to average: give the column in question a node of its own"
                )
            symbols = [Symbol(column, f"{value.name} {column}") for column in self.of[name]]
            if isinstance(part, Event):
                world = cast(World, done[part.variable.world])
                return [Event(Variable(symbol.variable, world), symbol) for symbol in symbols]
            return symbols if part is value else [Setting(s.variable, s) for s in symbols]

        for node in postorder(root):
            if isinstance(node, (Variable, Setting, Symbol, Event)):
                done[node] = self._renamed(node.map(done.__getitem__))
                continue
            fields = []
            for field in node.fields:
                if isinstance(field, Node):
                    field = per_column(field, node)[0]
                elif type(field) is tuple and field and isinstance(field[0], Node):
                    field = tuple([new for part in field for new in per_column(part, node)])
                fields.append(field)
            done[node] = type(node)(*fields)
        return cast(N, done[root])

    def _renamed(self, node: Node) -> Node:
        """Rename a variable, setting or symbol to its column, if its node stands for just one."""
        is_named = isinstance(node, (Variable, Setting, Symbol))
        if is_named and len(names := self._columns_of(node.fields[:1])) == 1:
            return type(node)(*names, *node.fields[1:])
        return node

    def _all_renamed(self, root: N) -> N:
        done: dict[Node, Node] = {}
        for node in postorder(root):
            done[node] = self._renamed(node.map(done.__getitem__))
        return cast(N, done[root])
