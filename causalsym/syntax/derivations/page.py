"""Splitting a derivation file into header lines and a body, with comments and macros removed."""

import re
from difflib import get_close_matches
from typing import NamedTuple

from causalsym.errors import suggestion
from causalsym.syntax.derivations.macros import DEFINER, Macros
from causalsym.syntax.derivations.passages import Faults, Passage
from causalsym.syntax.source import ParseFault, blanked
from causalsym.syntax.tex import QUOTED
from causalsym.syntax.textbook.decoration import STRUCK, Label, without_decoration

_KEYS = {
    **dict.fromkeys(("graph", "dag"), "graph"),
    **dict.fromkeys(("variables", "variable"), "variables"),
    **dict.fromkeys(("let", "define"), "let"),
    **dict.fromkeys(("levels", "level"), "levels"),
    **dict.fromkeys(("treatment", "treatments", "exposure", "exposures"), "treatment"),
    **dict.fromkeys(("mediator", "mediators"), "mediator"),
    **dict.fromkeys(("parameters", "parameter"), "parameters"),
    **dict.fromkeys(("monotone", "monotonic", "monotonicity"), "monotone"),
    **dict.fromkeys(("assume", "assuming", "assumption", "assumptions"), "assume"),
    **dict.fromkeys(("title", "source"), "title"),
}
"""Each spelling of a key, in the order in which the lines are read."""
_ENTRY = re.compile(
    r"^[^\S\n]*+(%[^\S\n]*+(?:causalsym[^\S\n]+)?)?([A-Za-z]{3,}+)[^\S\n]*+:(?!=)(.*)", re.MULTILINE
)
_COMMENT = re.compile(
    rf"{QUOTED}|\\(?:text)?color(?:box)?(?:\[\w+\])?\{{#\w+\}}|\\(?:text|tag)[a-z*]*\{{[^{{}}\n]*\}}"
    r"|\\.|(?P<comment>[#%])"
)
_NOT_A_COMMENT = re.compile(r"(?<=[0-9])%|#\\?[{(]")
"""A percentage, or the sign that counts a set."""
_MEMBERSHIP = re.compile(r"[\w\s,]+(?:∈|\\in\b)\s*\\?\{(?:\s*-?[\d.]+\s*,)+\s*-?[\d.]+\s*\\?\}\s*")
"""An assumption such as `Y ∈ {0, 1}`, which declares levels."""
_TWIN = re.compile(r"\\(?:var)?(epsilon|theta|kappa|pi|rho|phi)(?![A-Za-z])")


class Entry(NamedTuple):
    """One header line: the standard spelling of its key, such as "assume", and its text."""

    key: str
    value: Passage


class Page(NamedTuple):
    """A derivation file, split into its header lines and its body."""

    entries: list[Entry]
    """The header lines, in the order in which to read them."""
    body: Passage
    """The rest of the file, with header lines, comments and decoration left blank."""
    struck: list[int]
    """The positions in the body of what is struck out."""
    labels: dict[Label, str]
    """The labels of braces that were blanked from the body, each with its text."""


def read_page(text: str, faults: Faults) -> Page:
    """Split the text of a derivation into a `Page`, and record what is wrong in `faults`."""
    file, macros = Passage(text), Macros()
    lines, spans = _header_lines(file, faults)
    has_macros = bool(DEFINER.search(text))
    body, struck, labels = file.at(0, ""), [], {}
    with faults.within(file):
        plain = _without_comments(Passage(blanked(text, spans)), has_macros, faults)
        expanded = macros.expand(macros.take_definitions(plain), 0)
        with faults.within(expanded):
            marked: list[Label] = []
            body = expanded.at(0, without_decoration(expanded.text, marked))
            labels = {label: expanded.text[slice(*label.words)] for label in marked}
            struck = [found.start() for found in STRUCK.finditer(expanded.text)]
    entries = []
    for key, start, end in lines:
        value = file.part(start, end)
        with faults.within(file):
            if key not in ("graph", "title"):
                value = macros.expand(_without_comments(value, False, faults), start)
            is_levels = key == "assume" and _MEMBERSHIP.fullmatch(value.text)
            entries.append(Entry("levels" if is_levels else key, value))
    _refuse_letter_variants(
        [body, *(entry.value for entry in entries if entry.key != "title")], faults
    )
    order = list(_KEYS.values())
    return Page(sorted(entries, key=lambda entry: order.index(entry.key)), body, struck, labels)


def _refuse_letter_variants(passages: list[Passage], faults: Faults) -> None:
    """Refuse a text that has both `\\phi` and `\\varphi`, or a like pair: they are read as one
    letter.
    """
    first: dict[str, str] = {}
    for passage in passages:
        for found in _TWIN.finditer(passage.text):
            if (other := first.setdefault(found[1], found[0])) != found[0]:
                advice = "spell them alike, or give one of them another letter"
                message = f"{found[0]} and {other} may be one name or two; {advice}"
                faults.add(passage, ParseFault(found.start(), message))
                return


def _header_lines(
    file: Passage, faults: Faults
) -> tuple[list[tuple[str, int, int]], list[tuple[int, int]]]:
    """Return (key, start, end of the value) for each header line, and the spans of the lines."""
    text, lines, spans, commented, place = file.text, [], [], [], 0
    while entry := _ENTRY.search(text, place):
        (comment, word, value), place = entry.groups(), entry.end()
        key = _KEYS.get(word.lower())
        if comment and "causalsym" not in comment:
            # A LaTeX file can hold its graph only in a comment.
            commented += [("graph", *entry.span(3))] * (key == "graph")
        elif key:
            if key == "graph" and re.match(r"[\w\s]*\{", value):
                place = _end_of_braces(text, entry.start(3), place)
            lines.append((key, entry.start(3), place))
            spans.append((entry.start(), place))
        elif message := _unknown_key(word, value):
            faults.add(file, ParseFault(entry.start(2), message))
            spans.append(entry.span())
    return lines if any(key == "graph" for key, _, _ in lines) else commented + lines, spans


def _end_of_braces(text: str, start: int, end: int) -> int:
    """Return the end of the line that closes the braces in `text[start:end]`, as dagitty's need."""
    depth = text.count("{", start, end) - text.count("}", start, end)
    while depth > 0 and end < len(text):
        start, end = end, text.find("\n", end + 1) % (len(text) + 1)
        depth += text.count("{", start, end) - text.count("}", start, end)
    return end


def _unknown_key(word: str, value: str) -> str | None:
    """Return the message for a line whose key `word` is misspelled; None if it may be prose."""
    if word.lower() == "mediation":  # A likely title, and close to a key.
        return None
    is_typo = get_close_matches(word.lower(), _KEYS, cutoff=0.8)
    hint = suggestion(word, _KEYS)
    if is_typo or (hint and re.search(r"[=<>{\[⫫]|_\|", value)):
        return f'a derivation has no "{word}:" line{hint}'
    return None


def _without_comments(passage: Passage, has_macros: bool, faults: Faults) -> str:
    """Return the text with its `#` and `%` comments blanked. With macros, `#1` is no comment."""
    text, spans, place = passage.text, [], 0
    while found := _COMMENT.search(text, place):
        start, place = found.span()
        is_parameter = has_macros and found[0] == "#" and text[place : place + 1].isdigit()
        if found["comment"] and not is_parameter:
            if _NOT_A_COMMENT.match(text, start):
                advice = "put a space on each side of it for a comment; write 5% as 0.05"
                faults.add(
                    passage, ParseFault(start, f"this {found[0]} has two readings: {advice}")
                )
            place = text.find("\n", place) % (len(text) + 1)
            spans.append((start, place))
    return blanked(text, spans)
