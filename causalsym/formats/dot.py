"""The reader of dagitty's syntax and of DOT, which share one grammar."""

import re
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from itertools import pairwise, product
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from causalsym.errors import GraphError, LimitError, error_at
from causalsym.formats.arrows import arrow_with
from causalsym.formats.draft import FLAG, MAX_NESTING, OBSERVED_KEYS, Draft, is_mark, truth_of

Attributes = dict[str, object]
Nodes = dict[str, None]
"""A set of nodes that keeps their order."""

_ESCAPE = re.compile(r"""\\(?:\n|(["'\\]))""")
# In DOT a backslash stands for itself, unless it is among those before a quote or a line end.
_DOT_ESCAPE = re.compile(r'(?<!\\)(\\++)(["\n]|\Z)')
_STRING_PART = re.compile(r'"((?:[^"\\]|\\.)*+)"', re.DOTALL)
_SUBGRAPH_NAME = re.compile(r'subgraph\s*([\w.]+|"(?:[^"\\]|\\.)*+")', re.IGNORECASE)
_ARROWS = {"→": "->", "←": "<-", "↔": "<->"}
_LONG_SHAFT = re.compile(r"(?<=<)-+|-+(?=>)")
_EXPECTED = {
    "WORD": "a name",
    "ARROW": "an arrow",
    "EQUALS": "=",
    "END": "]",
    "CLOSE": "}",
    "$END": "the end of the text",
}


@cache
def _parser() -> Lark:
    grammar = files("causalsym_grammar").joinpath("graph.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start=["wrapped", "bare"])


def read_statements(text: str, start: int, keyword: str | None, *, strict: bool = False) -> Draft:
    """Read `text` from `start`, which is just inside the brace after `keyword` if there is one."""
    return _Reader(text, start, keyword, strict).read()


@dataclass
class _Subgraph:
    """The whole graph, or a part in braces. A named part may be opened again, and added to."""

    outer: "_Subgraph | None" = None
    depth: int = 0
    nodes: Nodes = field(default_factory=dict)
    own_defaults: dict[str, Attributes] = field(default_factory=dict)
    named: dict[str, "_Subgraph"] = field(default_factory=dict)

    def defaults(self, kind: str) -> Attributes:
        """Return the default attributes of a new "node" or "edge" in this subgraph."""
        return (self.outer.defaults(kind) if self.outer else {}) | self.own_defaults.get(kind, {})


@dataclass
class _Edge:
    """An edge that a later statement may name again, to change its attributes."""

    first: str
    arrow: str
    second: str
    attributes: Attributes
    place: int


class _Reader:
    """Reads one graph in dagitty's syntax or in DOT into a `Draft`."""

    def __init__(self, text: str, start: int, keyword: str | None, strict: bool) -> None:
        self.text, self.start = text, start
        self.wrapped, self.dot = keyword is not None, keyword in ("digraph", "graph")
        self.strict = strict and self.dot
        self.draft = Draft(dagitty=not self.dot)
        self.open_edges: dict[tuple[object, ...], _Edge] = {}
        self.place = 0
        """Where the statement being read starts, counted from `start`."""

    def read(self) -> Draft:
        try:
            tree = _parser().parse(self.text[self.start :], "wrapped" if self.wrapped else "bare")
        except UnexpectedCharacters as error:
            at = self.start + (error.pos_in_stream or 0)
            raise error_at(self.text, at, _stray_character_message(self.text[at])) from None
        except UnexpectedToken as error:
            raise self._unexpected_token_error(error) from None
        try:
            self._read_statements(tree.children[0], _Subgraph())
            for edge in self.open_edges.values():
                self.place = edge.place
                arrow = arrow_with(edge.first, edge.arrow, edge.second, edge.attributes)
                self.draft.edge(edge.first, arrow, edge.second)
        except GraphError as error:
            raise error_at(self.text, self.start + self.place, str(error), GraphError) from None
        return self.draft

    def _unexpected_token_error(self, error: UnexpectedToken) -> Exception:
        """Return the error that says what the parser expected, and where."""
        token, accepted = error.token, error.accepts or error.expected
        wanted = " or ".join(words for kind, words in _EXPECTED.items() if kind in accepted)
        if token.type == "$END":
            return error_at(self.text, len(self.text.rstrip()), f"the text ends; expected {wanted}")
        if token.type == "SIGNED":
            return self._error_at_token(token, _stray_character_message("-"))
        return self._error_at_token(token, f"expected {wanted}, not {token[:30]}")

    def _error_at_token(self, token: Token, message: str) -> Exception:
        return error_at(self.text, self.start + (token.start_pos or 0), message)

    def _read_statements(self, tree: Any, scope: _Subgraph) -> None:
        """Read the statements of the whole graph, or of one part in braces, into the draft."""
        if scope.depth > MAX_NESTING:
            raise LimitError(f"braces nest more than {MAX_NESTING} deep")
        self._check_separators(tree.children, scope.depth)
        listed: Nodes = {}
        for before, item in zip([None, *tree.children], tree.children, strict=False):
            if isinstance(item, Token):
                continue
            self.place = _outer_token(item, 0).start_pos or 0
            if not (isinstance(before, Token) and before == ","):
                listed = {}
            if item.data == "statement":
                listed = self._read_statement(item.children, scope, listed)
            elif not self.dot and item.children[0] != "bb":
                raise GraphError("expected an arrow, not =")

    def _check_separators(self, items: list[Any], depth: int) -> None:
        """Refuse commas and line breaks, present or missing, that give `items` two readings."""
        for before, item, after in zip([None, *items], items, [*items[1:], None], strict=False):
            if isinstance(item, Token):
                arrows = _has_arrow(before), _has_arrow(after)
                if item == "," and any(arrows) and (self.dot or not all(arrows)):
                    hint = "write A -> {B C} for several nodes, and ; between statements"
                    raise self._error_at_token(item, f"this comma has two readings: {hint}")
                if item == "," and not (any(arrows) or self.wrapped or depth):  # as in a CSV
                    hint = "write A -> B for an edge, and A; B for two nodes"
                    raise self._error_at_token(item, f"this comma has two readings: {hint}")
            elif not (self.wrapped or depth):
                first = _outer_token(item, 0)
                if isinstance(before, Tree) and _outer_token(before, -1).line == first.line:
                    hint = "put a name with spaces in quotes, or # before a comment"
                    raise self._error_at_token(
                        first, f"expected an arrow, a ; or a new line; {hint}"
                    )
                for one, other in pairwise(item.children):
                    if _outer_token(one, -1).line != _outer_token(other, 0).line and isinstance(
                        one, Token
                    ):
                        raise self._error_at_token(
                            one, f"expected a name after {one} on the same line"
                        )

    def _read_statement(self, parts: list[Any], scope: _Subgraph, listed: Nodes) -> Nodes:
        """Read one statement: a node, a chain of edges, or default attributes.

        `listed` holds the nodes before it in a comma-separated list, as A in `A, B [latent]`.
        Return that list for the next statement.
        """
        attributes: Attributes = {}
        chain = []
        for part in parts:
            if isinstance(part, Token) or part.data != "attributes":
                chain.append(part)
                continue
            for attribute in part.children[:-1]:
                key, *value = map(self._unquoted, attribute.children)
                attributes[key] = value[0] if value else FLAG
        word = _outer_token(chain[0], 0).lower()
        if len(chain) == 1 < len(parts) and self._sets_defaults(word, attributes):
            scope.own_defaults.setdefault(word, {}).update(attributes if self.dot else {})
            return {}

        place = self.place
        operands = [self._read_operand(part, scope) for part in chain[::2]]
        self.place = place
        if len(chain) == 1 and attributes:
            if listed and not self.dot and attributes.keys() - {"pos"}:
                raise GraphError(
                    "after a comma, a mark has two readings: write {A B} [mark] for several "
                    "nodes, and ; between statements"
                )
            # To Graphviz, A, B [latent=true] marks both.
            for node in listed | operands[0] if self.dot else operands[0]:
                self._apply_node_attributes(node, attributes)
        for (firsts, seconds), token in zip(pairwise(operands), chain[1::2], strict=True):
            if not firsts or not seconds:
                raise GraphError(f"{token} has no node on one side")
            self.draft.check_size(len(self.open_edges) + len(firsts) * len(seconds))
            self._add_edges(firsts, token, seconds, scope.defaults("edge"), attributes)
        if len(parts) > 1:
            return {}
        listed.update(operands[0])
        return listed

    def _sets_defaults(self, word: str, attributes: Attributes) -> bool:
        """Whether `word [attributes]` is a setting, and not a node that has that name."""
        if self.dot:
            return word in ("node", "edge", "graph")
        return word in ("node", "edge", "graph") and not any(
            value is FLAG or is_mark(key) or key in ("pos", "dir", *OBSERVED_KEYS)
            for key, value in attributes.items()
        )

    def _apply_node_attributes(self, node: str, attributes: Attributes) -> None:
        for key, value in attributes.items():
            if self.wrapped and not self.dot and is_mark(key) and truth_of(value) is False:
                raise GraphError(
                    f"{node} has {key}={value}, which dagitty takes for [{key}]: "
                    "write that, or delete the mark"
                )
            self.draft.mark(node, key, value)

    def _add_edges(
        self,
        firsts: Nodes,
        token: Token,
        seconds: Nodes,
        defaults: Attributes,
        attributes: Attributes,
    ) -> None:
        """Add an edge from each of `firsts` to each of `seconds`, with the arrow `token`.

        An edge that a later statement may change is held in `open_edges` until the end.
        """
        arrow = _ARROWS.get(token) or _LONG_SHAFT.sub("-", token)
        pairs = product(firsts, seconds)
        if self.strict or (self.dot and "key" in attributes):
            # A strict graph has one edge for each pair, and any graph has one for each key.
            key = None if self.strict else attributes["key"]
            for first, second in pairs:
                ends = frozenset((first, second)) if arrow == "--" else (first, second)
                new = _Edge(first, arrow, second, defaults | attributes, self.place)
                edge = self.open_edges.setdefault((ends, arrow, key), new)
                if "key" in attributes and attributes["key"] != edge.attributes.get("key"):
                    # Graphviz drops the second edge, unless it stands in another subgraph.
                    raise GraphError(
                        f"a strict graph has one edge {first} {arrow} {second}, but this key "
                        'names a second: delete one of them, or the word "strict"'
                    )
                edge.attributes.update(attributes)
            return
        if attributes or defaults:
            arrow = arrow_with(
                next(iter(firsts)), arrow, next(iter(seconds)), defaults | attributes
            )
        for first, second in pairs:
            self.draft.edge(first, arrow, second)

    def _read_operand(self, tree: Any, scope: _Subgraph) -> Nodes:
        """Read one end of an edge, which is a node or a part in braces, and return its nodes."""
        if tree.data == "group":
            inner = _Subgraph(scope, scope.depth + 1)
            if name := _SUBGRAPH_NAME.match(tree.children[0]):
                inner = scope.named.setdefault(name[1].strip('"'), inner)
            self._read_statements(tree.children[1], inner)
            return inner.nodes
        token, *port = tree.children
        if port and not self.dot:
            raise self._error_at_token(port[0], _stray_character_message(":"))
        known = len(self.draft.nodes)
        node = self.draft.node(self._unquoted(token))
        if len(self.draft.nodes) > known:
            self._apply_node_attributes(node, scope.defaults("node"))
        holder: _Subgraph | None = scope
        while holder is not None and node not in holder.nodes:
            holder.nodes[node] = None
            holder = holder.outer
        return {node: None}

    def _unquoted(self, token: Token) -> str:
        """Return a token's text, with quotes and escapes removed."""
        if token.type != "STRING":
            return str(token)
        if token[0] == "'":
            at = self.start + (token.start_pos or 0)
            if re.match(r"\w", self.text[at - 1 : at]):  # A prime, as in X' -> Y', opens no name.
                raise self._error_at_token(token, _stray_character_message("'"))
            return _ESCAPE.sub(r"\1", token[1:-1])
        joined = "".join(_STRING_PART.findall(token))  # "a" + "b" is "ab"
        return (
            _DOT_ESCAPE.sub(_unescape_backslashes, joined)
            if self.dot
            else _ESCAPE.sub(r"\1", joined)
        )


def _unescape_backslashes(escape: re.Match[str]) -> str:
    """Replace a matched run of backslashes by half as many, as DOT does before a quote.

    An odd backslash before a line end joins the two lines.
    """
    pairs, odd = divmod(len(escape[1]), 2)
    return "\\" * pairs + ("" if odd and escape[2] == "\n" else escape[2])


def _outer_token(part: Any, side: int) -> Token:
    """Return the first (`side` 0) or last (`side` -1) token of a parse tree."""
    while not isinstance(part, Token):
        part = part.children[side]
    return part


def _has_arrow(item: object) -> bool:
    return isinstance(item, Tree) and any(isinstance(part, Token) for part in item.children)


def _stray_character_message(character: str) -> str:
    """Return the error message for a character that the grammar does not allow."""
    if character in "\"'":
        return f'this {character} is never closed; a name such as "X\'" needs double quotes'
    if character in "“”‘’":
        return f'{character} is a curly quote; use " around a name'
    shown = character if character.isprintable() else repr(character)
    return (
        f"unexpected {shown}; arrows are ->, <- and <->, and a name that holds {shown} needs quotes"
    )
