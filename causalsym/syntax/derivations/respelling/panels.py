"""Reading the `Y_{it}` of panel data as `Y_i`, in a derivation about a single period."""

import re

from causalsym.syntax.derivations.page import Page
from causalsym.syntax.derivations.passages import Faults, Passage

_NAME = r"(\\[A-Za-z]+|[^\W\d_])"
_PANEL = re.compile(rf"{_NAME}_\{{[01]?,?i(?P<period>,? ?t)\}}")
_SUBSCRIPTED = re.compile(rf"{_NAME}\}}?(?:\^(?:\w|\{{[^{{}}]*\}}))?(?:_|[0-9]|i\b)")
_OF_TIME = re.compile(r"(?<![A-Za-z\\])(?:[A-Z]?i?t|T|I(?![(\[\\]))(?![A-Za-z])")
"""A sign that t or i is more than part of an index: `λ_t`, `Y_{t-1}`, a variable T or I."""


def without_single_period(page: Page, faults: Faults) -> Page:
    """Return the page with the t of each `_{it}` blanked, if no other period can be meant.

    That is so when t appears nowhere else, and no name with that index has another subscript.
    """
    lines = [entry.value for entry in page.entries if entry.key != "title"]
    text = "\n".join(passage.text for passage in (page.body, *lines))
    indexed = {found[1] for found in _PANEL.finditer(text)}
    if not indexed:
        return page
    rest = re.sub(r"\bit\b(?= )", " ", _PANEL.sub(" ", text))
    if _OF_TIME.search(rest) or not indexed.isdisjoint(_SUBSCRIPTED.findall(rest)):
        return page
    faults.notes.append("The index it is read as that of one unit in one period.")
    entries = [entry._replace(value=_without_period(entry.value)) for entry in page.entries]
    return page._replace(entries=entries, body=_without_period(page.body))


def _without_period(passage: Passage) -> Passage:
    def blank(found: re.Match[str]) -> str:
        return found[0][: found.start("period") - found.start()] + "}".rjust(
            len(found["period"]) + 1
        )

    return passage.at(0, _PANEL.sub(blank, passage.text))
