"""Any node as plain data, and back.

The data is a flat list, so that shared subterms are written once and depth costs no recursion:
`{"nodes": [{"type": "Symbol", "variable": "X", "name": "x"}, ...]}`. A node refers to another by
its place in the list, which is always earlier, and the last node is the whole.
"""

import math
import re
from fractions import Fraction
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from causalsym.errors import ParseError
from causalsym.language import expressions, premises, statements, terms
from causalsym.language.effects import KINDS
from causalsym.language.node import Node, postorder

_TYPES = {
    name: kind
    for module in (terms, expressions, statements, premises)
    for name, kind in vars(module).items()
    if isinstance(kind, type) and issubclass(kind, Node) and vars(kind).get("__match_args__")
}
_FRACTION = re.compile(r"[0-9]{1,900}(?:/[1-9][0-9]{0,900})?")


def to_tree(node: Node) -> dict[str, Any]:
    """Return a node as data for JSON: a flat list of its distinct parts, the whole last."""
    places: dict[Node, int] = {}

    def plain(field: Any) -> Any:
        if isinstance(field, tuple):
            return [plain(item) for item in field]
        if isinstance(field, Node):
            return places[field]
        return str(field) if isinstance(field, Fraction) else field

    nodes: list[dict[str, Any]] = []
    for part in postorder(node):
        places[part] = len(nodes)
        named = zip(_field_types(type(part)), map(plain, part.fields), strict=True)
        nodes.append({"type": type(part).__name__, **dict(named)})
    return {"nodes": nodes}


def from_tree(data: Any) -> Node:
    """Return the node that `to_tree` wrote as `data`.

    Every field is checked, since the data may have been edited.
    """
    written = data.get("nodes") if isinstance(data, dict) else None
    if not isinstance(written, list) or not written:
        raise ParseError('a saved formula is an object with a list of "nodes"')
    nodes: list[Node] = []
    for place, entry in enumerate(written):
        kind = _TYPES.get(str(entry.get("type"))) if isinstance(entry, dict) else None
        if kind is None:
            raise ParseError(f"node {place} of the saved formula has no known type")
        where = f"node {place} of the saved formula ({kind.__name__})"
        if entry.keys() != {"type", *_field_types(kind)}:
            raise ParseError(f"{where} needs exactly the fields {', '.join(_field_types(kind))}")
        try:
            node = kind(
                *[
                    _read_field(entry[name], hint, nodes)
                    for name, hint in _field_types(kind).items()
                ]
            )
        except ValueError as error:
            raise ParseError(f"{where} has {error}") from None
        if not _is_well_formed(node):
            raise ParseError(f"{where} is malformed")
        nodes.append(node)
    return nodes[-1]


@cache
def _field_types(kind: type[Node]) -> dict[str, Any]:
    """Return the type hint of each field of a node class, in the constructor's order."""
    hints = get_type_hints(kind)
    return {name: hints[name] for name in vars(kind)["__match_args__"]}


def _read_field(value: Any, hint: Any, nodes: list[Node]) -> Any:
    """Convert a JSON value to a field of the type `hint`, or raise `ValueError`.

    Where a node is expected, an integer is an index into `nodes`, those read so far.
    """
    if get_origin(hint) is tuple and isinstance(value, list):
        return tuple([_read_field(item, get_args(hint)[0], nodes) for item in value])
    for kind in get_args(hint) if get_origin(hint) in (UnionType, Union) else [hint]:
        if kind in (str, int, NoneType) and type(value) is kind:
            return value
        if kind is float and type(value) is float and math.isfinite(value):
            return terms.as_level(value)
        if kind is Fraction and isinstance(value, str) and _FRACTION.fullmatch(value):
            return Fraction(value)
        refers = type(value) is int and 0 <= value < len(nodes) and get_origin(kind) is None
        if refers and isinstance(nodes[value], kind):
            return nodes[value]
    raise ValueError(f"a field of the wrong kind: {str(value)[:40]}")


def _is_well_formed(node: Node) -> bool:
    """Whether a node meets the rules beyond field types, such as two factors in a product."""
    match node:
        case terms.World(settings):
            return len(node.values) == len(settings)
        case expressions.Number(value):
            return pow(10, value.denominator.bit_length(), value.denominator) == 0
        case expressions.Product(parts) | expressions.Add(parts):
            return len(parts) > 1
        case expressions.Operation():
            return node.is_well_formed
        case expressions.Sum(bound):
            return len(set(bound)) == len(bound) > 0
        case expressions.Probability(events):
            return bool(events)
        case expressions.Effect(kind, outcome=outcome, paths=paths):
            variable = outcome.variable if isinstance(outcome, terms.Event) else outcome
            factual = variable.world is terms.FACTUAL
            return kind in KINDS and factual and all(len(path) > 1 for path in paths)
        case statements.Comparison(_, relation):
            return relation in ("!=", ">")
        case statements.Independence(left, right):
            return bool(left and right)
    return True
