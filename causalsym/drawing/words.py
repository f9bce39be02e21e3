"""A sentence as LaTeX, with the variables and values in it set as they are in formulas."""

import re
from collections.abc import Callable, Mapping

_ARTICLE = r"a (?!and\b)[a-z]{3}"
"""The English article, as in "a hedge", which must not be taken for the value `a`."""


def with_maths(words: str, maths: Mapping[str, str], escape: Callable[[str], str]) -> str:
    """Return a sentence as LaTeX, with each word that is a key of `maths` set as that maths.

    All other text goes through `escape`.
    """
    if not maths:
        return escape(words)
    choice = "|".join(map(re.escape, sorted(maths, key=len, reverse=True)))
    pieces = re.split(rf"(?<![^\s(])(?!{_ARTICLE})({choice})(?==|[,.:;)]?(?:\s|$))", words)
    return "".join(f"${maths[p]}$" if at % 2 else escape(p) for at, p in enumerate(pieces))
