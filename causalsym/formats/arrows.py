"""Reading an edge's direction from its attributes, in DOT, GML and networkx graphs."""

from collections.abc import Mapping

from causalsym.errors import GraphError
from causalsym.formats.draft import CAUSAL_KEYS, FLAG, truth_of


def arrow_with(first: str, arrow: str, second: str, attributes: Mapping[str, object]) -> str:
    """Return the arrow that the edge `first arrow second` has once its attributes are applied.

    For example, "->" with `dir=both` gives "<->". "--" and "o-o" mean no definite direction.
    """
    edge = f"{first} {arrow} {second}"
    for key, value in attributes.items():
        if value is FLAG or key.lower() in CAUSAL_KEYS:
            raise GraphError(
                f"[{key}] follows the edge {edge}, but marks belong to nodes: "
                f"give the node a statement of its own"
            )
    # To Graphviz, an empty value means the default.
    settings = {
        key.lower(): text
        for key, value in attributes.items()
        if (text := str(value).strip('"').lower())
    }
    if "invis" in settings.get("style", ""):
        raise GraphError(f"{edge} is invisible: delete it, or its style if it is a cause")
    kinds = {settings.get(key) for key in ("type", "edge_type", "edgetype", "kind")}
    if "undirected" in kinds:
        return "--"
    # pgmpy's ADMG has type=bidirected, and the R package causaleffect has description=U.
    if (
        kinds & {"bidirected", "<->"}
        or truth_of(settings.get("bidirected"))
        or settings.get("description") == "u"
    ):
        if settings.get("dir", "both") != "both":
            raise GraphError(f'{edge} is called bidirected: to make it so, give it dir="both"')
        return "<->"
    return _arrow_as_drawn(edge, arrow, settings)


def _arrow_as_drawn(edge: str, arrow: str, settings: Mapping[str, str]) -> str:
    """Return the arrow that Graphviz draws for `dir`, `arrowhead` and `arrowtail` in `settings`."""
    direction = settings.get("dir", {"->": "forward", "--": "none"}.get(arrow))
    if direction is None:
        return arrow
    if direction not in ("forward", "back", "both", "none") or arrow not in ("->", "--"):
        raise GraphError(f"{edge} cannot have dir={direction}")
    head = settings.get("arrowhead") if direction in ("forward", "both") else "none"
    tail = settings.get("arrowtail") if direction in ("back", "both") else "none"
    if "odot" in (head, tail):
        return "o-o"
    if tail == "none":
        return "--" if head == "none" else "->"
    return "<-" if head == "none" else "<->"
