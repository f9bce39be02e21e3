"""Matches the levels of a variable as data spell them, as users type them and as declared.

A level's "place", or code, is its index in `Levels.all`. A "word" is a level that is text.
"""

import re
from collections.abc import Iterable, Mapping, Sequence, Sized
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from itertools import chain, count
from math import isclose, isfinite
from numbers import Real
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from causalsym.errors import DataError
from causalsym.language.terms import Level, as_level
from causalsym.render.prose import listed
from causalsym.tables.labels import code_and_label, not_a_quantity, numbers_of

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]
Declared = Mapping[str, Sequence[Level]]
"""Each variable of the graph, with its levels if they are declared."""

MANY_LEVELS = 20
"""A numeric column with more distinct values than this counts as a measurement."""

NO_VALUE = (
    *["", ".", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "\\N"],
    *["#N/A", "#DIV/0!", "#VALUE!", "#NUM!", "#REF!", "#NAME?", "#NULL!", "#SPILL!", "#CALC!"],
    *["#NV", "#N/D", "#N/B", "#WERT!", "#VALEUR!", "#¡VALOR!", "#VALOR!", "#VALORE!", "#WAARDE!"],
)
"""What programs write in a cell that has no value."""

_NUMBER_OR_BAND = r"[\W_]*\d[\W\d_]*(?:(?:or|and) (?:more|over|above|less|fewer|under|older))?"
_SLIPS = re.compile(r"[\s\0\u200b]|[.,]$")
_TRUTH = {"true": 1, "false": 0}
_SINGLE_DIGITS = 7, 6
"""The decimal digits that single precision holds: mostly, and always."""
_ROUNDING = 1e-12
_SAS_ZERO = 16.0**-65
"""What pandas reads for a 0 in a SAS transport file."""


def level_of(value: Any) -> Level | None:
    """A cell's value as a level, or None if it is missing. Dates and the like become their text."""
    if isinstance(value, (float, int, Real, Decimal, np.bool_)):
        with suppress(OverflowError):
            return as_level(value) if isfinite(value) else None
        return None
    return None if value is None else normalize("NFC", str(value).strip()) or None


@np.errstate(all="ignore")
def without_rounding_error(numbers: Floats) -> Floats:
    """Return `numbers` with binary rounding error removed from those that are short decimals.

    In single precision, which is Stata's default, 6.7 is 6.699999809265137. In any precision, a
    change from 5.8 to 6.1 is not quite 0.3. Such errors could move a value across a threshold.
    """
    size, typed = np.abs(numbers), numbers
    for digits in _SINGLE_DIGITS:
        scale = 10 ** (digits - 1 - np.floor(np.log10(size)))
        short = np.round(numbers * scale) / scale
        is_near = np.abs(short - numbers) <= _ROUNDING * np.minimum(size, 1000)
        typed = np.where(is_near | (short.astype(np.float32) == numbers), short, typed)
    return np.where(numbers == _SAS_ZERO, 0.0, np.where(numbers % 1 > 0, typed, numbers))


def level_as_typed(level: Any) -> Any:
    """Apply `without_rounding_error` to one level, if that is a finite float."""
    if not isinstance(level, float) or not isfinite(level):
        return level
    return as_level(without_rounding_error(np.array(level)))


def in_order(level: Level) -> tuple[bool, Level]:
    """Return a key that sorts levels with numbers first, then words."""
    return isinstance(level, str), level


def quoted_level(level: Level) -> str:
    """Return a level as messages show it: in quotes if it is text."""
    return f'"{level}"' if isinstance(level, str) else str(level)


def cell_text(cell: Iterable[tuple[str, Level]]) -> str:
    """Return (variable, level) pairs as text, such as `X=1, sex="male"`."""
    return ", ".join(f"{name}={quoted_level(level)}" for name, level in cell)


def as_float(level: Level) -> float | None:
    """The level as a finite number, if it is one or spells one; otherwise None."""
    with suppress(ValueError):
        return float(level) if isfinite(float(level)) else None
    return None


def looks_numeric(level: Level) -> bool:
    """Whether a level is a number, ignoring separators and a currency or percent sign."""
    return re.fullmatch(r"[-+−$€£]?[\d.,'\s]*\d\s*[%€]?", str(level)) is not None


def why_not_numbers(levels: Iterable[Level]) -> str:
    """Return the end of an error message that says why `levels` were not read as numbers."""
    words = [level for level in levels if isinstance(level, str)]
    odd = min(words, key=lambda w: (looks_numeric(w), as_float(w) is not None, w.isdigit()))
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}[.,]\d{3}", odd):
        return (
            f"holds {quoted_level(odd)} as text, whose mark could part thousands or decimals: "
            f"store numbers with no thousands separator or, if it is a decimal, write {odd}0"
        )
    if looks_numeric(odd):
        return (
            f"holds {quoted_level(odd)} as text: store plain numbers, "
            "with one decimal mark and no thousands separator"
        )
    return f"holds the word {quoted_level(odd)}"


def seldom_repeat(distinct: Sized, column: Sized) -> bool:
    """Whether a column has too many distinct values for them to be the codes of categories."""
    return len(distinct) > max(MANY_LEVELS, len(column) / 2)


def _normalised(level: Level) -> Level:
    """Return a key under which spellings of one level are equal.

    Letter case, spaces and a final stop or comma are dropped. The text "1" and "true" give 1.
    """
    if not isinstance(level, str):
        return level
    with suppress(UnicodeError):  # Joined files may hold UTF-8 that was read as Windows-1252.
        level = level.encode("cp1252").decode()
    word = normalize("NFKC", level).casefold()
    number = as_float(word)
    if number is not None and word in (str(number), str(as_level(number))):
        return as_level(number)
    return _TRUTH.get(word, _SLIPS.sub("", word))


def are_one_level(levels: Iterable[Level]) -> bool:
    """Whether `levels` differ at most in rounding or spelling, as "Yes" and "yes" do."""
    meant = (_normalised(level_as_typed(level)) for level in levels)
    first = next(meant, None)
    return all(level == first for level in meant)


class Levels:
    """The levels of one variable: the declared ones in their order, or else those seen, sorted.

    Construction raises `DataError` for signs of dirty data, such as two spellings of one level.
    """

    def __init__(
        self,
        variable: str,
        columns: Sequence[Sequence[Level]],
        declared: Sequence[Level] | None,
        typed_as_categories: bool = False,
    ) -> None:
        """`columns` holds the levels seen in each table that has the variable."""
        self.variable = variable
        self._typed_as_categories = typed_as_categories
        self.is_declared = declared is not None
        seen = list(dict.fromkeys(chain.from_iterable(columns)))
        order = in_order if any(isinstance(level, str) for level in seen) else None
        self.all = sorted(seen, key=order) if declared is None else list(declared)
        self._exact = dict(zip(self.all, count()))
        self._loose: dict[Level, list[Level]] = {}
        self._words = [level for level in self.all if isinstance(level, str)]
        for word in self._words:
            key = _normalised(word)
            number = [key] if key in self._exact and not isinstance(key, str) else []
            self._loose.setdefault(key, list(number)).append(word)
        self._labelled = {word: parts for word in self._words if (parts := code_and_label(word))}
        self._refuse_two_codings(columns)
        if declared is None:
            self._refuse_no_shared_level(columns)
            self._refuse_stray_words()
            self._refuse_two_spellings()
        elif moved := next((v for v in declared if seen and level_as_typed(v) != v), None):
            # The formula may already have placed that level on one side of a threshold.
            raise DataError(
                f"{variable} has the declared level {moved}, which data hold as "
                f"{level_as_typed(moved)}: round the levels"
            )

    def __len__(self) -> int:
        return len(self.all)

    def __str__(self) -> str:
        return listed([quoted_level(level) for level in self.all])

    def _refuse_two_codings(self, columns: Sequence[Sequence[Level]]) -> None:
        """Refuse a label that has different codes in two tables, unless levels go by labels."""
        earlier: dict[Level, dict[int, Level]] = {}
        for column in columns if len(columns) > 1 else ():
            own: dict[Level, dict[int, Level]] = {}
            if labelled := {
                level: parts[1] for level in column if (parts := code_and_label(level))
            }:
                for (level, label), place in zip(
                    labelled.items(), self.places([*labelled]), strict=True
                ):
                    own.setdefault(_normalised(label), {})[place] = level
            for key, places in own.items():
                if places.keys().isdisjoint(before := earlier.setdefault(key, places)):
                    first, second = (
                        quoted_level(next(iter(each.values()))) for each in (before, places)
                    )
                    raise DataError(
                        f"{self.variable} is {first} in one table and {second} in another: code "
                        "the tables alike, or declare the levels by their labels"
                    )

    def _refuse_two_spellings(self) -> None:
        advice = "spell each level one way, or declare the levels if they do differ"
        for alike in self._loose.values():
            if len(alike) > 1:
                first, second = map(quoted_level, alike[:2])
                raise DataError(f"{self.variable} holds both {first} and {second}: {advice}")

    def _refuse_no_shared_level(self, columns: Sequence[Sequence[Level]]) -> None:
        for column in filter(None, columns[1:] if columns and columns[0] else ()):
            if set(column).isdisjoint(columns[0]) and not self.is_measured:
                raise DataError(
                    f"{self.variable} is {quoted_level(columns[0][0])} in one table and "
                    f"{quoted_level(column[0])} in another, and the two share no level: spell each "
                    "level one way, or declare the levels"
                )

    def _refuse_stray_words(self) -> None:
        """Refuse text such as "NA", and a word among numbers, which is often a slip.

        A band such as 3+ is kept.
        """
        gaps = [*NO_VALUE, "None"] if {"True", "False"} <= set(self._words) else NO_VALUE
        if gap := next((word for word in self._words if word in gaps), None):
            raise DataError(
                f"{self.variable} holds the text {quoted_level(gap)}, which programs write for a "
                "missing value: set those cells to missing, or declare the levels if it is one"
            )
        words = [word for word in self._words if not re.fullmatch(_NUMBER_OR_BAND, word)]
        numbers = sum(not isinstance(level, str) or looks_numeric(level) for level in self.all)
        if words and numbers >= max(2, len(words)) and len(self._labelled) < len(self):
            if parts := self._labelled.get(words[0]):
                raise DataError(f"{self.variable} holds numbers, but {not_a_quantity(*parts)}")
            raise DataError(
                f"{self.variable} holds the word {quoted_level(words[0])} among numbers: "
                "correct it, or declare the levels if it is one"
            )

    def find(self, level: Level) -> int | None:
        """Return the index of the level that `level` means, or None if none or several match.

        Spelling may differ, and a labelled level may be named by its label or its code.
        """
        if level in self._exact:
            return self._exact[level]
        key = _normalised(level)
        alike = (
            self._by_label_or_code(key) or self._by_number.get(key) or self._loose.get(key, [key])
        )
        if isinstance(key, float) and alike[0] not in self._exact:
            # Stata and SPSS keep single precision, in which 3.67 is 3.6700000762939453.
            alike = [v for v in self.all if isinstance(v, float) and isclose(v, key, rel_tol=1e-7)]
        return self._exact.get(alike[0]) if len(alike) == 1 else None

    def _by_label_or_code(self, key: Level) -> list[Level]:
        """Return the labelled levels whose label is `key` or, if there are none, whose code is."""
        labels, codes = self._label_and_code_index
        return labels.get(key) or ([] if self._codes_clash else codes.get(key, []))

    @cached_property
    def _label_and_code_index(self) -> tuple[dict[Level, list[Level]], dict[Level, list[Level]]]:
        """Two maps to the labelled levels: from normalised labels, and from normalised codes."""
        labels: dict[Level, list[Level]] = {}
        codes: dict[Level, list[Level]] = {}
        for level, (code, label) in self._labelled.items():
            labels.setdefault(_normalised(label), []).append(level)
            codes.setdefault(_normalised(code), []).append(level)
        return labels, codes

    @cached_property
    def _codes_clash(self) -> bool:
        """Whether one level's label is another's code. Then only labels name the levels."""
        labels, codes = self._label_and_code_index
        return any(codes.get(key, levels)[0] not in levels for key, levels in labels.items())

    @cached_property
    def _by_number(self) -> dict[Level | None, list[Level]]:
        """The words that spell each number, where there are several, as "250.1" and "250.10"."""
        alike: dict[Level | None, list[Level]] = {}
        for word in self._words:
            alike.setdefault(as_float(word), []).append(word)
        return {key: words for key, words in alike.items() if key is not None and len(words) > 1}

    def place(self, level: Level) -> int:
        """Return the index of a level that the user names. Raise `DataError` if `find` fails."""
        place = self.find(level)
        if place is None:
            fault = "is not declared" if self.is_declared else "never occurs in the data"
            if self._by_number.get(level) or self._by_label_or_code(_normalised(level)):
                fault = "could be several levels, so write one in full, in quotes"
            elif _normalised(level) in self._label_and_code_index[1]:
                fault = "is a code, but its labels are spelled like codes, so use only the labels"
            raise DataError(f"{self.variable}={quoted_level(level)} {fault}; its levels are {self}")
        return place

    def places(self, seen: Sequence[Level]) -> Codes:
        """Return the index of each level `seen` in a column. An unknown one raises `DataError`."""
        if seen == self.all:
            return np.arange(len(seen))
        places = [self.find(level) for level in seen]
        for part in (1, 0):  # Declared levels may be a column's labels, or else its codes.
            if None in places:
                tried = [self.find((code_and_label(v) or (v, v))[part]) for v in seen]
                places = places if None in tried else tried
        if None in places:
            raise DataError(
                f"the data have {self.variable}={quoted_level(seen[places.index(None)])}, "
                f"but its declared levels are {self}"
            )
        return np.array(places, dtype=np.intp)

    def values_under_rule(self, other: "Levels") -> list[Level]:
        """Return the value that this variable takes at each level of `other`, under a rule A=l.

        Labelled levels are matched by their codes, unless some label contradicts that.
        """
        parts = [other._labelled.get(str(level), (level, level)) for level in other.all]
        codes, labels = [code for code, _ in parts], [label for _, label in parts]
        by_code = all(self.find(label) in (None, self.find(code)) for code, label in parts)
        return codes if by_code else labels

    def places_of(self, other: "Levels") -> Codes:
        """Return the index in this variable of each level of `other`, or -1 where it is absent."""
        found = [self.find(level) for level in self.values_under_rule(other)]
        if all(place is None for place in found):
            raise DataError(
                f"{self.variable} takes the value of {other.variable}, but they share no level: "
                f"{self.variable} has {self}, and {other.variable} has {other}"
            )
        return np.array([-1 if place is None else place for place in found], dtype=np.intp)

    @cached_property
    def numbers(self) -> Floats:
        """Each level as a number, for a mean. Text may be a whole number, true or false."""
        if len(self._labelled) == len(self):
            return np.array(numbers_of(self.variable, list(self._labelled.values())))
        if self._by_number and None not in (spelt := [as_float(level) for level in self.all]):
            return np.array(spelt, dtype=float)
        words = [word for word in self._words if not isinstance(_normalised(word), int)]
        if words:
            few = len(self) <= MANY_LEVELS and not any(map(looks_numeric, words))
            event = f"; ask about an event, such as {self.variable}={quoted_level(words[-1])}" * few
            raise DataError(
                f"{self.variable} has no mean, since it {why_not_numbers(words)}{event}"
            )
        return np.array([*map(_normalised, self.all)] if self._words else self.all, dtype=float)

    @property
    def is_categorical(self) -> bool:
        """Whether the levels are names of categories, even if they are spelled as numbers."""
        return self.is_declared or self._typed_as_categories or bool(self._words)

    @cached_property
    def are_misread_numbers(self) -> bool:
        """Whether many levels are text that looks like measurements, such as "1,5" or "12%".

        Codes are not: whole numbers, a column of a categorical type, or 250.1 beside 250.10.
        """
        if self.is_declared or len(self) <= MANY_LEVELS or all(map(str.isdigit, self._words)):
            return False
        if (self._typed_as_categories or self._by_number) and None not in map(as_float, self.all):
            return False
        return len(self) < 2 * sum(map(looks_numeric, self.all))

    @property
    def is_measured(self) -> bool:
        """Whether the variable has many levels, all numbers, like an age in years."""
        return len(self) > MANY_LEVELS and not self._words

    @property
    def is_continuous(self) -> bool:
        """Whether the variable has many numeric levels, some fractional, and is not categorical."""
        fractional = any(isinstance(level, float) for level in self.all)
        return self.is_measured and fractional and not self.is_categorical
