"""A graph while it is being read: what attributes mean in every format, and the limits."""

import math
import re
from collections.abc import Mapping
from difflib import get_close_matches
from functools import lru_cache
from unicodedata import normalize

from causalsym.errors import GraphError, LimitError, suggestion
from causalsym.language.diagram import ROLES, Diagram, Edge

MAX_CHARACTERS = 100_000_000
MAX_NODES = 1_000_000
MAX_EDGES = 5_000_000
MAX_NESTING = 100

FLAG = object()
"""The value of an attribute that is written alone, as in `U [latent]`."""

WORD = r"[\w.\u0300-\u036f\u0900-\u0eff]+"
"""A name that needs no quotes. The ranges are accents, and vowel signs of Indic scripts."""

_MARKS = {role: role for role in ROLES} | {"unobserved": "latent", "hidden": "latent"}
_CAUSAL = (*_MARKS, "observed")
_DAGITTY_FLAGS = {
    "l": "latent",
    "u": "latent",
    "e": "exposure",
    "source": "exposure",
    "o": "outcome",
    "target": "outcome",
    "a": "adjusted",
    "s": "selected",
}
_TRUTH = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Draft:
    def __init__(self, *, y_upwards: bool = False) -> None:
        self.nodes: dict[str, str] = {}
        """Each name to itself, so that all mentions share one string."""
        self.directed: list[Edge] = []
        self.bidirected: list[Edge] = []
        self.roles: dict[str, dict[str, None]] = {role: {} for role in ROLES}
        self.positions: dict[str, tuple[float, float]] = {}
        self.y_upwards = y_upwards

    def node(self, name: str) -> str:
        if not name.isascii():
            name = normalize("NFC", name)
        return self.nodes.setdefault(name, name)

    def declared(self, name: str) -> str:
        """For formats that list their nodes before they use them."""
        node = self.nodes.get(normalize("NFC", name))
        if node is None:
            raise GraphError(
                f"{name} is not among the declared nodes{suggestion(name, self.nodes)}"
            )
        return node

    def edge(self, first: str, arrow: str, second: str) -> None:
        if arrow == "->":
            self.directed.append((first, second))
        elif arrow == "<-":
            self.directed.append((second, first))
        elif arrow == "<->":
            self.bidirected.append((first, second))
        else:
            raise GraphError(
                f"{first} {arrow} {second} has no definite direction: write -> or <- for a cause, "
                "or <-> for a hidden common cause"
            )

    def mark(self, node: str, key: str, value: object) -> None:
        """Apply one attribute of a node. A `key=value` that is not causal is left to pictures."""
        key = key.lower()
        role = _MARKS.get(key) or (_DAGITTY_FLAGS.get(key) if value is FLAG else None)
        if key == "pos":
            self.positions[node] = self._position(node, value)
        elif key == "observed":
            self._set("latent", node, not _truth(node, key, value))
        elif role:
            self._set(role, node, _truth(node, key, value))
        elif value is FLAG:
            hint = suggestion(key, ROLES) or f"; the marks are {', '.join(ROLES)}"
            raise GraphError(f"{node} has the unknown mark [{key}]{hint}")
        elif isinstance(value, str) and value.lower() in _TRUTH and (meant := _misspelt(key)):
            raise GraphError(f"{node} has the unknown mark [{key}]; did you mean {meant[0]}?")

    def _set(self, role: str, node: str, present: bool) -> None:
        if present:
            self.roles[role][node] = None
        else:
            self.roles[role].pop(node, None)

    def _position(self, node: str, value: object) -> tuple[float, float]:
        try:
            x, y, *_ = map(float, value.strip('"!').split(",") if isinstance(value, str) else value)  # type: ignore[call-overload]
        except (TypeError, ValueError):
            x = y = math.nan
        if not math.isfinite(x + y):
            raise GraphError(f'the position of {node} must be two numbers, as in pos="1.5,-2"')
        return x, (0.0 - y if self.y_upwards else y)

    def check_size(self, more_edges: int = 0) -> None:
        if len(self.nodes) > MAX_NODES:
            raise LimitError(f"the graph has more than {MAX_NODES:,} nodes")
        if len(self.directed) + len(self.bidirected) + more_edges > MAX_EDGES:
            raise LimitError(f"the graph has more than {MAX_EDGES:,} edges")

    def finish(self) -> Diagram:
        self.check_size()
        if "" in self.nodes:
            raise GraphError("a node has an empty name")
        if _UNPRINTABLE.search("".join(self.nodes)):
            name = next(filter(_UNPRINTABLE.search, self.nodes))
            raise GraphError(
                f"the name {name[:60]!r} holds a line break or a control character; "
                "is a closing quote missing?"
            )
        return Diagram(self.nodes, self.directed, self.bidirected, self.roles, self.positions)


@lru_cache
def _misspelt(key: str) -> list[str]:
    return get_close_matches(key, _CAUSAL, n=1, cutoff=0.8)


def _truth(node: str, key: str, value: object) -> bool:
    truth = True if value is FLAG else _TRUTH.get(str(value).strip('"').lower())
    if truth is None:
        raise GraphError(f"{node} has {key}={value}, where yes or no is expected")
    return truth


def drawn_arrow(first: str, arrow: str, second: str, attributes: Mapping[str, object]) -> str:
    """The edge that Graphviz would draw for `arrow` with these attributes."""
    edge = f"{first} {arrow} {second}"
    settings = {key.lower(): str(value).strip('"').lower() for key, value in attributes.items()}
    for key, value in attributes.items():
        if value is FLAG or key.lower() in _CAUSAL:
            raise GraphError(
                f"[{key}] follows the edge {edge}, but marks belong to nodes: "
                f"give the node a statement of its own"
            )
    meant = {settings.get(key) for key in ("type", "edge_type", "kind")}
    says_bidirected = _TRUTH.get(settings.get("bidirected", "")) or meant & {"bidirected", "<->"}
    if says_bidirected and arrow != "<->" and settings.get("dir") != "both":
        raise GraphError(f'{edge} is called bidirected: to make it so, give it dir="both"')
    if "invis" in settings.get("style", ""):
        raise GraphError(f"{edge} is invisible: delete it, or its style if it is a cause")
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
