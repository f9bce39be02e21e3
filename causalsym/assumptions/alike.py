"""Variables that always occur together, as a list of covariates does, and so act as one."""

from collections.abc import Iterable

from causalsym.kernel.shapes import head
from causalsym.language.effects import expand
from causalsym.language.expressions import Term
from causalsym.language.node import Node, postorder
from causalsym.language.premises import Question
from causalsym.language.statements import Independence
from causalsym.language.terms import Variable

FEW_ALIKE = 3
"""Up to this many variables are still taken one at a time."""


def leaders(question: Question) -> dict[str, str]:
    """Map each variable in a group of more than `FEW_ALIKE` to the group's first.

    The members of a group are in the same lists of the query, the assumptions and the tables, and
    some assumption names them. This only guides the searches, so no verdict rests on it.
    """
    stated = [names for node in question.assumptions for names in _lists_in(node)]
    others = _lists_in(expand(question.query, question.graph))
    others += [x for t in question.available or () for x in (t.variables, t.do, t.given)]
    places: dict[str, list[int]] = {name: [] for names in stated for name in names}
    for number, names in enumerate(stated + others):
        for name in filter(places.__contains__, names):
            places[name].append(number)
    groups: dict[tuple[int, ...], list[str]] = {}
    for name, own in places.items():
        groups.setdefault(tuple(own), []).append(name)
    return {name: group[0] for group in groups.values() if group[FEW_ALIKE:] for name in group}


def _lists_in(root: Node) -> list[Iterable[str]]:
    """Return the names in each list of outcomes, conditions or settings in `root`."""
    lists: list[Iterable[str]] = []
    for node in postorder(root):
        if isinstance(node, Independence):
            groups = node.left, node.right, node.given, [event.variable for event in node.at]
            lists += [[variable.name for variable in group] for group in groups]
        elif isinstance(node, Term):
            lists += [[x.variable.name for x in group] for group in (head(node), node.given)]
        elif isinstance(node, Variable) and node.world.settings:
            lists.append(node.world.values)
    return lists
