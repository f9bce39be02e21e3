"""Converting graphs to and from networkx, and reading GML through networkx.

networkx has no bidirected edges, so each is written as what it stands for: a latent parent of its
two ends. That node is marked `bidirected`, by which it is read back as an edge.
"""

from collections.abc import Mapping
from math import isnan
from typing import Any

import networkx as nx

from causalsym.errors import GraphError, LimitError, ParseError
from causalsym.formats.arrows import arrow_with
from causalsym.formats.draft import Draft, is_dowhy_latent
from causalsym.language.diagram import Diagram


def to_networkx(graph: Diagram) -> Any:
    """Return the graph as a `networkx.DiGraph`, with roles and positions as node attributes."""
    result = nx.DiGraph()
    result.add_nodes_from(graph.nodes)
    result.add_edges_from(graph.directed)
    for node in filter(is_dowhy_latent, graph.nodes):
        result.nodes[node]["observed"] = "yes"
    for role, nodes in graph.roles.items():
        for node in nodes:
            result.nodes[node].update({"observed": "no"} if role == "latent" else {role: True})
    for node, (x, y) in graph.positions.items():
        result.nodes[node]["pos"] = (x, 0.0 - y)
    for first, second in graph.bidirected:
        cause = f"U_{first}_{second}"
        while cause in result:
            cause += "_"
        result.add_node(cause, observed="no", bidirected=True)
        result.add_edges_from([(cause, first), (cause, second)])
    return result


def read_networkx(source: Any, names: Mapping[Any, object] | None = None) -> Draft:
    """Read a networkx graph. `names` maps each node's key to its name; by default, its text."""
    _refuse_defaults(source)
    draft = Draft(dagitty=False)
    nodes: dict[Any, str] = {}
    confounders = []
    for key, attributes in source.nodes(data=True):
        if str(attributes.get("bidirected")) in ("True", "1") and _only_confounds(source, key):
            confounders.append(key)
            continue
        name = str(key if names is None else names[key])
        if draft.has(name):
            raise GraphError(f"two nodes are both called {name}")
        nodes[key] = node = draft.node(name)
        _apply_node_attributes(draft, node, attributes)
    for key in getattr(source, "latents", ()):  # pgmpy before it had roles
        if key in nodes:
            draft.mark(nodes[key], "latent", True)
    for tail, head, attributes in source.edges(data=True):
        if tail in nodes:
            first, arrow, second = nodes[tail], "->" if source.is_directed() else "--", nodes[head]
            if attributes:
                arrow = arrow_with(first, arrow, second, _edge_settings(attributes))
            draft.edge(first, arrow, second)
    for key in confounders:
        first, second = source.successors(key)
        draft.edge(nodes[first], "<->", nodes[second])
    return draft


def _refuse_defaults(source: Any) -> None:
    """Refuse a default, such as DOT's `edge [dir=both]`, that would change a node or an edge.

    networkx keeps one beside the graph, and does not record which nodes or edges came after it.
    """

    def role(attributes: Mapping[Any, Any]) -> object:
        draft = Draft(dagitty=False)
        _apply_node_attributes(draft, "a node", attributes)
        return [any(said.values()) for said in draft.roles.values()]

    def arrow(attributes: Mapping[Any, Any]) -> object:
        return arrow_with("its tail", "->", "its head", _edge_settings(attributes))

    for kind, meaning, items in ("node", role, source.nodes), ("edge", arrow, source.edges):
        defaults = source.graph.get(kind) or source.graph.get(f"{kind}_default")
        if isinstance(defaults, Mapping) and defaults:
            for *ends, own in items(data=True):
                if meaning({**defaults, **own}) != meaning(own):
                    raise GraphError(
                        f"the graph has the {kind} default {dict(defaults)!r:.80}, and networkx "
                        f"does not record whether it holds for {' -> '.join(map(str, ends))}: "
                        f"read the DOT file with Graph.read, or give each {kind} its own attributes"
                    )


def _apply_node_attributes(draft: Draft, node: str, attributes: Mapping[Any, Any]) -> None:
    """Apply a node's attributes to the draft, skipping those that are None or NaN."""
    for attribute, value in attributes.items():
        # igraph fills in the attributes that only other nodes were given.
        if value is not None and not (isinstance(value, float) and isnan(value)):
            draft.mark(node, str(attribute), value)


def _edge_settings(attributes: Mapping[Any, Any]) -> dict[str, object]:
    """Return an edge's attributes, with the arrowheads of yEd's GML given as Graphviz's `dir`."""
    settings = {str(key): value for key, value in attributes.items() if value is not None}
    drawn = settings.get("graphics")
    if isinstance(drawn, Mapping) and drawn.get("sourceArrow", "none") != "none":
        settings["dir"] = "back" if drawn.get("targetArrow", "none") == "none" else "both"
    return settings


def _only_confounds(source: Any, key: object) -> bool:
    """Whether the node has no parent and exactly two children."""
    return bool(source.is_directed() and not source.pred[key] and len(source.succ[key]) == 2)


def read_gml(text: str, start: int) -> Draft:
    """Read the GML graph that begins at position `start` of `text`."""
    # networkx refuses two edges between one pair unless told, and other programs do not tell it.
    graph = text[start:].replace("[", "[ multigraph 1 ", 1)
    try:
        source = nx.parse_gml("\n" * text.count("\n", 0, start) + graph, label=None)
    except RecursionError:
        raise LimitError("the GML nests too deeply") from None
    except nx.NetworkXError as error:
        raise ParseError(f"cannot read the GML: {str(error)[:200].splitlines()[0]}") from None
    except (AttributeError, IndexError, TypeError, ValueError):
        # networkx takes for granted that every list and value has the expected shape.
        raise ParseError(
            'cannot read the GML: expected node [ id 1 label "X" ] and edge [ source 1 target 2 ]'
        ) from None
    if not source.is_directed() and source.edges:
        raise GraphError('the GML graph is undirected; add "directed 1" if its edges are causes')
    # igraph's label is a caption. Elsewhere the label is the name.
    first, second = ("name", "label") if "igraph" in text[:start] else ("label", "name")
    names = {key: node.get(first, node.get(second, key)) for key, node in source.nodes(data=True)}
    return read_networkx(source, names)
