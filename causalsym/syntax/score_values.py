"""Giving a meaning to a letter that stands for the value of a score: the p of `e(X) = p`.

Such a letter belongs to no variable. It ranges over the values that the score takes, so it is
written as the score itself at new symbols, which is how `E[Y | e(X)]` is read too.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

from causalsym.language import expressions as e
from causalsym.language.node import N, Node, postorder, replace
from causalsym.language.statements import Comparison
from causalsym.language.terms import Event, Expr, Setting, Symbol, Variable
from causalsym.syntax.names import Names
from causalsym.syntax.source import ParseFault

_NO_RANGE = (
    "{0} stands for a function's value, and nothing says which values {0} takes; declare them, as "
    "in  levels: {1} = 0, 1, 2,  or condition on the function, as in  E[E[Y | e(X)]]"
)


def at_every_score(
    roots: Sequence[N], names: Names, stated: Iterable[Node] = (), *, is_assumed: bool = False
) -> list[N]:
    """Return `roots` with each letter for a score's value replaced, in the same way in all.

    A letter that a sum binds, or that a side condition in `stated` restricts, is refused. So is
    one that `is_assumed` of and may mean one value alone, as the c of `e(X) = c` may.
    """
    nodes = [node for root in roots for node in postorder(root, lambda n: isinstance(n, e.Term))]
    if not (compared := [*_compared_with_scores(nodes)]):
        return list(roots)
    inner = [node for root in roots for node in postorder(root)]
    taken = {node for node in inner if isinstance(node, Symbol)}
    random = {node.name for node in inner if isinstance(node, Variable)}
    sums = [node for node in nodes if isinstance(node, e.Sum)]
    summed = {symbol for total in sums for symbol in total.bound}
    held = {s for node in stated if isinstance(node, Comparison) for s in e.free_symbols(node)}
    values: dict[Node, Node] = {}
    for letter, sign, score, bound in compared:
        if not isinstance(letter, Symbol) or letter in values:
            continue
        is_random = letter.variable in random or names.graph is not None
        if letter.variable in names.levels or (is_random and sign != "="):
            continue
        is_loose = any(letter in x.bound and not _is_a_level_in(x, letter) for x in sums)
        if not is_loose and (is_random or letter in summed):
            continue
        if is_loose or (sign == "=" and (letter in held or names.has(letter.variable))):
            raise ParseFault(0, _NO_RANGE.format(letter.name, letter.variable))
        if is_assumed and not (sign == "=" and _is_usual_letter(letter, score, names)):
            one = f"parameters: {letter.name} (one number)"
            every = "the function alone as a condition, as in  | e(X)  (every value)"
            raise ParseFault(0, f"{letter.name} has two readings; write  {one}  or {every}")
        if sign != "=":
            continue  # A step such as P(e(X) > c) = ... is about any number.
        new: dict[Symbol, Symbol] = {}
        for symbol in bound:
            taken.add(new.setdefault(symbol, e.fresh(symbol, taken)))
        values[letter] = e.substitute(score, new)
    return [replace(root, values) for root in roots]


def _is_a_level_in(total: e.Sum, letter: Symbol) -> bool:
    """Whether a variable is observed or set at `letter` in the sum, which then has a range."""
    return any(isinstance(x, (Event, Setting)) and x.value is letter for x in postorder(total))


def _is_usual_letter(letter: Symbol, score: Expr, names: Names) -> bool:
    """Whether `letter` is the s of a score called S, or the p of a probability."""
    is_own = letter.variable in names.definitions and letter.name == letter.variable.lower()
    return is_own or (letter.name == "p" and isinstance(score, e.Probability))


def single_strata(stated: Node, steps: Collection[Expr]) -> Iterator[ParseFault]:
    """Yield a fault for each `e(X) = p` in an assumption, if no step is about the parameter p.

    Only a plain letter counts, since a name such as p0 says that one value is meant.
    """
    for number, sign, *_ in _compared_with_scores([*postorder(stated)]):
        if (
            sign == "="
            and isinstance(number, e.Parameter)
            and len(number.name) == 1
            and not any(number in postorder(line) for line in steps)
        ):
            fault = f"this holds at the one value {number.name}, which no step uses"
            advice = "for every value, condition on the function alone, as in  | e(X)"
            yield ParseFault(0, f"{fault}; {advice}")


def _compared_with_scores(nodes: Sequence[Node]) -> Iterator[tuple[Expr, str, Expr, list[Symbol]]]:
    """Yield (side, sign, score, the score's summed symbols) for each comparison with a score."""
    summed = {symbol for node in nodes if isinstance(node, e.Sum) for symbol in node.bound}
    for node in nodes:
        if isinstance(node, e.Relation):
            for score, side in (node.operands, node.operands[::-1]):
                bound = [symbol for symbol in e.free_symbols(score) if symbol in summed]
                if bound and not isinstance(score, Symbol):
                    yield side, node.sign, score, bound
