"""Removing the quantifiers of a formula, such as a final `(z = 0, 1)` or `for all z`."""

import re

from causalsym.syntax.derivations.passages import Faults, Passage
from causalsym.syntax.names import Names
from causalsym.syntax.source import ParseFault

_SPACE = r"(?:[ \t&~]|\\q?quad|\\[,;: ]){0,40}+"
_END = r"[.,]?(?=[ \t]*(?:$|\\\\|\\end|\\\]|\$\$))"
_FOR = r"for (?:all|every|each|any)"
_ALL = rf"(?:∀|\\forall(?![A-Za-z])|\b{_FOR} |\\(?:text|mbox|textrm)\{{ ?{_FOR} ?\}}){_SPACE}"
_SYMBOL = (
    r"(?:[a-z]\w*(?=['*])|[a-z](?:_?[0-9]|_\{[0-9]\})?)(?:'+|\^?\*|\^\{\*\})?"
    r"(?![\w^])(?! *(?:[<>=≤≥]|\\[lg]eq?\b))"
)
_SYMBOLS = rf"{_SYMBOL}(?:(?:,| and|, and){_SPACE}{_SYMBOL})*"
_EVERY_VALUE = re.compile(
    rf"(?:,{_SPACE})?{_ALL}({_SYMBOLS})(?: ?(?:\\in|∈) ?\\mathcal ?\{{?(?i:\1)\}}?)?{_END}"
    rf"|\A{_SPACE}{_ALL}({_SYMBOLS})(?:[,:]|(?={_SPACE}[A-Z0-9\\])(?! *\\(?:in|[lgn]eq?|[lg]t)\b))"
)
"""A quantifier with no restriction, at either end of an assumption."""
_RANGE = re.compile(
    r"(?<=[^\s,&])(?:,|(?<=[])}]) (?=\()|(?=  +\(| ?(?:\\q?quad|&&|\\forall|∀| for |\\text)))"
    rf"{_SPACE}(?:{_ALL}|for |\\text\{{ ?for ?\}} ?)?"
    r"(\()?(?P<symbol>[a-z]) ?(?:=|\\in|∈) ?(\\?\{)?(?P<levels>\d+(?:, ?\d+)+)(?(3)\\?\})(?(1)\))"
    rf"{_END}",
    re.MULTILINE,
)


def quantified_in(text: str) -> set[str]:
    """Return the names, such as `a*`, of the symbols that an assumption's quantifier lists."""
    listed = [found[1] or found[2] for found in _EVERY_VALUE.finditer(text)]
    listed += [found["symbol"] for found in _RANGE.finditer(text)]
    return {*re.findall(r"(?<![\w\\])[a-z][\w'*]*", re.sub(r"[\^{}]", "", " ".join(listed)))}


def without_ranges(
    passage: Passage, names: Names, faults: Faults, *, is_assumed: bool = False
) -> Passage:
    """Return the passage without its quantifiers, since a symbol stands for every value anyway.

    If a listed range may omit some levels, dropping it says more than the text does. It is then
    refused in an assumption, and doubtful in a step.
    """

    def dropped(found: re.Match[str]) -> str:
        symbol, levels = found["symbol"], re.split(", ?", found["levels"])
        name = next(iter(names.matches(symbol)), symbol.upper())
        if {*levels} != {*map(str, names.levels.get(name, ()))}:
            advice = f"if these are all, add the line  levels: {name} = {', '.join(levels)}"
            message = f"{symbol} stands for every level; {advice}; if not, write out each case"
            with faults.within(passage):
                if is_assumed:
                    raise ParseFault(found.start("symbol"), message)
                names.doubt(ParseFault(found.start("symbol"), message))
        return ".".ljust(len(found[0]))

    def unquantified(found: re.Match[str]) -> str:
        # A parameter is one number, so a quantifier over it would say more than is read.
        is_plain = names.definitions.keys().isdisjoint(re.findall(r"\w+", found[1] or found[2]))
        return " " * len(found[0]) if is_plain else found[0]

    for symbol in names.numbered if is_assumed else ():
        if symbol.name in quantified_in(passage.text):
            advice = f"for every value, write {names.symbol(symbol.variable).name}'' in its place"
            message = f"the levels: line makes {symbol.name} one level; {advice}"
            faults.add(passage, ParseFault(0, message))
    text = _RANGE.sub(dropped, passage.text)
    return passage.at(0, _EVERY_VALUE.sub(unquantified, text) if is_assumed else text)
