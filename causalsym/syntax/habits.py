"""The notational habits of a whole derivation, found by a quick search of its text.

They settle what one formula leaves ambiguous, such as whether `x_1` is a value of X.
"""

import re
from dataclasses import dataclass, field

from causalsym.syntax.tex import greek

_INDEX = r"(?:_\{?i\}?)?"
_TIMED = re.compile(r"(?<![A-Za-z])([A-Z])\}?_?\{?([0-9])")
_NUMBERED = re.compile(r"(?<![A-Za-z])([a-z])_\{?[0-9]")
_SET_NUMBERED = re.compile(r"(?:do\}?\(|_[{<]|\\hat\{|[A-DF-OQ-Z]\(|[A-Z]\s*=)\s*([a-z])_\{?[0-9]")
_SHIFTED = re.compile(
    rf"[A-Z]{_INDEX}(?:\(|[_^]\{{|_<)\s*([a-z]\s*[-+]\s*[0-9])\s*(?:,\s*i)?[)}}>]"
)
_OWN = re.compile(rf"(?<![A-Za-z\\])(?![EPV])[A-Z]{_INDEX}\([A-Z]{_INDEX}\)")
_CALL = re.compile(rf"[A-DF-OQ-Z]{_INDEX}\((?:[A-Z]\s*=\s*)?[01a-z]['*]?[,)]")
_SCRIPT = re.compile(rf"[A-Z]{_INDEX}(?:\^\{{?\(?[01a-z]|_[{{<]?[01])")
_WORLD = re.compile(rf"([A-Z])[0-9]?{_INDEX}(?:\((?:[A-Z]\s*=|[0-9a-z])|\^|_(?!\{{?i\b))")
_OF_UNITS = re.compile(r"([A-Z])\}?_\{?i(?![a-z,])")
_STARRED = re.compile(r"(\w+)\^?\{?(?:\*|\\ast|\\star)\}?\s*=\s*(\w+)\^?\{?(?:\*|\\ast|\\star)")
_PLAIN = re.compile(r"(\w+)\s*=\s*(\w+)\^?\{?(?:\*|\\ast|\\star)")
_POWER_INSIDE = re.compile(r"\^\{?[2-9]\}?\s*(?:\\right|\\[bB]igg?[rm]?)?\s*(?:[\])|]|\\\}|\\mid)")
_POWER_OUTSIDE = re.compile(
    r"[(\[{]\s*(?:E|𝔼|\\E|\\math[a-z]+\{E\})\s*(?:\\left)?[(\[][^()\[\]]{1,40}[)\]]"
    r"\s*(?:\\right|\\[bB]igg?r?)?(?:[)\]]|\\\})\s*\^"
)
_GREEK_USE = re.compile(
    r"(?:([α-ωϕϑ])|\\([a-z]{2,10})(?![A-Za-z]))"
    r"(?=(?:_(?:\{[^{}]{0,20}\}|\\[a-z]+|\w))?(?:\s|\\!|\\left|\\[bB]igg?l?){0,6}([(\[])|)"
)
_INTEGRAL = re.compile(r"∫|\\i+nt(?![a-z])")
_DO = re.compile(r"(?<![A-Za-z])[dD]o(?![A-Za-z])|\\hat")
_SINGLE_BAR = re.compile(r"(?<!\\)\||∣|\\(?:mid|vert|given)")


@dataclass
class Habits:
    """What a derivation's text shows about how its author writes variables and values."""

    timed: set[str] = field(default_factory=set)
    """The capitals that have a digit somewhere, each joined to that digit: `X1` for `X_1`."""
    numbered: set[str] = field(default_factory=set)
    """The lower-case letters that have a digit as a subscript."""
    set_numbered: set[str] = field(default_factory=set)
    """The letters that have a digit where only a value can stand, as in `do(x_1)`."""
    shifted: set[str] = field(default_factory=set)
    """The expressions such as `t-1` that fill the brackets or the script of some variable."""
    starred: set[str] = field(default_factory=set)
    """The lower-case letters whose star is part of the variable's name, as `L* = l*` shows."""
    with_unit_index: set[str] = field(default_factory=set)
    """The capitals that have the unit's index, as `Y_i` has, and so are variables."""
    as_potential_outcomes: set[str] = field(default_factory=set)
    """The capitals that are written as potential outcomes somewhere, as in `Y(1)` or `Y^a`."""
    before_brackets: set[str] = field(default_factory=set)
    """The Greek letters that the formulas have only before a bracket, as a function would be."""
    sets_natural_value: bool = False
    """Whether the text sets a treatment to its natural value, as in `Y(A)`."""
    has_scripts: bool = False
    """Whether the text writes potential outcomes with scripts, and never with brackets."""
    has_power_inside: bool = False
    """Whether some power stands last inside a bracket, as in `E[Y^2]`."""
    has_power_outside: bool = False
    """Whether some mean has brackets of its own under a power, as in `(E[Y])^2`."""
    has_do: bool = False
    """Whether the text writes an intervention with `do` or a hat."""
    has_single_bar: bool = False
    """Whether the text has a bar that is not LaTeX's double bar."""
    has_integral: bool = False


def _only_before_brackets(text: str) -> set[str]:
    """Return the Greek letters, in Unicode, that a bracket follows wherever `text` has them."""
    found = _GREEK_USE.findall(text)
    uses = [(letter or greek(command) or "", bracket) for letter, command, bracket in found]
    return {letter for letter, _ in uses} - {letter for letter, bracket in uses if not bracket}


def habits_of(text: str, formulas: str | None = None) -> Habits:
    """Return the habits that the text of a derivation shows.

    `formulas` is the part of it that declares nothing, if that is not all.
    """
    text = re.sub(r"\w{60,}", " ", text)

    def values(pattern: re.Pattern[str]) -> set[str]:
        return {value for name, value in pattern.findall(text) if name.lower() == value != name}

    return Habits(
        {letter + digit for letter, digit in _TIMED.findall(text)},
        {*_NUMBERED.findall(text)},
        {*_SET_NUMBERED.findall(text)},
        {"".join(found.split()) for found in _SHIFTED.findall(text)},
        values(_STARRED) - values(_PLAIN),
        {*_OF_UNITS.findall(text)},
        {*_WORLD.findall(text)},
        _only_before_brackets(text if formulas is None else formulas),
        bool(_OWN.search(text)),
        bool(_SCRIPT.search(text)) and not (_CALL.search(text) or _OWN.search(text)),
        bool(_POWER_INSIDE.search(text)),
        bool(_POWER_OUTSIDE.search(text)),
        bool(_DO.search(text)),
        bool(_SINGLE_BAR.search(text)),
        bool(_INTEGRAL.search(text)),
    )
