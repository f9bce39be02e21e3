"""The nodes of parse trees, and helpers for the readers that inspect them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from causalsym.syntax.source import Token


@dataclass(slots=True, eq=False)
class Branch:
    """A node of the parse tree: the name of a rule of the grammar, and what it matched."""

    data: str
    children: list[Any]


class BranchFactory:
    """A lark transformer that builds a `Branch` for every rule.

    The rule's name is stored as a plain string, since lark's own names compare slowly.
    """

    def __getattr__(self, name: str) -> Callable[[list[Any]], Branch]:
        if not name.islower() or name == "__default__":  # A terminal stays a token.
            raise AttributeError(name)
        return partial(Branch, str(name))


def first_token(tree: Branch | Token) -> Token:
    """Return the leftmost token of `tree`, which is where a fault in the tree is shown."""
    while isinstance(tree, Branch):
        tree = tree.children[0] or next(filter(None, tree.children))
    return tree


def bare_word(tree: Branch) -> Token | None:
    """Return the only word of an event or variable that has no script or value; else None."""
    if tree.data == "event" and tree.children[1] is None:
        tree = tree.children[0]
    if tree.data == "variable" and tree.children[1] is None and tree.children[2] is None:
        return first_token(tree)
    return None


def as_value(tree: Branch) -> Branch | None:
    """Return one side of a relation as the tree of a value, or None if it is arithmetic."""
    if tree.data == "negation" and (word := bare_word(tree.children[0])) and word.form == "numeral":
        return Branch("negative", [word])
    return tree if tree.data in ("variable", "typed", "negative") else None


def bare_event(word: Token) -> Branch:
    """Return the tree of an event that is one word, such as `x`."""
    return Branch("event", [Branch("variable", [word, None, None]), None])


def tokens_in(trees: Sequence[Branch]) -> Iterator[Token]:
    """Yield every token of the trees, in no particular order."""
    waiting: list[object] = list(trees)
    while waiting:
        tree = waiting.pop()
        if isinstance(tree, Token):
            yield tree
        elif isinstance(tree, Branch):
            waiting += tree.children


def events_in(trees: Sequence[Branch], outside: Sequence[str] = ()) -> Iterator[Branch]:
    """Yield the events of the trees in written order, skipping subtrees of the rules `outside`."""
    waiting = list(reversed(trees))
    while waiting:
        tree = waiting.pop()
        if tree.data == "event":
            yield tree
        if tree.data not in outside:
            waiting += [child for child in reversed(tree.children) if isinstance(child, Branch)]
