"""What the kernel's rules share: their result type, and comparing terms regardless of order."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple, TypeVar, cast

from causalsym.errors import ProofError
from causalsym.language.expressions import Probability, Term
from causalsym.language.node import N, Node, postorder
from causalsym.language.terms import Event, Symbol, World

H = TypeVar("H", bound=Hashable)


class Mismatch(ProofError):
    """The two sides are not an instance of the rule."""


class Local(Symbol, operands=()):
    """A symbol that the kernel makes up. Its class keeps it distinct from any symbol in a proof."""

    variable: str
    name: str


class Use(NamedTuple):
    """The result of checking one step: what the step rests on, and where its sides are defined."""

    licence: Node | None = None
    """The independence or the assumption that the step rests on, if any."""
    forward: bool = False
    """Whether the right side has a value wherever the left has."""
    backward: bool = False
    """Whether the left side has a value wherever the right has."""


def sort_settings(root: N) -> N:
    """Return `root` with the settings in every subscript sorted by variable name."""
    if "_sorted" not in root.__dict__:
        for node in postorder(root, lambda n: "_sorted" in n.__dict__ or isinstance(n, Term)):
            if "_sorted" not in node.__dict__:
                tidy = node
                if isinstance(node, Term):
                    tidy = _with_sorted_worlds(node)
                elif any(child.__dict__["_sorted"] for child in node.children()):
                    tidy = node.map(lambda child: child.__dict__["_sorted"] or child)
                if isinstance(tidy, World) and len(tidy.settings) > 1:
                    tidy = World(tuple(sorted(tidy.settings, key=lambda held: held.variable)))
                node.__dict__["_sorted"] = None if tidy is node else tidy
    return cast(N, root.__dict__["_sorted"] or root)


def _with_sorted_worlds(term: Term) -> Term:
    """Sort the settings of a term. Its events are many and its worlds few, so it looks at those."""
    unsorted = {world for world in term.worlds if sort_settings(world) is not world}
    if not unsorted:
        return term
    return term.map(
        lambda x: sort_settings(x) if getattr(x, "variable", x).world in unsorted else x
    )


def head(term: Term) -> tuple[Event, ...]:
    """Return a term's events left of the bar. For E[Y | b], that is Y at a placeholder symbol."""
    if isinstance(term, Probability):
        return term.events
    return (Event(term.of, Local(term.of.name, "mean")),)


def same_set(left: Iterable[Node], right: Iterable[Node]) -> bool:
    return set(left) == set(right)


def extra_events(events: Iterable[Event], known: Iterable[Event]) -> tuple[Event, ...]:
    """Return `events` without `known`. Raise `Mismatch` unless `known` is a subset of them."""
    listed, skipped = dict.fromkeys(events), set(known)
    if not skipped.issubset(listed):
        raise Mismatch("one side has an event that the other lacks")
    return tuple(event for event in listed if event not in skipped)


def are_disconnected(links: Iterable[tuple[H, H]], groups: Iterable[Iterable[H]]) -> bool:
    """Whether no two of `groups` are connected in the undirected graph whose edges are `links`."""
    neighbours: dict[H, list[H]] = {}
    for a, b in links:
        neighbours.setdefault(a, []).append(b)
        neighbours.setdefault(b, []).append(a)
    owner: dict[H, int] = {}
    for number, group in enumerate(groups):
        queue = list(group)
        for item in queue:
            if item not in owner:
                owner[item] = number
                queue.extend(neighbours.get(item, ()))
            elif owner[item] != number:
                return False
    return True
