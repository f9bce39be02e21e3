"""Refusing a derivation with no graph that writes potential outcomes in two styles.

A style is the place of the intervention: a subscript, a superscript or brackets. An author keeps to
one, so the `Y_0` beside `Y(0)` is likely a baseline, and the `Y(1)` beside `Y^1` a period. An `X_1`
is likely the first covariate, whatever else the text has.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from causalsym.syntax.derivations.passages import Passage
from causalsym.syntax.names import Names
from causalsym.syntax.readers.events import Script
from causalsym.syntax.source import ParseFault, two_readings

_COVARIATES = ("C", "L", "V", "X")
"""The usual letters for covariates, which authors number: `X_1`, `X_2`."""
_SPELLINGS = {"_": "{}_{}", "^": "{}^{}", "(": "{}({})"}


class Scripted(NamedTuple):
    """The interventions that one formula puts on its variables."""

    passage: Passage
    scripts: Sequence[Script]
    is_step: bool


def digits_in_second_style(
    formulas: Sequence[Scripted], names: Names
) -> Iterator[tuple[Passage, ParseFault]]:
    """Yield a fault for the first `Y_0` or `Y(0)` of each variable that may be no intervention.

    A header line with symbols, such as `Y(d) ⫫ D`, need not have the style of the pasted steps.
    """
    if names.graph is not None:
        return
    shared = {s.kind for f in formulas for s in f.scripts if f.is_step or s.has_level}
    refused: set[tuple[str, str]] = set()
    affected = {s.outcome for f in formulas for s in f.scripts if not s.is_digit}
    affected.update(names.treatments)
    for passage, scripts, _ in formulas:
        kinds = shared | {script.kind for script in scripts}
        for script in scripts:
            name, style, digit = script.outcome, script.word.within, script.word.text
            if not script.is_digit or (name, style) in refused:
                continue
            if rivals := _rival_styles(name, style, kinds, names):
                refused.add((name, style))
                shown, usual = (_SPELLINGS[s].format(name, digit) for s in (style, min(rivals)))
                own = f"variables: {name}_{digit} (a variable of its own, such as a baseline)"
                if style != "_":
                    own = f"{name}_{digit} with a line  variables: {name}_{digit} (a period)"
                what = f"the text has potential outcomes in another style, so {shown}"
                yield passage, two_readings(script.word, what, own, usual)
            elif style == "_" and name in _COVARIATES and name not in affected:
                refused.add((name, style))
                own = f"variables: {name}_{digit} (a variable of its own)"
                potential = f"{name}({digit}) (a potential outcome)"
                yield passage, two_readings(script.word, f"{name}_{digit}", own, potential)


def _rival_styles(
    name: str, style: str, kinds: set[tuple[str, str, int]], names: Names
) -> set[str]:
    """Return the other styles that cast doubt on a digit that the variable `name` has in `style`.

    `kinds` has (variable, style, number of settings) for the text's potential outcomes. Another
    number of settings is another notation: Angrist and Pischke define `Y_1` as `Y(1, z)`.
    """
    same = {other for outcome, other, count in kinds if outcome == name and count == 1}
    if style != "_":
        return same & {"^"} - {style}
    if name not in names.treatments:
        same |= {other for _, other, count in kinds if count == 1}
    return same & {"^", "("}
