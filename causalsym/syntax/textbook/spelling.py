"""Reading a name as written: a word with any accent and scripts, such as `\\hat\\mu_1^{dr}`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

from causalsym.syntax.names import Names
from causalsym.syntax.source import CLOSING, OPENING, Token

ACCENTS = {r"\hat": "\u0302", r"\widehat": "\u0302", r"\tilde": "\u0303", r"\widetilde": "\u0303"}
OVERBARS = (r"\bar", r"\overline")
_BARS = {**dict.fromkeys(OVERBARS, "\u0305"), r"\underline": "\u0332", r"\underbar": "\u0332"}
_LONGEST_SCRIPT = 16


class Spelling(NamedTuple):
    """A name as written: its accented `base`, its subscript `below` and its superscript `above`."""

    base: str
    below: str = ""
    above: str = ""
    marks: str = ""
    end: int = 0
    """The index of the first token after the name."""
    lowered: tuple[Token, ...] = ()
    """The tokens of the subscript."""

    @property
    def text(self) -> str:
        """The base and scripts in one standard spelling, such as `μ_1^dr`."""
        scripts = zip("_^", (self.below, self.above), strict=True)
        return self.base + "".join(
            [sign + (s if s.replace("_", "").isalnum() else f"{{{s}}}") for sign, s in scripts if s]
        )

    @property
    def name(self) -> str:
        """The standard spelling followed by any stars and primes."""
        return self.text + self.marks


def spellings(tokens: Sequence[Token], at: int) -> list[Spelling]:
    """Return the readings of the name that starts at `tokens[at]`; none if no name starts there.

    A name with a final superscript is given with it and then without, since that may be a power.
    """
    accent = ACCENTS.get(tokens[at].text, "") if tokens[at].type != "WORD" else ""
    accent = _BARS.get(tokens[at].text, accent) if tokens[at].type == "ACCENT" else accent
    at += bool(accent)
    is_braced = bool(accent) and type_at(tokens, at) == "{"
    at += is_braced
    if type_at(tokens, at) != "WORD" or tokens[at].form == "numeral":
        return []
    word, prefix = tokens[at], ""
    if word.form == "quoted":
        return [] if accent else [Spelling(word.text, marks=word.marks, end=at + 1)]
    if word.text == "Δ" and type_at(tokens, at + 1) == "WORD" and tokens[at + 1].text[:1].isupper():
        word, prefix, at = tokens[at + 1], "Δ", at + 1
    base, _, below = word.underscored.partition("_")
    form = "numeral" if below.isdigit() else "bare"
    lowered = (replace(word, text=below, form=form, lowered=False),) * bool(below)
    base = normalize("NFC", prefix + base + accent)
    found = [Spelling(base, below, "", word.marks, at + 1, lowered)]
    while True:
        last = found[0]
        if is_braced and type_at(tokens, last.end) == "}":
            found, is_braced = [last._replace(end=last.end + 1)], False
        elif not (longer := with_script(tokens, last)):
            return [] if is_braced else found
        else:
            found = [longer, last] if longer.above and not last.above else [longer]


def mark_bar_accents(tokens: list[Token], names: Names, *, declares: bool = False) -> list[Token]:
    """Retype a bar as an accent where it is part of a declared name, and so marks no history.

    `declares` says that the tokens are a declaration, whose names stand outside every bracket.
    """
    found, depth, cut = list(tokens), 0, start_of_cut_graph(tokens)
    for at, token in enumerate(tokens):
        if declares:
            depth += (token.type in OPENING) - (token.type in CLOSING)
        if token.type == "BAR" and at < cut:
            found[at] = replace(token, type="ACCENT")
            bases = tuple([spelling.base for spelling in spellings(found, at)])
            is_named = any(name.startswith(bases) for name in names.definitions)
            if token.text in OVERBARS:
                is_named |= any(names.spelled_like(f"{base[:-1]}bar") for base in bases)
            if not (is_named or (declares and not depth)):
                found[at] = token
    return found


def start_of_cut_graph(tokens: list[Token]) -> int:
    """Return the index of the G in `(Y ⫫ X) in G_{\\bar X}`, or `len(tokens)` if there is none.

    From that token on, a bar cuts arrows.
    """
    stated = False
    for at, token in enumerate(tokens):
        stated |= token.type == "⫫"
        if stated and token.text.partition("_")[0] == "G" and tokens[at - 1].text in ("in", *"{_"):
            return at
    return len(tokens)


def type_at(tokens: Sequence[Token], at: int) -> str:
    """Return the type of `tokens[at]`, or "" past the end."""
    return tokens[at].type if at < len(tokens) else ""


def with_script(tokens: Sequence[Token], name: Spelling) -> Spelling | None:
    """Return `name` extended by the script that follows it, or None if no new script follows."""
    at = name.end
    if type_at(tokens, at) != "_" or type_at(tokens, at + 1) not in ("WORD", "{", "*"):
        return None
    script, end, marks = [tokens[at + 1]], at + 2, tokens[at + 1].marks
    if script[0].type == "{":
        types = [token.type for token in tokens[end : end + _LONGEST_SCRIPT]]
        depths = (n for n in range(len(types)) if types[: n + 1].count("}") > types[:n].count("{"))
        if (length := next(depths, 0)) == 0:
            return None
        script, end = (
            [t for t in tokens[end : end + length] if t.type not in "{}"],
            end + length + 1,
        )
    text = "".join([t.spelled if not marks else t.text for t in script]).replace(" ", "")
    if text == "*":
        return name._replace(marks=name.marks + text, end=end)
    if tokens[at].text == "^":
        return None if name.above else name._replace(above=text, marks=name.marks + marks, end=end)
    if name.below:
        return None
    return name._replace(below=text, marks=name.marks + marks, end=end, lowered=tuple(script))
