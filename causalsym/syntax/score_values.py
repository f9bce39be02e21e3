"""Giving a meaning to a letter that stands for the value of a score: the p of `e(X) = p`.

Such a letter belongs to no variable. It ranges over the values that the score takes, so it is
written as the score itself at new symbols, which is how `E[Y | e(X)]` is read too.
"""

from collections.abc import Iterable, Iterator, Sequence

from causalsym.language import expressions as e
from causalsym.language.node import N, Node, postorder, replace
from causalsym.language.statements import Comparison
from causalsym.language.terms import Expr, Symbol, Variable
from causalsym.syntax.names import Names
from causalsym.syntax.source import ParseFault

_NO_RANGE = (
    "{} stands for a function's value, which no sum, side condition or variables: line can range "
    "over; name each value, as in  S=1,  or condition on the function, as in  E[E[Y | e(X)]]"
)


def at_every_score(roots: Sequence[N], names: Names, stated: Iterable[Node] = ()) -> list[N]:
    """Return `roots` with each letter for a score's value replaced, in the same way in all.

    A letter that a sum binds, or that a side condition in `stated` restricts, is refused.
    """
    nodes = [node for root in roots for node in postorder(root, lambda n: isinstance(n, e.Term))]
    if names.graph is not None or not (compared := [*_compared_with_scores(nodes)]):
        return list(roots)
    inner = [node for root in roots for node in postorder(root)]
    taken = {node for node in inner if isinstance(node, Symbol)}
    random = {node.name for node in inner if isinstance(node, Variable)}
    held = {symbol for node in nodes if isinstance(node, e.Sum) for symbol in node.bound}
    held.update(s for node in stated if isinstance(node, Comparison) for s in e.free_symbols(node))
    values: dict[Node, Node] = {}
    for letter, sign, score, bound in compared:
        if not isinstance(letter, Symbol) or letter in values:
            continue
        if letter.variable in random or letter.variable in names.levels:
            continue
        if letter in held or names.has(letter.variable):
            if sign == "=" and (e.terms_in(score) or isinstance(score, e.Relation)):
                raise ParseFault(0, _NO_RANGE.format(letter.name))
            continue
        if sign != "=":
            raise ParseFault(0, f"{letter.name} is no number; add  parameters: {letter.name}")
        new: dict[Symbol, Symbol] = {}
        for symbol in bound:
            taken.add(new.setdefault(symbol, e.fresh(symbol, taken)))
        values[letter] = e.substitute(score, new)
    return [replace(root, values) for root in roots]


def strata_named_by(root: Node) -> list[e.Parameter]:
    """Return the parameters that `root` equates with a score."""
    compared = _compared_with_scores([*postorder(root)])
    return [x for x, sign, *_ in compared if sign == "=" and isinstance(x, e.Parameter)]


def _compared_with_scores(nodes: Sequence[Node]) -> Iterator[tuple[Expr, str, Expr, list[Symbol]]]:
    """Yield (side, sign, score, the score's summed symbols) for each comparison with a score."""
    summed = {symbol for node in nodes if isinstance(node, e.Sum) for symbol in node.bound}
    for node in nodes:
        if isinstance(node, e.Relation):
            for score, side in (node.operands, node.operands[::-1]):
                bound = [symbol for symbol in e.free_symbols(score) if symbol in summed]
                if bound and not isinstance(score, Symbol):
                    yield side, node.sign, score, bound
