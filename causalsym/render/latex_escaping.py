"""Escaping arbitrary text for LaTeX, so that it is shown and never run as commands.

pdflatex's own fonts have Latin letters, common accents and Greek. Any other character is shown as
its code point, such as [U+4E2D], unless `unicode=True` says that the engine can print it.
"""

import re
import unicodedata
from functools import lru_cache

from causalsym.latex_letters import ACCENTS, LATIN_TWINS, LETTERS

_IN_MATHS = {
    **{sign: "\\" + sign for sign in "%&#$_{} "},
    **{sign: rf"\text{{{sign}}}" for sign in "-'`"},
    "\\": r"{\backslash}",
    "^": r"{\wedge}",
    "~": r"{\sim}",
    '"': r'{\texttt{"}}',
    "ς": r"{\varsigma}",
}
_SIGNS = r"→\to ←\gets ↔\leftrightarrow ≠\neq ≤\leq ≥\geq −- ×\times ·\cdot ±\pm ∑\sum"
_PUNCTUATION = r"""^\^{} ~\~{} "\texttt{"} –-- —--- “`` ”'' ‘{`} ’' …\ldots{}"""
_IN_TEXT = {
    **{sign: "\\" + sign for sign in "%&#_"},
    **{sign: f"{{{sign}}}" for sign in "[]`*"},
    **{entry[0]: entry[1:] for entry in _PUNCTUATION.split()},
    **{entry[0]: rf"\ensuremath{{{entry[1:]}}}" for entry in _SIGNS.split()},
    **dict.fromkeys("\n\t\xa0", " "),
    "⫫": r"\ensuremath{\perp\!\!\!\perp}",
}
_ADJACENT = re.compile(r"(?<=[^ -~])\}\\text\{(?=[^ -~])")
_LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=')(?=')")
_SAFE_TEXT = re.compile(r"[A-Za-z0-9 .,;:!?()/+=@'-]")


def latex_text(text: str, *, unicode: bool = False) -> str:
    """`text` escaped for LaTeX's text mode."""
    pieces = [
        "".join([_character_in_text(letter, unicode) for letter in piece])
        for piece in _LIGATURE.split(text)
    ]
    return "{}".join(pieces)


def in_maths(text: str, *, unicode: bool = False) -> str:
    """`text` escaped for the inside of `\\mathrm`, in commands that MathJax and KaTeX know too."""
    if text.isascii() and text.isalnum():
        return text
    latex = "".join([_character_in_maths(letter, unicode) for letter in text])
    # Letters of one script must stay in one group, to be joined and ordered as that script wants.
    return _ADJACENT.sub("", latex) if unicode else latex


def is_greek(letter: str) -> bool:
    return len(letter) == 1 and (
        "α" <= letter <= "ω" or ("Α" <= letter <= "Ω" and letter.isalpha())
    )


@lru_cache(4096)
def _character_in_maths(letter: str, unicode: bool) -> str:
    if letter in _IN_MATHS:
        return _IN_MATHS[letter]
    if letter.isascii() and letter.isprintable():
        return letter if letter.isalnum() else f"{{{letter}}}"
    if letter in LATIN_TWINS:
        return rf"\mathord{{{LATIN_TWINS[letter]}}}"
    if is_greek(letter):
        name = unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
        return rf"{{\{name.capitalize() if letter.isupper() else name}}}"
    base, accents = _base_and_accents(letter)
    if accents and not unicode and all(ACCENTS[accent][1] for accent in accents):
        latex = rf"\{base}math" if base in "ij" else _character_in_maths(base, unicode)
        for accent in accents:
            latex = rf"\{ACCENTS[accent][1]}{{{latex}}}"
        return latex
    if (unicode and letter.isprintable()) or letter in LETTERS or (accents and base.isascii()):
        return rf"\text{{{_character_in_text(letter, unicode)}}}"
    return rf"\texttt{{[U+{ord(letter):04X}]}}"


@lru_cache(4096)
def _character_in_text(letter: str, unicode: bool) -> str:
    if _SAFE_TEXT.match(letter) or (unicode and not letter.isascii() and letter.isprintable()):
        return letter
    if letter in _IN_TEXT:
        return _IN_TEXT[letter]
    if letter in LETTERS:
        return rf"{{\{LETTERS[letter]}}}"
    base, accents = _base_and_accents(letter)
    if len(accents) == 1 and base.isascii():
        dotless = rf"\{base}" if base in "ij" else base
        return rf"\{ACCENTS[accents][0]}{{{dotless}}}"
    latex = _character_in_maths(letter, unicode)
    return latex if latex.startswith(r"\texttt") else rf"\ensuremath{{\mathrm{{{latex}}}}}"


def _base_and_accents(letter: str) -> tuple[str, str]:
    """Split a letter into its Latin or Greek base and its combining accents.

    Return `(letter, "")` if LaTeX cannot build the letter from those parts.
    """
    parts = unicodedata.normalize("NFD", letter)
    base, accents = parts[0], parts[1:]
    known = all(a in ACCENTS and (ACCENTS[a][1] or len(accents) == 1) for a in accents)
    same = unicodedata.normalize("NFC", parts) == letter
    drawable = base.isalpha() and (base.isascii() or is_greek(base))
    return (base, accents) if known and same and drawable else (letter, "")
