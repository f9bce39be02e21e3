"""LaTeX helpers for the scanner: matching braces, and decoding the letters in names."""

import re
import unicodedata
from contextlib import suppress

from causalsym.latex_letters import ACCENTS, LATIN_TWINS, LETTERS
from causalsym.syntax.source import ParseFault, Token

WRAPPERS = re.compile(
    r"(?:text|math)(?:rm|it|bf|sf|tt|bb|bbm|ds|cal|normal|up|sc)|text|mbox|operatorname|boldsymbol|bm"
)
"""Commands whose argument is one name in another typeface."""

QUOTED = r'\\texttt\{"\}|"(?:[^"\\\n]|\\.)*+"|“[^“”\n]*+”'
"""A pattern for text in quotes, inside which no character is special."""
ROW_END = r"\\\\\*?(?:\[-?[\d.]+ ?(?:pt|ex|em|mm|cm|in|\\[a-z]+)\])?"
"""A pattern for the end of a row, with any extra space that it asks for."""
DISPLAYS = (
    "align alignat aligned alignedat array displaymath dmath eqnarray equation flalign gather "
    "gathered math multline multlined split"
).replace(" ", "|")
"""A pattern for the environments that lay out equations and add no meaning."""

_ACCENTS = {name: accent for accent, names in ACCENTS.items() for name in names if name}
_OTHERS = "aa:å AA:Å i:i j:j imath:i jmath:j varsigma:ς backslash:\\ textbackslash:\\ sim:~ wedge:^"
_CHARACTERS = {
    **{command: letter for letter, command in LETTERS.items()},
    **dict(pair.split(":") for pair in _OTHERS.split()),
    "ensuremath": "",
}
_GREEK_TWINS = {latin: letter for letter, latin in LATIN_TWINS.items()}
_PIECE = re.compile(
    r"\\mathord\{(?P<twin>[ABEZHIKMNOPTXo])\}"
    r"|\\texttt\{\[U\+(?P<code>(?:10|[0-9A-F])?[0-9A-F]{4})\]\}"
    r"|\\(?P<command>[A-Za-z]+)\s*|\\(?P<escaped>.)|(?P<plain>.)",
    re.DOTALL,
)
_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_QUOTED = re.compile(r'(?:\\texttt\{"\}|``|["“])(.*?)(?:\\texttt\{"\}|\'\'|["”])', re.DOTALL)
_PADDING = re.compile(r"^\s+|(?<![\\\s])\s+$")


def greek(command: str) -> str | None:
    """Return the Greek letter of a command such as `alpha` or `Gamma`, or None for any other."""
    case = "CAPITAL" if command[:1].isupper() else "SMALL"
    name = command.removeprefix("var").upper().replace("LAMBDA", "LAMDA")
    with suppress(KeyError):
        return _CHARACTERS.get(command) or unicodedata.lookup(f"GREEK {case} LETTER {name}")
    return None


def brace_pairs(text: str) -> dict[int, int]:
    """Map the position of each opening brace in `text` to that of its closing brace."""
    opened: list[int] = []
    pairs = {}
    for brace in _BRACE.finditer(text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif brace[0] == "}" and opened:
            pairs[opened.pop()] = brace.start()
    return pairs


def wrapped_name(text: str, start: int, opening: int) -> Token:
    """Return the word token for a name in a font command, such as `\\text{age}`.

    The command is at position `start`, and its opening brace at `opening`.
    """
    depth = 0
    for brace in _BRACE.finditer(text, opening):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            inside = _PADDING.sub("", text[opening + 1 : brace.start()])
            quoted = _QUOTED.fullmatch(inside)
            name = _unescape(quoted[1] if quoted else inside, start)
            return Token("WORD", name, start, brace.end(), form="quoted" if quoted else "whole")
    raise ParseFault(opening, "this { is never closed")


def _unescape(latex: str, place: int) -> str:
    """Return the Unicode name that `latex` spells. `place` is the position for any fault."""
    letters, accents = [], ""
    for piece in _PIECE.finditer(latex):
        command = piece["command"] or piece["escaped"]
        if command in _ACCENTS:
            accents = _ACCENTS[command] + accents
        elif letter := _letter(piece, place):
            letters.append(unicodedata.normalize("NFC", letter + accents) if accents else letter)
            accents = ""
    return "".join(letters)


def _letter(piece: re.Match[str], place: int) -> str:
    """Return the character that one match of `_PIECE` prints, or "" if it prints none."""
    found = piece[piece.lastgroup or 0]
    match piece.lastgroup:
        case "twin":
            return _GREEK_TWINS[found]
        case "code":
            return chr(int(found, 16))
        case "plain":
            return "" if found in "{}$" else " " if found == "~" else found
        case "escaped":
            return " " if found in ",;:" else found
    letter = "" if WRAPPERS.fullmatch(found) else _CHARACTERS.get(found, greek(found))
    if letter is None:
        raise ParseFault(place, f"the LaTeX command \\{found} cannot be part of a name")
    return letter
