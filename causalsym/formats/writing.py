"""Write a graph as text that reads back to the same graph."""

import re
from decimal import Decimal
from itertools import pairwise

from causalsym.formats.draft import is_dowhy_latent
from causalsym.language.diagram import Diagram

_DAGITTY_WORD = re.compile(r"[A-Za-z0-9_.]+")
_INLINE_WORD = re.compile(r"[\w.]+")
_KEYWORDS = {"dag", "digraph", "graph", "pdag", "mag", "pag", "strict", "subgraph", "node", "edge"}


def to_inline(graph: Diagram) -> str:
    """Write the graph on one line, with only the marks that change answers: latent and selected."""
    names = {node: _quote_if_needed(node, _INLINE_WORD) for node in graph.nodes}
    chains: list[list[str]] = []
    for arrow, edges in ("->", graph.directed), ("<->", graph.bidirected):
        last = None
        for first, second in edges:
            if first != last:
                chains.append([names[first]])
            chains[-1] += arrow, names[last := second]
    marks = [f"{names[v]} [{role}]" for role in ("latent", "selected") for v in graph.roles[role]]
    shown = set().union(*graph.directed, *graph.bidirected, graph.latent, graph.roles["selected"])
    lone = [_lone_name(v) for v in graph.nodes if v not in shown]
    return "; ".join([*map(" ".join, chains), *marks, *lone]) or "dag {}"


def to_inline_in_order(graph: Diagram) -> str:
    """Write the graph on one line that reads back with the same topological order.

    If the edges alone would give another order, the line starts with as few nodes as restore it.
    """
    edges = (*graph.directed, *graph.bidirected, graph.latent, graph.roles["selected"])
    mentioned = dict.fromkeys(name for names in (*edges, graph.nodes) for name in names)
    place = {name: at for at, name in enumerate(mentioned)}
    falls = [at for at, (a, b) in enumerate(pairwise(graph.nodes), 1) if place[a] > place[b]]
    if not falls or Diagram(mentioned, graph.directed).rank == graph.rank:
        return to_inline(graph)
    return "; ".join([*map(_lone_name, graph.nodes[: falls[-1]]), to_inline(graph)])


def _lone_name(node: str) -> str:
    """Return a name that stands alone. One with a dot is quoted, or it could be a file's."""
    return _quoted(node) if "." in node else _quote_if_needed(node, _INLINE_WORD)


def to_dagitty(graph: Diagram) -> str:
    """Write the graph in dagitty's syntax, with its roles and positions."""
    names = {node: _quote_if_needed(node, _DAGITTY_WORD) for node in graph.nodes}
    attributes: dict[str, list[str]] = {node: [] for node in graph.nodes}
    for role, nodes in graph.roles.items():
        for node in nodes:
            attributes[node].append(role)
    for node, (x, y) in graph.positions.items():
        attributes[node].append(_position_attribute(x, y))
    lines = [names[node] + _attribute_list(attributes[node], ",") for node in graph.nodes]
    lines += [f"{names[a]} -> {names[b]}" for a, b in graph.directed]
    lines += [f"{names[a]} <-> {names[b]}" for a, b in graph.bidirected]
    return "\n".join(["dag {", *lines, "}\n"])


def to_dot(graph: Diagram) -> str:
    """Write the graph in DOT. A latent node has `observed="no"`; a bidirected edge, `dir=both`."""
    names = {node: _dot_name(node) for node in graph.nodes}
    attributes: dict[str, list[str]] = {node: [] for node in graph.nodes}
    for node in filter(is_dowhy_latent, graph.observed):
        attributes[node].append('observed="yes"')
    for role, nodes in graph.roles.items():
        for node in nodes:
            attributes[node].append('observed="no"' if role == "latent" else f"{role}=true")
    for node, (x, y) in graph.positions.items():
        attributes[node].append(_position_attribute(x, 0.0 - y))
    confounding = " [dir=both, style=dashed, constraint=false]"
    lines = [names[node] + _attribute_list(attributes[node], ", ") for node in graph.nodes]
    lines += [f"{names[a]} -> {names[b]}" for a, b in graph.directed]
    lines += [f"{names[a]} -> {names[b]}{confounding}" for a, b in graph.bidirected]
    return "".join(["digraph {\n", *[f"  {line};\n" for line in lines], "}\n"])


def _quote_if_needed(node: str, word: re.Pattern[str]) -> str:
    """Return a node's name, quoted if it is a keyword or does not match the pattern `word`."""
    return node if word.fullmatch(node) and node.lower() not in _KEYWORDS else _quoted(node)


def _quoted(name: str) -> str:
    """Quote a name for dagitty, doubling a backslash only where it would escape something."""
    return '"' + re.sub(r"""\\(?=["'\\]|\Z)|\"""", r"\\\g<0>", name) + '"'


def _dot_name(name: str) -> str:
    """Quote a name for DOT, where only the backslashes before a quote need doubling."""
    return '"' + re.sub(r'(?<!\\)\\++(?="|\Z)', r"\g<0>\g<0>", name).replace('"', '\\"') + '"'


def _position_attribute(x: float, y: float) -> str:
    """Return a `pos` attribute in plain decimals, since dagitty reads 1e-17 as -17."""
    return f'pos="{Decimal(str(x)):f},{Decimal(str(y)):f}"'


def _attribute_list(attributes: list[str], separator: str) -> str:
    """Return attributes as ` [a,b]`, or "" if there are none."""
    return f" [{separator.join(attributes)}]" if attributes else ""
