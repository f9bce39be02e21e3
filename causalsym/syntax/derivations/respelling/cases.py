"""Rewriting a LaTeX `cases` environment, with a row for each level of a variable, as a sum."""

import re

from causalsym.syntax.derivations.passages import Faults, Passage
from causalsym.syntax.names import Names
from causalsym.syntax.source import ParseFault, blanked

_CASES = re.compile(r"(\\begin\{d?cases\})(.{0,2000}?)(\\end\{d?cases\})", re.DOTALL)
_SPACE = r"(?:\s|\\[ ,;]|\\q?quad\b)*+"
_ROW = re.compile(
    rf"\s*+(?P<value>(?:[^&\\]|\\[^\\])+?),?{_SPACE}&{_SPACE}"
    rf"(?:\\(?:text|textrm|mbox|mathrm)\{{ ?(?:if|when|for) ?\}}{_SPACE})?"
    r"(?P<event>(?P<name>[A-Z])(?:_i|_\{i\})? ?= ?(?P<level>[0-9]+))"
    r"\s*+[,.;]?\s*+(?:\\\\\s*+|\Z)"
)
_ADVICE = "write the cases as a sum, such as  Y(1) 1[A=1] + Y(0) 1[A=0]"


def expand_cases(passage: Passage, names: Names, faults: Faults) -> Passage:
    """Rewrite each `cases` environment as `((value)1[event]+...)`, keeping all positions."""

    def written(found: re.Match[str]) -> str:
        try:
            return _as_sum(found, names)
        except ParseFault as fault:
            # Only a line's first fault is shown, and the others follow from this one.
            start = passage.text.rfind("\n", 0, found.start()) + 1
            faults.add(passage, ParseFault(start, fault.message))
        return blanked("0" + found[0][1:], [(1, len(found[0]))])

    return passage.at(0, _CASES.sub(written, passage.text))


def _as_sum(found: re.Match[str], names: Names) -> str:
    """Return the sum for one matched environment, as text of the same length."""
    text, (place, end), rows = found.string, found.span(2), []
    while place < end and (row := _ROW.match(text, place, end)):
        rows.append(row)
        place = row.end()
    if place < end or len({row["name"] for row in rows}) != 1:
        raise ParseFault(found.start(), f"each case needs a level of one variable; or {_ADVICE}")
    name, levels = rows[0]["name"], sorted(row["level"] for row in rows)
    declared = names.levels.get(next(iter(names.matches(name)), name), ())
    if levels != sorted(map(str, declared)):
        line = f"levels: {name} = {', '.join(levels)}"
        raise ParseFault(
            found.start(), f"if these cases are all, add the line  {line}; or {_ADVICE}"
        )
    parts: list[str] = []
    place, joint = found.start(), "(("
    for row in rows:
        for group, before in (("value", joint), ("event", ")1[")):
            if row.start(group) - place < len(before):
                raise ParseFault(place, f"put a space on each side of & and \\\\; or {_ADVICE}")
            parts += before.ljust(row.start(group) - place), row[group]
            place = row.end(group)
        joint = "]+("
    return "".join([*parts, "])".rjust(found.end() - place)])
