"""Rewriting the potential outcomes of some authors in the usual notation, where the text is clear.

These are Tsiatis's `Y^*(1)`, Abadie's `Y^0(1)` with a period in the brackets, Manski's `y(t)`, and
an instrument that is listed after its treatment. A rewrite keeps every character's position.
"""

import re
from collections.abc import Callable

from causalsym.syntax.derivations.page import Page
from causalsym.syntax.derivations.passages import Faults, Passage
from causalsym.syntax.names import Names

_CAPITAL = r"(?<![A-Za-z\\])(?![EPIV])([A-Z])"
_UNIT = r"(?:_i|_\{i\})?"
_STAR = r"\^(?:\*|\{\s*(?:\*|\\ast|\\star)\s*\}|\\(?:ast|star)\b)"
_STARRED = re.compile(rf"{_CAPITAL}{_UNIT}(?P<star>{_STAR}){_UNIT}(?P<call>\((?=[^-+()]+\)))?")
_WITH_WORLD = re.compile(rf"{_CAPITAL}{_UNIT}(?:\(|\^\{{?\(?[0-9a-z](?!bs|[a-z])|_\{{?[0-9])")
_IN_PERIOD = re.compile(
    rf"{_CAPITAL}{_UNIT}(?P<arm>\^(?:[01]|\{{[01]\}}))?{_UNIT}\((?:i, ?)?(?P<period>[0-9])\)"
)
_SMALL_OUTCOME = re.compile(rf"(?<![A-Za-z\\_^])y{_UNIT}\((?:[0-9]|[a-z]'?)\)")
_AT_A_LETTER = re.compile(rf"(?<![A-Za-z\\])[A-DF-HJ-OQ-UW-Zy]{_UNIT}\(([st])\)")
_NUMBERED = re.compile(r"(?<![A-Za-z\\])([A-Za-z])_\{?([0-9])(?![\w,])")
_SCRIPTED = re.compile(rf"(?<![A-Za-z\\])[A-DF-OQ-Zy]{_UNIT}(?:\^|_(?!i\b|\{{i\}}))")


def in_usual_notation(page: Page, faults: Faults) -> Page:
    """Return the page with `Y^*(1)` as `Y(1)`, and Abadie's `Y^0(1)` as `Y_1^0`."""
    if not any(entry.key == "treatment" for entry in page.entries):
        return page
    text = _text_of(page)
    listed = " ".join(e.value.text for e in page.entries if e.key in ("graph", "variables"))
    stars = list(_STARRED.finditer(text))
    # A star is part of the name if the variable has it alone, or has potential outcomes without it.
    starred = {found[1] for found in stars} - {found[1] for found in stars if not found["call"]}
    starred -= {*_WITH_WORLD.findall(text), *re.findall(r"([A-Z])[_.]?star", listed)}
    starred -= {*re.findall(r"\b([A-Z])\W*\*", _text_of(page, ("let", "parameters")))}
    if starred:
        letters = ", ".join(sorted(starred))
        faults.notes.append(f"The star on {letters} is read as marking a potential outcome.")
        page = _rewritten(page, _STARRED, starred, _without_star)
    timed = {found[1] for found in _IN_PERIOD.finditer(text) if found["arm"]}
    # With a second treatment or a mediator, the brackets may set that.
    is_alone = _text_of(page, ("treatment", "mediator")).strip().isalnum()
    if timed and is_alone and not any(entry.key == "graph" for entry in page.entries):
        letters = ", ".join(sorted(timed))
        faults.notes.append(f"The number in brackets after {letters} is read as a period.")
        page = _rewritten(page, _IN_PERIOD, timed, _with_period_below)
    return page


def _text_of(page: Page, keys: tuple[str, ...] = ()) -> str:
    """Return the text of the header lines with these keys or, with none, of the whole page."""
    lines = [e.value for e in page.entries if (e.key in keys if keys else e.key != "title")]
    return "\n".join(passage.text for passage in (*lines, *[page.body] * (not keys)))


def _without_star(found: re.Match[str]) -> str:
    return found[0].replace(found["star"], "")


def _with_period_below(found: re.Match[str]) -> str:
    return f"{found[1]}_{found['period']}{found['arm'] or ''}"


def _rewritten(
    page: Page, pattern: re.Pattern[str], letters: set[str], new: Callable[[re.Match[str]], str]
) -> Page:
    """Return the page with `new(match)` for each match of `pattern` that is about one of `letters`.

    The new text is padded with spaces to the length of the old.
    """

    def padded(found: re.Match[str]) -> str:
        return new(found).ljust(len(found[0])) if found[1] in letters else found[0]

    def changed(passage: Passage) -> Passage:
        return passage.at(0, pattern.sub(padded, passage.text))

    entries = [entry._replace(value=changed(entry.value)) for entry in page.entries]
    return page._replace(entries=entries, body=changed(page.body))


def adopt_dialect(text: str, names: Names, faults: Faults) -> None:
    """Record in `names` what the header leaves unsaid about the potential outcomes of `text`."""
    causes = [name for name in names.treatments if name not in names.mediators]
    if len(causes) == 2 == len(names.treatments):
        _put_instrument_first(text, names)
    if len(causes) != 1 or names.graph is not None:
        return
    [treatment] = causes
    if _SMALL_OUTCOME.search(text) and "Y" not in names.letters and not names.is_known("y"):
        small = {"Y", treatment} - names.letters
        names.declared |= small
        names.in_lower_case |= small
    # Beside another style of potential outcome, the t of Y(t) is a time.
    rest = _NUMBERED.sub(lambda x: " " if f"{x[1]}_{x[2]}" in names.definitions else x[0], text)
    if _SCRIPTED.search(rest) or len(treatment) > 1 or re.search(rf"[a-z](?:\*|{_STAR})", text):
        return
    for letter in dict.fromkeys(_AT_A_LETTER.findall(text)):
        is_taken = letter.upper() in names.letters or names.has(letter) or names.is_known(letter)
        is_taken |= letter in names.levels.get(treatment, ())
        # Manski calls the treatment z. With any other letter, only D=t shows that t is no time.
        is_value = treatment == "Z" or re.search(rf"{treatment}{_UNIT}\s*=\s*{letter}\b", text)
        if is_value and not (is_taken or re.search(rf"\(\s*{letter}\s*[-+]", text)):
            marks = names.stand_ins[letter] = "*" * (len(names.stand_ins) + 1)
            shown = names.symbol(treatment, marks).name
            faults.notes.append(f"{letter} is read as {shown}, any value of {treatment}.")


def _put_instrument_first(text: str, names: Names) -> None:
    """Under `treatment: D, Z`, put Z first if the text has `D(1)` and no potential outcome of Z.

    Two bare levels, as in `Y(1, 0)`, keep the order of the header.
    """
    first, second = names.treatments
    outcomes = {*_WITH_WORLD.findall(text)}
    if len(first + second) != 2 or second in outcomes or names.has(f"{first}_1"):
        return
    level = rf"[01{re.escape(second.lower())}]"
    world = rf"\({level}\)|[_^](?:{level}\b|\{{{level}i?\}})"
    if re.search(rf"(?<![A-Za-z\\]){re.escape(first)}{_UNIT}(?:{world})", text):
        names.treatments = second, first
        names.written_orders[first, second] = outcomes | {"Y"}
