"""Words that mention variables and values, as LaTeX in which those look as they do in formulas."""

import re
from collections.abc import Callable, Mapping

_ARTICLE = r"a (?!and\b)[a-z]{3}"
"""As in "a hedge", where a variable A has the value `a` too."""


def with_maths(words: str, maths: Mapping[str, str], escape: Callable[[str], str]) -> str:
    """`maths` has LaTeX for some whole words; `escape` makes text of the rest."""
    if not maths:
        return escape(words)
    choice = "|".join(map(re.escape, sorted(maths, key=len, reverse=True)))
    pieces = re.split(rf"(?<![^\s(])(?!{_ARTICLE})({choice})(?==|[,.:;)]?(?:\s|$))", words)
    return "".join(f"${maths[p]}$" if at % 2 else escape(p) for at, p in enumerate(pieces))
