"""Finding the symbols of an assumption that its author may mean as fixed reference levels.

An assumption is read for every value of its symbols. But the a* of `Y(a*) ⫫ A` is as often one arm,
and the z and z' of `E[D | z] - E[D | z'] = π` are two given values. `verification.readings`
withholds a proof that fails under that reading. A marked symbol has a star, a prime or a number.
"""

import re
from collections.abc import Collection, Iterable
from itertools import combinations

from causalsym.language import expressions as e
from causalsym.language.node import Node, postorder
from causalsym.language.statements import Always, Comparison, Equality, Independence
from causalsym.language.terms import Expr, Symbol
from causalsym.syntax.parser import Levels
from causalsym.syntax.trees import Branch, tokens_in


def marked_words(trees: Iterable[Branch]) -> set[str]:
    """Return the words of the trees that have marks, such as `a*` and `Y_x'`, in lower case."""
    return {word.spelled.lower() for word in tokens_in([*trees]) if word.marks}


def is_as_printed(line: str, text: str) -> bool:
    """Whether the assumption `line` stands in the file `text` as causalsym prints one.

    A printed derivation cites the assumption in a reason, or has it in a comment of its LaTeX.
    """
    line, text = "".join(line.split()), "".join(text.split())
    is_cited = f":({line})" in text or f";({line})" in text
    return (is_cited or f"%causalsymassume:{line}" in text) and not re.search(r"[\\^{]", line)


def reference_symbols(
    stated: Node, words: Collection[str], steps: Iterable[Expr], levels: Levels
) -> list[Symbol]:
    """Return the symbols of an assumption that may each be meant as one level.

    `words` is from `marked_words`, and `steps` has the sides of the derivation's steps.
    """

    def is_marked(symbol: Symbol) -> bool:
        name = symbol.name.lower()
        return name != symbol.variable.lower() and any(word.endswith(name) for word in words)

    if isinstance(stated, Comparison):
        return []
    of_units = [event.value for event in stated.events] if isinstance(stated, Always) else []
    symbols = [symbol for symbol in e.free_symbols(stated) if symbol not in of_units]
    # The t of `T=t` is a symbol, but `levels: T = t, c` also has a level of that name.
    found = [symbol for symbol in symbols if symbol.name in levels.get(symbol.variable, ())]
    if term := _term_set_to_constant(stated):
        # For every value, `P(A=a) = p` would also say that all levels are equally likely.
        fixed = {s.variable for side in steps for s in e.free_symbols(side) if is_marked(s)}
        values = [event.value for event in term.events] if isinstance(term, e.Probability) else []
        found += [s for s in symbols if s in values or s.variable in fixed]
    for name in dict.fromkeys(symbol.variable for symbol in symbols if is_marked(symbol)):
        own = [symbol for symbol in symbols if symbol.variable == name]
        if not any(_is_general(stated, *pair) for pair in combinations(own, 2)):
            found += own
    return list(dict.fromkeys(found))


def _term_set_to_constant(stated: Node) -> e.Term | None:
    """Return the probability or mean of an assumption such as `P(y | x) = 0.5`, or else None."""
    for side, other in (stated.fields, stated.fields[::-1]) if isinstance(stated, Equality) else ():
        if isinstance(side, e.Term) and not (e.terms_in(other) or e.free_symbols(other)):
            return side
    return None


def _is_general(stated: Node, one: Symbol, other: Symbol) -> bool:
    """Whether an assumption has a form in which two symbols of a variable mean any two values.

    The forms are an independence, `a > a' => ...`, `Y(z, d) = Y(z', d)`, in which the symbols may
    be swapped, and the mean independence `E[Y(t) | T=t'] = E[Y(t)]`.
    """
    if isinstance(stated, Independence):
        return True
    comparisons = (x for x in postorder(stated) if isinstance(x, (e.Relation, e.Indicator)))
    if any({one, other} <= {*comparison.fields} for comparison in comparisons):
        return True
    swapped = e.substitute(stated, {one: other, other: one})
    if isinstance(stated, Always) and isinstance(swapped, Always):
        is_equation = getattr(stated.claim, "sign", "=") == "="
        before, after = ([event.variable for event in x.events] for x in (stated, swapped))
        return is_equation and len(before) == 2 and before == after[::-1]
    assert isinstance(stated, Equality)
    if stated.fields == swapped.fields[::-1]:
        return True
    marked = max(one, other, key=lambda symbol: len(symbol.name))
    return all(
        isinstance(side, e.Term) and not any(marked in e.free_symbols(v) for v in side.variables)
        for side in stated.fields
    )
