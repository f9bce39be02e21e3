"""Handles the value labels of Stata, SPSS and SAS files.

A "labelled level" is text that holds both a code and its label, as in `[1] Male`.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from causalsym.errors import DataError
from causalsym.language.terms import Level, as_level

_LABELLED = re.compile(r"\[([^\]]+)\] (.+)", re.DOTALL)
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?"
_BEYOND = (
    "more|over|above|up|older|higher|greater|larger|longer|later|after"
    "|less|under|below|fewer|younger|lower|smaller|shorter|earlier|before"
)
"""Words for the open end of a scale. "99 or unknown" is not one."""
_END_OF_SCALE = re.compile(
    rf"[<>=≤≥ ]*({_NUMBER}) *(\+|(or|and) ({_BEYOND})( \w+)?)?", re.IGNORECASE
)
_OTHER_CODES_LABEL = {
    "0": re.compile(r"(yes|true|y|ja|oui|s[ií])\b\W*", re.IGNORECASE),
    "1": re.compile(r"(no|not|non|none|never|false|n|nein)\b.*", re.IGNORECASE),
}
"""For each code of a 0/1 column, the labels that suggest that it is coded the other way round."""
_MOST_CATEGORIES = 20


def code_and_label(level: Level) -> tuple[str, str] | None:
    """Split a labelled level, so that `[1] Male` gives ("1", "Male"). None for any other level."""
    found = _LABELLED.fullmatch(level) if isinstance(level, str) else None
    return (found[1], found[2]) if found else None


def with_labels(codes: Sequence[Any], labels: Mapping[Any, str]) -> list[str | None] | None:
    """Return the labelled level for each distinct code of a column, or None to keep the codes.

    A column with many values, most of them without a label, is a quantity such as an age. There
    only a special code, such as 99 for "refused", keeps its label, so that `Levels` refuses it as a
    word among numbers.
    """
    texts = {code: str(as_level(code)) for code in codes if code != ""}
    named = {code: label for code in texts if (label := labels.get(code, "").strip())}
    if len(texts) > _MOST_CATEGORIES and len(texts) > 2 * len(named):
        named = {c: label for c, label in named.items() if _stated_number(texts[c], label) != c}
    elif named:
        named = texts | named
    if not named:
        return None
    return [f"[{texts[c]}] {named[c]}" if c in named else texts.get(c) for c in codes]


def numbers_of(variable: str, levels: Sequence[tuple[str, str]]) -> list[float]:
    """Return the number for each (code, label) pair, so that the variable has a mean.

    They are the numbers that the labels state, or else the codes if those are 0 and 1. Otherwise
    raises `DataError`.
    """
    numbers = [number for level in levels if (number := _stated_number(*level)) is not None]
    if len(numbers) == len(levels):
        return numbers
    if {code for code, _ in levels} <= {"0", "1"}:
        for code, label in levels:
            if _OTHER_CODES_LABEL[code].fullmatch(label):
                raise DataError(
                    f'{variable} has the code {code} for "{label}", so its mean could be the share '
                    f'of either level: ask about an event, such as {variable}="{levels[0][1]}"'
                )
        return [float(code) for code, _ in levels]
    words = [level for level in levels if _stated_number(*level) is None]
    code, label = max(words, key=lambda level: (len(level[0]), level))
    raise DataError(
        f"{variable} has no mean, since {not_a_quantity(code, label)}. Or ask about an event, "
        f'such as {variable}="{levels[0][1]}"'
    )


def not_a_quantity(code: str, label: str) -> str:
    """Return the end of an error message about a code that could stand for a missing answer."""
    return (
        f'its code {code} is labelled "{label}", and so may not be a quantity. If it stands for no '
        "answer, set it to missing; if the codes are quantities, take off their labels or declare "
        "the levels as those numbers"
    )


def _stated_number(code: str, label: str) -> float | None:
    """Return the number that a label states, as "10" does, or "90 or older" for the code 90.

    None if the label states no number.
    """
    if re.fullmatch(_NUMBER, label):
        return float(label)
    found = _END_OF_SCALE.fullmatch(label)
    return float(code) if found and found[1] == code else None
