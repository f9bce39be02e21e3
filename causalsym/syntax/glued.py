"""Taking apart a word that is several names with nothing between them, such as `Y_xz` or `ZY`."""

import re
from dataclasses import replace

from causalsym.syntax.names import LONGEST_RUN, Names, is_greek, segmentations
from causalsym.syntax.source import Token, two_readings

_NUMERAL = re.compile(r"[0-9]+(?:\.[0-9]+)?")


def split_subscript(names: Names, word: Token) -> tuple[Token, Token] | None:
    """Split `Y_x` into `Y` and `x`, or `Y_1` into `Y` and `1`. None if the word is one name."""
    text = word.underscored
    if "_" not in text or word.form != "bare" or len(text) > LONGEST_RUN or names.knows(text):
        return None
    cuts = [(text[:at], text[at + 1 :]) for at, letter in enumerate(text) if letter == "_"]
    cuts = [(a, b) for a, b in cuts if names.segment(a) and _may_be_subscript(names, a, b)]
    if len(cuts) > 1 and all("_" not in b or names.knows(b) for _, b in cuts[:2]):
        raise two_readings(word, text, *[f"{a}_<{b}>" for a, b in cuts[:2]])
    if not cuts:
        return None
    base, rest = cuts[0]
    middle = word.start + len(base)
    form = "numeral" if _NUMERAL.fullmatch(rest) else "bare"
    inner = Token("WORD", rest, middle + 1, word.end, word.marks, form, within="_")
    return Token("WORD", base, word.start, middle, within=word.within), inner


def _may_be_subscript(names: Names, base: str, text: str) -> bool:
    """Whether `text` may be the settings of a counterfactual of the variable `base`."""
    level = _NUMERAL.match(text)
    rest = text[level.end() :] if level else text
    if names.graph is not None:
        return bool(
            (level and not rest) or names.segment(rest) or names.segment(text) or "_" in text
        )
    if level and not rest:
        return base[-1].upper() in names.outcomes
    return bool(names.segment(rest)) and len(text) < 3


def split_level(names: Names, word: Token) -> tuple[Token, Token] | None:
    """Split `1m` in a subscript into the level `1` and `m`. None for any other kind of word."""
    level = word.form == "bare" and _NUMERAL.match(word.text)
    if not level or names.knows(word.text) or names.segment(word.text):
        return None
    middle = word.start + level.end()
    first = Token("WORD", level[0], word.start, middle, form="numeral", within=word.within)
    return first, replace(word, text=word.text[level.end() :], start=middle)


def split_run(names: Names, word: Token, *, in_braces: bool) -> list[Token]:
    """Split `xz` in a subscript into `x` and `z`. A word that is one name is returned whole."""
    text = word.text
    if word.form != "bare" or len(text) == 1:
        return [word]
    if names.graph is None:
        ways = names.segment(text) if in_braces else []
    elif text in names.graph.rank or (not in_braces and names.knows(text)):
        ways = []
    else:
        ways = names.segment(text)
    if len(ways) > 1:
        spelled = [", ".join(way) if way[1:] else f'"{way[0]}"' for way in ways]
        raise two_readings(word, text, *spelled)
    if not ways or len(ways[0]) == 1:
        return [word]
    parts, place = [], word.start
    for part in ways[0]:
        parts.append(Token("WORD", part, place, place + len(part), within=word.within))
        place += len(part)
    parts[-1].marks = word.marks
    return parts


def split_product(names: Names, text: str, *, is_applied: bool) -> list[str]:
    """Split `ZY` into Z and Y, or `2δT` into three factors. One name is returned whole.

    `is_applied` says that a bracket follows, so that the last factor may be the E of `ZE[...]`.
    """
    stem = text.partition("_")[0]
    if len(stem) < 2 or len(stem) > 12 or names.has(text) or names.has(stem) or stem.islower():
        return [text]

    def factor(start: int, end: int) -> str | None:
        part = stem[start:end]
        is_variable = part in (names.graph.rank if names.graph else names.letters)
        is_head = is_applied and end == len(stem) and part in ("E", "P", "I")
        is_number = not start and bool(_NUMERAL.fullmatch(part))
        return part if is_variable or is_head or is_number or is_greek(part) else None

    ways = segmentations(len(stem), factor)
    return [*ways[0][:-1], ways[0][-1] + text[len(stem) :]] if len(ways) == 1 else [text]


def split_values(names: Names, text: str) -> list[str]:
    """In a derivation, split `am` into the symbols a and m if A and M are variables."""
    known = names.graph.rank if names.graph else names.letters
    is_pair = re.fullmatch("[a-z]{2}", text) and text not in ("pr", "do") and not names.has(text)
    is_product = names.is_derivation and is_pair and all(x in known for x in text.upper())
    return [*text] if is_product else [text]
