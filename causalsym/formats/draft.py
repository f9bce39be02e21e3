"""The mutable graph that every reader fills in, the meaning of attributes, and size limits.

A *mark* is a node's attribute that gives it a role, such as `[latent]` or `[exposure]`.
"""

import math
import re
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

_LATENT = ("latent", "unobserved", "unmeasured", "hidden")
_MARKS = {role: role for role in ROLES} | dict.fromkeys(_LATENT, "latent")
OBSERVED_KEYS = ("observed", "measured", "observable")
CAUSAL_KEYS = (*_MARKS, *OBSERVED_KEYS)
_KIND_KEYS = ("type", "node_type", "nodetype", "kind", "status", "class", "group")
"""igraph's GML drops the underscores from an attribute's name."""
_IS = re.compile(rf"^is[_.]?(?=(?:{'|'.join(CAUSAL_KEYS)})$)")
_SHORT_MARKS = {
    "l": "latent",
    "u": "latent",
    "e": "exposure",
    "source": "exposure",
    "o": "outcome",
    "target": "outcome",
    "a": "adjusted",
    "s": "selected",
}
_PGMPY_ROLES = {
    "latents": "latent",
    "exposures": "exposure",
    "outcomes": "outcome",
    "adjustment": "adjusted",
} | _MARKS
_DOWHY_LATENT = re.compile(r"unobserved(?:[\s_]|\\n)*confounders?", re.IGNORECASE)
_TRUTH = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


class Draft:
    """The nodes, edges and marks read so far. `finish` checks them and makes the graph."""

    def __init__(self, *, dagitty: bool = True) -> None:
        """`dagitty` is false for DOT, GML and networkx, which follow Graphviz and DoWhy.

        There y grows upwards, and a node called "Unobserved Confounders" is latent.
        """
        self.dagitty = dagitty
        self.nodes: dict[str, str] = {}
        """Each name mapped to itself, so that all mentions of a node share one string."""
        self.directed: list[Edge] = []
        self.bidirected: list[Edge] = []
        self.roles: dict[str, dict[str, bool]] = {role: {} for role in ROLES}
        """For each role, the nodes that are said to have it (true) or to lack it (false)."""
        self.positions: dict[str, tuple[float, float]] = {}
        self.labels: dict[str, str] = {}
        """The nodes' `label` attributes."""
        self.names: dict[str, str] = {}
        """The nodes' `name` attributes."""
        self._shapes: dict[str, str] = {}
        self._captioned: set[str] = set()
        """The nodes that have an `xlabel`."""

    def node(self, name: str) -> str:
        """Add the node if it is new, and return its name in Unicode's normal form NFC."""
        if not name.isascii():
            name = normalize("NFC", name)
        return self.nodes.setdefault(name, name)

    def has(self, name: str) -> bool:
        """Whether a node called `name` has been added."""
        return normalize("NFC", name) in self.nodes

    def new_node(self, name: str) -> str:
        """Add a node and return its name. Raise a `GraphError` if it was declared before."""
        if self.has(name):
            raise GraphError(f"{name} is declared twice")
        return self.node(name)

    def declared(self, name: str) -> str:
        """Return the name of a node that was added before. Raise a `GraphError` if it was not."""
        node = self.nodes.get(normalize("NFC", name))
        if node is None:
            raise GraphError(
                f"{name} is not among the declared nodes{suggestion(name, self.nodes)}"
            )
        return node

    def edge(self, first: str, arrow: str, second: str) -> None:
        """Add an edge. Raise a `GraphError` unless `arrow` is "->", "<-" or "<->"."""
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
        """Apply one attribute of a node. A `key=value` that only styles a picture is skipped."""
        key = _IS.sub("", key.lower())
        role = _MARKS.get(key)
        # Elsewhere than in dagitty, `a=0.5` or `target="_blank"` is no mark.
        says_yes = value is FLAG or (isinstance(value, str) and truth_of(value))
        if key in _SHORT_MARKS and (self.dagitty or says_yes):
            role = _SHORT_MARKS[key]
        if isinstance(value, str) and not value and not self.dagitty:
            # Graphviz writes an empty value to take back a default.
            if role := "latent" if key in OBSERVED_KEYS else role:
                self.roles[role].pop(node, None)
        elif key == "pos":
            self.positions[node] = self._parse_position(node, value)
        elif key in OBSERVED_KEYS:
            self.roles["latent"][node] = not _required_truth(node, key, value)
        elif role:
            self.roles[role][node] = _required_truth(node, key, value)
        elif value is FLAG:
            hint = suggestion(key, ROLES) or f"; the marks are {', '.join(ROLES)}"
            raise GraphError(f"{node} has the unknown mark [{key}]{hint}")
        elif key in ("label", "name"):
            # pydot leaves the quotes on, and an HTML label has angle brackets.
            text = re.sub(r'^"(.*)"$|^<(.*)>$', r"\1\2", str(value))
            (self.labels if key == "label" else self.names)[node] = text
        elif key == "shape":
            self._shapes[node] = str(value).strip('"')
        elif key == "xlabel":
            self._captioned.add(node)
        elif key in _KIND_KEYS and str(value).strip('"').lower() in _LATENT:
            self.roles["latent"][node] = True
        elif key in ("roles", "role"):
            # pgmpy keeps a set, which DOT and GML hold as text: "{'latents', 'adjustment'}".
            for word in re.findall(r"\w+", str(value).lower()):
                if word in _PGMPY_ROLES:
                    self.roles[_PGMPY_ROLES[word]][node] = True
        elif (
            isinstance(value, str | bool)
            and truth_of(value) is not None
            and (meant := _similar_causal_keys(key))
        ):
            raise GraphError(f"{node} has the unknown mark [{key}]; did you mean {meant[0]}?")

    def _parse_position(self, node: str, value: object) -> tuple[float, float]:
        """Return a `pos` attribute as (x, y), with y growing downwards."""
        numbers = value.strip('"!()[]').split(",") if isinstance(value, str) else value
        try:
            x, y, *_ = map(float, numbers)  # type: ignore[call-overload]
        except (TypeError, ValueError):
            x = y = math.nan
        if not math.isfinite(x + y):
            raise GraphError(f'the position of {node} must be two numbers, as in pos="1.5,-2"')
        return x, (y if self.dagitty else 0.0 - y)

    def _mark_points(self) -> None:
        """Make latent each node that is drawn as a nameless point among others, as in pyAgrum."""
        points = [node for node, shape in self._shapes.items() if shape == "point"]
        for node in points if len(points) < len(self.nodes) else ():
            if node not in self._captioned:
                self.roles["latent"].setdefault(node, True)

    def _rename_numbered(self) -> None:
        """Call nodes by their `name` attribute where they are only numbered, as igraph's are."""
        if not all(node.isdigit() and node in self.names for node in self.nodes):
            return
        old, self.nodes = self.nodes, {}
        new = {node: self.new_node(self.names[node]) for node in old}
        self.directed = [(new[a], new[b]) for a, b in self.directed]
        self.bidirected = [(new[a], new[b]) for a, b in self.bidirected]
        self.roles = {r: {new[v]: said[v] for v in said} for r, said in self.roles.items()}
        self.positions = {new[node]: at for node, at in self.positions.items()}
        self.labels = {new[node]: label for node, label in self.labels.items()}

    def check_size(self, more_edges: int = 0) -> None:
        """Raise a `LimitError` if the graph, with `more_edges` added, would be too large."""
        if len(self.nodes) > MAX_NODES:
            raise LimitError(f"the graph has more than {MAX_NODES:,} nodes")
        if len(self.directed) + len(self.bidirected) + more_edges > MAX_EDGES:
            raise LimitError(f"the graph has more than {MAX_EDGES:,} edges")

    def finish(self) -> Diagram:
        """Check the graph's size and its names, and return it as an immutable `Diagram`."""
        self.check_size()
        if not self.dagitty:
            self._mark_points()
            self._rename_numbered()
        if "" in self.nodes:
            raise GraphError("a node has an empty name")
        if _UNPRINTABLE.search("".join(self.nodes)):
            name = next(filter(_UNPRINTABLE.search, self.nodes))
            raise GraphError(
                f"the name {name[:60]!r} holds a line break or a control character; "
                "is a closing quote missing?"
            )
        for name in self.nodes:
            # A sentence's full stop, or a space after a comma, would split a node in two.
            if (bare := name.strip().removesuffix(".")) != name and bare in self.nodes:
                raise GraphError(f'the graph has both "{bare}" and "{name}": spell it one way')
        if not self.dagitty:
            for node in self.nodes:
                if is_dowhy_latent(node) or is_dowhy_latent(self.labels.get(node, "")):
                    self.roles["latent"].setdefault(node, True)
        roles = {role: filter(said.get, said) for role, said in self.roles.items()}
        return Diagram(self.nodes, self.directed, self.bidirected, roles, self.positions)


def is_dowhy_latent(name: str) -> bool:
    """Whether `name` is DoWhy's name for a hidden common cause, "Unobserved Confounders"."""
    return _DOWHY_LATENT.fullmatch(name) is not None


def is_mark(key: str) -> bool:
    """Whether dagitty gives a node a role for this attribute, in its long or short form."""
    return key.lower() in _MARKS or key.lower() in _SHORT_MARKS


def truth_of(value: object) -> bool | None:
    """Return an attribute's value as True or False, or None if it says neither yes nor no."""
    return True if value is FLAG else _TRUTH.get(str(value).strip('"').lower().removesuffix(".0"))


def _required_truth(node: str, key: str, value: object) -> bool:
    """Return an attribute's value as True or False. Raise a `GraphError` if it is neither."""
    truth = truth_of(value)
    if truth is None:
        raise GraphError(f"{node} has {key}={value}, where yes or no is expected")
    return truth


@lru_cache
def _similar_causal_keys(key: str) -> list[str]:
    """Return the causal attribute, if any, that `key` seems to misspell, in a list."""
    return get_close_matches(key, CAUSAL_KEYS, n=1, cutoff=0.8)
