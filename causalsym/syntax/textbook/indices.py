"""Dropping scripts that are no interventions: the unit's index in `Y_i`, and `Y^{obs}`."""

import re
from dataclasses import replace

from causalsym.syntax.names import SHORT, Names, has_unit_index
from causalsym.syntax.source import ParseFault, Token, two_readings
from causalsym.syntax.textbook.operators import end_at

_KEYWORDS = re.compile(r"[PEpf]|Pr|pr|[Ss]um|Σ")
_INDEXED = re.compile(r"(.+?)_(?:i(?:_?([0-9]+))?|([0-9]+)_?i)")
_LONGEST_NAME = 8
_OBSERVED = re.compile(r"([A-Z][0-9]*)(?:_i)?_obs")


def put_subscripts_first(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite `Y^0_1` as `Y_1^0`, which prints alike."""
    tokens = list(tokens)
    for at in range(len(tokens) - 2, 0, -1):
        if tokens[at].text != "^" or not re.fullmatch("[A-DF-OQ-Z]", tokens[at - 1].spelled):
            continue
        name, sign, word = tokens[at - 1 : at + 2]
        if any(defined.startswith(name.text) for defined in names.definitions):
            continue
        glued = word.form == "bare" and re.fullmatch("([0-9a-z])_([0-9])", word.text)
        if glued and glued[1].isdigit():
            below = replace(name, text=f"{name.text}_{glued[2]}")
            tokens[at - 1 : at + 2] = below, sign, replace(word, text=glued[1], form="numeral")
        elif glued and not (names.has(word.text) or word.text.upper()[::2] in names.habits.timed):
            y, above, digit = name.text, glued[1], glued[2]
            readings = f"{y}_{digit}^{above}", f"{y}^{{{word.text}}}"
            raise two_readings(word, f"{y}^{word.text}", *readings)
        elif (end := end_at(tokens, at + 1)) and [t.text for t in tokens[end : end + 1]] == ["_"]:
            script, last = _simple_script(tokens, end + 1)
            if script and script[0].text != "i":
                tokens[at:last] = *tokens[end:last], *tokens[at:end]
    return tokens


def without_unit_index(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite `Y_i(1)` as `Y(1)`, `Y_{1i}` as `Y_1`, and `Y^{obs}` as `Y`.

    If I is a variable, `Y_i` is a counterfactual and stays.
    """
    kept: list[Token] = []
    dropped: Token | None = None
    at = 0
    while at < len(tokens):
        token, at = tokens[at], at + 1
        if token.type == "_" and _follows_name(kept):
            script, end = _simple_script(tokens, at)
            rest = [part for word in script for part in _strip_index(word, script, names)]
            if script and rest != script:
                _refuse_merging(kept, "obs" if script[0].text == "obs" else "i", names)
                dropped, at = dropped or token, end
                _append_script(kept, token, rest, tokens[end - 1], names)
                continue
            if token.text == "_" and len(script) == 1 and _join_digits(kept, script[0], names):
                kept[-1].end, at = tokens[end - 1].end, end
                continue
        elif token.type == "WORD" and token.form == "bare" and "_" in token.text:
            following = tokens[at].type if at < len(tokens) else ""
            if (plain := _without_suffix(token, kept, following, names)) is not token:
                _refuse_merging([plain], "obs" if token.text.endswith("obs") else "i", names)
                token, dropped = plain, dropped or token
        elif token.form == "greek" and has_unit_index(token.text) and not names.has(token.text):
            stem = token.text.removesuffix("_i")
            token = replace(token, text=stem) if names.has(stem) else token
        elif token.type == "}" and _ends_in_shifted_index(kept, names):
            del kept[-2:]
        kept.append(token)
    if dropped and not names.has("I"):
        for token in kept:
            if token.form == "bare" and token.text in ("i", "sum_i", "Sum_i", "Σ_i"):
                advice = "write a mean over units as E[...], or add a graph: line that has I"
                raise ParseFault(token, f"i is a unit's index here, and so has no values; {advice}")
    return kept


def _refuse_merging(before: list[Token], label: str, names: Names) -> None:
    """Refuse to drop `label` from the last name if that would hide a variable such as `Y_obs`."""
    recent = before[-_LONGEST_NAME:]
    at = len(recent) - 1
    # The name stands before any other script, and may be in braces.
    while at > 0 and (recent[at].type != "WORD" or _is_in_script(recent, at)):
        at -= 1
    word = recent[at]
    for stem in dict.fromkeys([word.text, word.underscored.partition("_")[0]]):
        for suffix in (label, "observed") if label == "obs" else (label,):
            for other in names.spelled_like(stem + suffix):
                raise two_readings(word, f"{stem} with {label}", f'"{other}"', f"{stem} alone")


def _is_in_script(tokens: list[Token], at: int) -> bool:
    """Whether `tokens[at]` is the first token of a subscript or a superscript."""
    types = [token.type for token in tokens[max(at - 2, 0) : at]]
    return types[-1:] == ["_"] or types == ["_", "{"]


def _ends_in_shifted_index(before: list[Token], names: Names) -> bool:
    """Whether the tokens end as `Y_{s-1,i` does, with s a value of the treatment."""
    texts = [token.text for token in before[-7:]]
    is_shifted = texts[:2] == ["_", "{"] and texts[-2:] == [",", "i"] and len(texts) == 7
    return is_shifted and texts[3] in "+-" and names.is_treatment(texts[2]) and not names.has("I")


def _follows_name(before: list[Token]) -> bool:
    """Whether a script after the tokens `before` belongs to a variable, not to a sum, P or E."""
    if not before or before[-1].type not in ("WORD", "}", ")"):
        return False
    return before[-1].type != "WORD" or not _KEYWORDS.fullmatch(before[-1].text)


def _simple_script(tokens: list[Token], at: int) -> tuple[list[Token], int]:
    """Return the tokens and the end of the script at `at`, if it has only words and commas.

    Any other script gives no tokens.
    """
    if at < len(tokens) and tokens[at].type == "WORD":
        return [tokens[at]], at + 1
    if at < len(tokens) and tokens[at].type == "{":
        end = at + 1
        while end < len(tokens) and tokens[end].type in ("WORD", ","):
            end += 1
        if end < len(tokens) and tokens[end].type == "}":
            return tokens[at + 1 : end], end + 1
    return [], at


def _strip_index(word: Token, script: list[Token], names: Names) -> list[Token]:
    """Return what is left of one word of `script` without the index i or the label obs."""
    text = word.text
    if word.form == "quoted" or word.marks or names.has(text) or len(script) > 20:
        return [word]
    if text == "obs" and len(script) == 1:
        return []
    if word.form != "bare" or "i" not in (text[0], text[-1]) or names.has("I"):
        return [word]
    rest = text[1:] if text[0] == "i" else text[:-1]
    others = [rest, *(other.text for other in script if other is not word)]
    # The t of Y_{it} is a time, unless it is known to be a value of the treatment.
    if not all(part in ("", ",") or part.isdigit() or names.is_treatment(part) for part in others):
        return [word]
    form = "numeral" if rest.isascii() and rest.isdigit() else "bare"
    return [replace(word, text=rest, form=form)] if rest else []


def _append_script(
    kept: list[Token], sign: Token, rest: list[Token], last: Token, names: Names
) -> None:
    """Append to `kept` the script `rest` that is left once the unit's index is dropped."""
    words = [word for word in rest if word.type == "WORD"]
    if not words or (sign.text == "_" and len(words) == 1 and _join_digits(kept, words[0], names)):
        kept[-1] = replace(kept[-1], end=last.end)
    else:
        kept += [sign, replace(sign, type="{", text="{"), *words, replace(last, type="}", text="}")]


def _join_digits(kept: list[Token], digits: Token, names: Names) -> bool:
    """Merge `digits` into the last kept word if that spells a name, and return whether it does.

    So `\\text{dose}_{1}` becomes the variable dose1.
    """
    base = kept[-1]
    if base.type != "WORD" or digits.form != "numeral" or not digits.text.isdigit():
        return False
    spellings = [base.text + digits.text, f"{base.text}_{digits.text}"]
    differential = re.fullmatch("d[a-z]", base.text) and not names.knows(base.text)
    text = next(filter(names.knows, spellings), spellings[0] if differential else "")
    if not text and names.graph is None and len(base.text) == 1 and base.text.isalpha():
        text = spellings[1]
    if text:
        kept[-1] = replace(base, text=text, form="bare", marks=base.marks + digits.marks)
    return bool(text)


def _without_suffix(word: Token, before: list[Token], following: str, names: Names) -> Token:
    """Return `word` without a unit's index that is typed as part of it, as in `D_i` and `Y_1i`."""
    if names.has(word.text):
        return word
    if (observed := _OBSERVED.fullmatch(word.text)) and not names.has("obs"):
        stem, digits = observed[1], None
    elif (found := _INDEXED.fullmatch(word.text)) and not names.has("I"):
        stem, digits = found[1], found[2] or found[3]
    else:
        return word
    text = f"{stem}_{digits}" if digits else stem
    if text.isascii() and text.isdigit() and before and before[-1].type == "_":  # Y^1_i
        return replace(word, text=text, form="numeral")
    if names.graph is None and _KEYWORDS.fullmatch(stem):
        return word
    if names.graph is not None and not any(map(names.knows, (text, stem, stem.partition("_")[0]))):
        return word
    # After an equals sign a word is a level, unless it spells the variable as in X_i = x_i.
    is_value = len(before) > 1 and before[-1].type == "=" and following not in ("(", "_")
    name = next(iter(names.matches(stem.partition("_")[0])), "")
    is_variable = name in names.in_lower_case or (stem[0].isupper() and bool(SHORT.fullmatch(stem)))
    is_variable &= not any(word.text in levels for levels in names.levels.values())
    if (
        is_value
        and not is_variable
        and set(names.matches(stem)) != set(names.matches(before[-2].text))
    ):
        return word
    return replace(word, text=text)
