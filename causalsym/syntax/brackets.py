"""Passes over a formula's brackets that run before its tokens are classified.

They summarize what each bracket holds, and drop the braces that only guide LaTeX. The module also
lists the keywords that start a term.
"""

import re
from dataclasses import dataclass, replace

from causalsym.language.effects import KINDS
from causalsym.language.expressions import calls
from causalsym.syntax.names import Names
from causalsym.syntax.source import CLOSING, OPENING, Token

HEADS = {
    **dict.fromkeys(("P", "Pr", "p", "pr", "Prob", "f"), "PROBABILITY"),
    "E": "EXPECTATION",
    "I": "INDICATOR",
    **dict.fromkeys((*KINDS, "ATE", "ATT"), "EFFECT"),
}
"""The words that start a term, each with its terminal."""
BUILT_IN = {"var": "MOMENT", "cov": "MOMENT", **dict.fromkeys(calls(), "OPERATION")}
TERMS = ("PROBABILITY", "EXPECTATION", "INDICATOR", "MOMENT", "OPERATION", "EFFECT")
_SIGNS = ("+", "-", "*", "SLASH", "frac")
OPERATORS = (*_SIGNS, "SUM", "INTEGRAL", "NAMED", "FUNCTION", *TERMS)
SUMS = ("sum", "Sum", "Σ")
GLUED = re.compile(r"([a-z]|[0-9]*\.?[0-9]+)([PE])")
_TAKE_BRACES = ("_", "frac", "argument", "do", "BAR")
END = Token("$END", "", 0, 0)


@dataclass(slots=True)
class Contents:
    """A summary of what one pair of brackets holds, at any depth unless a field says otherwise."""

    arithmetic: bool = False
    term: bool = False
    """Whether the brackets hold a term such as `P(...)`, `E[...]` or a defined name."""
    variables: frozenset[str] = frozenset()
    """The first few variables that are named in the brackets."""
    operates: bool = False
    """Whether there is an arithmetic operator outside any inner brackets."""
    equals: bool = False
    """Whether there is an equals sign or an inequality outside any inner brackets."""
    relates: bool = False
    """Whether there is an equals sign or an inequality at any depth."""
    bar: bool = False
    """Whether there is a conditioning bar outside any inner brackets."""


def contents_of(tokens: list[Token], names: Names, defined: set[str]) -> dict[int, Contents]:
    """Map the `id` of each opening bracket to a summary of what it holds.

    `defined` has the names that a `where` clause defines.
    """
    found: dict[int, Contents] = {}
    opened = [Contents()]
    for before, token, after in zip([END, *tokens], tokens, tokens[1:], strict=False):
        inside = opened[-1]
        if token.type in OPENING:
            found[id(token)] = Contents()
            opened.append(found[id(token)])
        elif token.type in CLOSING and len(opened) > 1:
            outside = opened[-2]
            outside.arithmetic |= inside.arithmetic
            outside.term |= inside.term
            outside.relates |= inside.relates
            outside.variables |= inside.variables if len(outside.variables) < 8 else set()
            opened.pop()
        elif token.type == "WORD":
            stem = token.text.partition("_")[0]
            if after.type in OPENING or after.type == "_":
                is_head = stem in (*HEADS, *SUMS, *defined) or stem.lower() in BUILT_IN
                if is_head or (stem, after.type) == ("1", "[") or GLUED.fullmatch(stem):
                    inside.term = True
                    # In a mean, the E of Y(1, E(0)) is a variable if the graph has one.
                    inside.arithmetic |= not names.knows(stem)
            is_wanted = token.form != "numeral" and len(inside.variables) < 8
            if is_wanted and stem in names.matches(stem):
                inside.variables |= {stem}
        elif token.type != ",":
            is_sign = token.type == "-" and before.type in (*OPENING, ",", "=")
            is_level = is_sign and after.form == "numeral"
            inside.arithmetic |= token.type in OPERATORS and not is_level
            inside.operates |= token.type in _SIGNS and not is_level
            inside.term |= token.type in ("NAMED", "FUNCTION", *TERMS)
            inside.equals |= token.type in ("=", "RELATION")
            inside.relates |= inside.equals
            inside.bar |= token.type == "|"
    return found


def without_grouping(tokens: list[Token]) -> list[Token]:
    """Drop the braces that only guide LaTeX's layout: `{}`, `{X}` and `\\substack{...}`."""
    kept: list[Token] = []
    opened: list[tuple[int, str]] = []
    after = ""
    for token in tokens:
        role, after = after, token.type
        if token.type == "{":
            opened.append((len(kept), role))
            if role == "substack":
                continue
        elif token.type == "}" and opened:
            at, role = opened.pop()
            after = "argument" if role == "frac" else "}"
            needed = role in _TAKE_BRACES or kept[at : at + 1] == []
            needed |= role == "|" and len(kept) == at + 1  # nothing is given
            if role == "substack":
                continue
            if not needed and len(kept) - at <= 2 and kept[at].text == "{":
                del kept[at]
                continue
        elif token.type == "WORD" and role == "do":  # \hat x
            kept += [replace(token, type="{"), token, replace(token, type="}")]
            continue
        elif token.type == "empty":
            kept += [replace(token, type="{"), replace(token, type="}")]
            continue
        if token.type != "substack":
            kept.append(token)
    return kept


def defined_in(tokens: list[Token]) -> set[str]:
    """Return the names that the `where` clause among `tokens` defines."""
    names: set[str] = set()
    if any(token.text == "where" for token in tokens):
        depth = 0
        for token, name, bracket in zip(tokens, tokens[1:], tokens[2:], strict=False):
            depth += (token.type in OPENING) - (token.type in CLOSING)
            starts = token.text == "where" and token.form != "quoted"
            continues = names and token.type in (";", ",")
            if not depth and (starts or continues) and (name.type, bracket.type) == ("WORD", "("):
                names.add(name.text)
    return names
