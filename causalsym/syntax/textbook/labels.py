"""Recognising variables whose names include a script or an accent: `Y_{post}`, `X^{obs}`.

Such a decoration is part of the name if the graph or a `variables:` line has that spelling. This
runs before any label, index or accent is dropped, or read as an intervention.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from unicodedata import normalize

from causalsym.syntax.glued import split_run
from causalsym.syntax.names import GLUED_INDEX, Names, is_greek
from causalsym.syntax.source import Token, two_readings
from causalsym.syntax.textbook.spelling import Spelling, spellings

_PERIODS = ("pre", "post")
_IN_WORDS = str.maketrans(
    {"\u0302": "hat", "\u0303": "tilde", "\u0305": "bar", "*": "star", "'": "prime"}
)
_UNIT = re.compile("^i[,_]|[,_]i$|^i$|^i(?=[0-9]+$|t$)|(?<=[0-9])i$")


def merge_decorated_variables(
    tokens: list[Token], names: Names, *, declares: bool = False
) -> list[Token]:
    """Merge a name and its decoration into one word wherever a variable is spelled that way.

    `declares` says that the tokens are a `variables:` line, whose decorated names are new
    variables.
    """
    tokens = tokens if declares else [_restore_subscript(token, names) for token in tokens]
    spelled_apart = {token.text for token in tokens if token.form in ("whole", "quoted")}
    found: list[Token] = []
    at = 0
    while at < len(tokens):
        token, at = tokens[at], at + 1
        is_scripted = "_" in token.underscored or (at < len(tokens) and tokens[at].type == "_")
        is_name = token.type == "WORD" and token.form != "quoted" and (is_scripted or token.marks)
        options = spellings(tokens, at - 1) if is_name or token.type in ("do", "ACCENT") else []
        for name in () if any(o.name in names.definitions for o in options) else options:
            if spelled := _known_variable(token, name, names, spelled_apart) or _labelled_variable(
                token, name, names, declares
            ):
                end, at = tokens[name.end - 1].end, name.end
                form = "whole" if declares else "bare"
                token = Token("WORD", spelled[0], token.start, end, spelled[1], form)
                break
        found.append(token)
    return found


def _restore_subscript(word: Token, names: Names) -> Token:
    """Rewrite `Y1i` as `Y_1i`: text copied from a PDF has its subscripts on the line."""
    found = word.form == "bare" and word.text in names.glued and GLUED_INDEX.fullmatch(word.text)
    if not found or names.graph is not None or names.has("I") or names.is_known(word.text):
        return word
    if names.has(word.text) or names.has(f"{found[1]}i"):
        return word
    return replace(word, text=f"{found[1]}_{found[2]}")


def _known_variable(
    at: Token, name: Spelling, names: Names, spelled_apart: Collection[str]
) -> tuple[str, str] | None:
    """Return the known variable that the decorated `name` spells and any other marks, or None."""
    if at.underscored == name.text and name.below and names.knows(at.text):
        return None
    letters = normalize("NFD", name.base)
    plain = letters if at.type == "WORD" else letters[:-1]
    base = normalize("NFC", plain) + letters[len(plain) :].translate(_IN_WORDS)
    is_marked = bool(name.marks) and not names.knows(name.name)
    for marks in (name.marks, "")[not is_marked :]:
        for below in dict.fromkeys([name.below, _UNIT.sub("", name.below)]):
            scripts = [script for script in (below, name.above) if script]
            if not (scripts or marks or plain != letters):
                continue
            for order in (scripts, scripts[::-1]):
                if found := names.spelled_like("".join([base, *order, marks.translate(_IN_WORDS)])):
                    chosen = _choose_variable(
                        at, name._replace(below=below), found, bool(marks), names, spelled_apart
                    )
                    return (chosen, "" if marks else name.marks) if chosen else None
    return None


def _choose_variable(
    at: Token,
    name: Spelling,
    found: Sequence[str],
    is_marked: bool,
    names: Names,
    spelled_apart: Collection[str],
) -> str | None:
    """Return the variable among `found` that `name` means, or None to keep its usual reading.

    The usual reading is a power, an intervention or a marked symbol. Ambiguity is refused or
    doubted. `spelled_apart` has the names that the text puts in quotes or in `\\text`.
    """
    exact = names.matches(name.text)
    same = [other for other in found if other in exact] or found
    script, has_base = name.above or name.below, names.has(name.base)
    if names.graph is not None and script and at.type == "WORD" and not is_marked:
        if script.isdigit() and (script.strip("01") if name.above else exact):
            return None  # A power, or the digits of a name, which are read later.
        is_numbered = script.isdigit() and not name.above and len(script) == 1
        if _may_set(script, at, names) and not (is_numbered or (name.above and name.below)):
            if not has_base:
                return same[0] if exact and not name.above else None
            readings = f'"{same[0]}" (the variable)', f"{name.base}({script})"
            fault = two_readings(at, name.text, *readings)
            # A text that spells the variable in another way means the counterfactual here.
            if name.above or (exact and same[0] not in spelled_apart):
                raise fault
            names.doubt(fault)
            return None
    is_listed = is_marked and name.base.upper() in names.in_lower_case
    if (is_marked or at.type == "do") and name.base.islower() and not is_listed:
        usual = f"{name.base}{name.marks} with another name for {same[0]}"
        usual = usual if is_marked else "do(...)"
        fault = two_readings(at, name.name, names.symbol(same[0]).name, usual)
        if not is_marked:
            raise fault
        names.doubt(fault)  # A symbol is printed like this, and must read back.
        return None
    if same[1:]:
        raise two_readings(at, name.name, f'"{same[0]}"', f'"{same[1]}"')
    return same[0] if names.graph is not None else names.listed.get(same[0], same[0])


def _may_set(script: str, at: Token, names: Names) -> bool:
    """Whether a script may be an intervention, as those of `Y^1` and `Y_{xz}` are."""
    if "=" in script or any(script in own for own in names.levels.values()):
        return True
    parts = (part.lstrip("0123456789.") for part in script.split(","))
    words = [Token("WORD", part, at.start, at.end) for part in parts if part]
    return all(names.knows(w.text) or split_run(names, w, in_braces=True)[1:] for w in words)


def _labelled_variable(
    at: Token, name: Spelling, names: Names, declares: bool
) -> tuple[str, str] | None:
    """With no graph, return the variable that a word label makes, and its marks; or None.

    `Y_{old}` is a variable if a `variables:` line has it. `Y_{pre}` and `Y_{post}` need no line.
    """
    if names.graph is not None or at.type != "WORD" or is_greek(name.base):
        return None
    below = _UNIT.sub("", name.below)
    is_variable = name.base.isupper() or name.base.upper() not in names.letters
    if declares and name.marks in ("*", "'") and is_variable and not (below or name.above):
        return f"{name.base}_{name.marks.translate(_IN_WORDS)}", ""
    is_word = declares and len(name.above) > 1 and name.above.isalpha()
    label = "_".join(filter(None, [below, name.above]))
    if not label or label.strip("i_,").isdigit() or (name.above and not is_word):
        return None
    # A printed y_t would read back as a counterfactual. Braces get it quoted.
    is_braced = len(name.base) == 1 and len(label) < 3
    text = f"{name.base}_{{{label}}}" if is_braced else f"{name.base}_{label}"
    is_level = any(label in levels for levels in names.levels.values()) or names.has(label)
    if names.treatments and label in _PERIODS and not (is_level or names.has(name.base)):
        is_outcome = len(name.base) == 1 and name.base in names.letters
        names.declared.update(names.matches(text) if is_outcome else ())
    return (text, name.marks) if declares or names.has(text) else None


def with_treatment_symbols(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite the t of `Y(t)` under `treatment: Z` as `z*`; see `Names.stand_ins`."""
    found = []
    for token in tokens:
        if token.type == "WORD" and token.form == "bare" and token.text in names.stand_ins:
            marks = names.stand_ins[token.text] + token.marks
            token = replace(token, text=names.treatments[0].lower(), marks=marks)
        found.append(token)
    return found


def capitalize_variables(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite the u of `variables: u` as U, so that it is read as a variable and not a symbol."""

    def stem(token: Token) -> str:
        return token.underscored.partition("_")[0]

    return [
        replace(token, text=token.text[0].upper() + token.text[1:])
        if names.in_lower_case
        and (token.type, token.form, token.marks) == ("WORD", "bare", "")
        and any(names.matches(x)[0] in names.in_lower_case for x in (token.text, stem(token)))
        else token
        for token in tokens
    ]
