"""Finding the names that a header defines or declares, and Greek letters, among the tokens.

Each name becomes one token, so that no later stage takes its subscript for an intervention. A label
is a Greek argument that only tells functions apart, as the α of `e(X, α)` does.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from causalsym.syntax.names import Definition, Names, is_greek
from causalsym.syntax.source import CLOSING, OPENING, ParseFault, Token, clipped, two_readings
from causalsym.syntax.textbook.indices import without_unit_index
from causalsym.syntax.textbook.spelling import (
    Spelling,
    spellings,
    type_at,
    with_script,
)
from causalsym.syntax.textbook.values import is_opposite
from causalsym.syntax.trees import Branch

_LONGEST_CALL = 400
_OPERATORS = ("+", "-", "*", "SLASH", "frac", "SUM", "|", "RELATION")
_GLUED = re.compile(r"[A-Z]_[a-z0-9](?=[A-Z])")


def arguments_at(
    tokens: Sequence[Token], at: int, names: Names, *, is_function: bool = False
) -> tuple[list[list[Token]], tuple[str, ...], int] | None:
    """Read the bracket at `tokens[at]` as arguments: (values, labels, index after the bracket).

    The result is None if there is no bracket or it holds arithmetic. With `is_function`, the other
    arm `1-a` counts as a value.
    """
    if type_at(tokens, at) not in ("(", "["):
        return None
    groups: list[list[Token]] = [[]]
    depth, bars = 0, list[str]()
    for end in range(at + 1, min(len(tokens), at + _LONGEST_CALL)):
        token = tokens[end]
        depth += (token.type in OPENING) - (token.type in CLOSING)
        is_sign = token.type == "-" and tokens[end - 1].type in (*OPENING, ",", "=")
        is_sign |= is_function and not depth and is_opposite(tokens, end - 1, names)
        if depth < 0:
            labels = [_label(group, names) for group in groups]
            values = [group for group, label in zip(groups, labels, strict=True) if not label]
            return values, (*filter(None, labels), *bars), end + 1
        if token.type == "|" and not depth and groups[-1] and not bars:
            # Its place is a label, so that g(a | x) is another function than g(a, x).
            bars.append(f"|{len(groups)}")
            groups.append([])
            continue
        if token.type in _OPERATORS and not is_sign and tokens[end - 1].type != "_":
            return None
        if not depth and token.type in (",", ";"):
            groups.append([])
        else:
            groups[-1].append(token)
    return None


def _label(group: list[Token], names: Names) -> str:
    """Return the Greek name that makes up the argument `group`, or "" if it is anything else."""
    found = spellings(group, 0) if group else []
    is_label = found and found[0].end == len(group) and is_greek(found[0].base)
    return found[0].name if is_label and not names.has(found[0].text) else ""


def merge_names(tokens: list[Token], names: Names) -> list[Token]:
    """Merge each name into one token: NAMED, FUNCTION, a Greek word, or the P of a distribution.

    The conditions of a named distribution are added inside its brackets.
    """
    if names.definitions or any("_" in token.text for token in tokens):
        pairs = zip([None, *tokens], tokens, strict=False)
        tokens = [part for pair in pairs for part in _split_glued_word(*pair, names)]
    if not names.definitions and all(
        (t.text.isascii() or t.type == "⫫") and t.type != "ACCENT" for t in tokens
    ):
        return tokens
    tokens = _with_powers_last(tokens)
    found: list[Token] = []
    closers: list[tuple[int, list[Token]]] = []
    """For each named distribution that is open: its depth, and the conditions that it adds."""
    depth = at = 0
    bars: set[int] = set()
    while at < len(tokens):
        token = tokens[at]
        is_script = bool(found) and found[-1].type == "_"
        new, end = (None if is_script else _name_at(tokens, at, names)) or ([token], at + 1)
        if token.form == "numeral" and "e" in token.text and "e" in names.definitions:
            spaced = token.text.replace("e", " e ")
            raise two_readings(token, token.text, spaced, token.text.upper())
        if token.type == "ACCENT" and new[0] is token:
            raise ParseFault(
                token, "this accent is on no name that a let: or parameters: line gives"
            )
        if new[0].type == "DISTRIBUTION":
            given = [replace(t, start=token.start, end=token.end) for t in new[1:]]
            closers.append((depth, given))
            new = [replace(new[0], type="PROBABILITY", text="P")]
        bars.update([depth] if token.type == "|" else [])
        if token.type in CLOSING and closers and closers[-1][0] == depth - 1:
            sign = "," if depth in bars else "|"
            new = [replace(token, type=sign, text=sign), *closers.pop()[1], token]
        bars.difference_update([depth] if token.type in CLOSING else [])
        depth += (token.type in OPENING) - (token.type in CLOSING)
        found += new
        at = end
    return found


def _with_powers_last(tokens: list[Token]) -> list[Token]:
    """Rewrite `σ^2_1` as `σ_1^2`, which prints alike."""
    tokens = list(tokens)
    for at in range(len(tokens) - 3, -1, -1):
        sign = tokens[at + 1]
        if not (sign.text == "^" and is_greek(tokens[at].text)):
            continue
        word, below = tokens[at + 2], replace(sign, text="_")
        if glued := re.fullmatch(r"([0-9])_(\w+)", word.text):
            form = "numeral" if glued[2].isdigit() else "bare"
            power = replace(word, text=glued[1], form="numeral", marks="")
            tokens[at + 1 : at + 3] = below, replace(word, text=glued[2], form=form), sign, power
            continue
        above = with_script(tokens, Spelling("", end=at + 1))
        if above and above.above.isdigit() and (both := with_script(tokens, above)):
            tokens[at + 1 : both.end] = tokens[above.end : both.end] + tokens[at + 1 : above.end]
    return tokens


def _split_glued_word(before: Token | None, word: Token, names: Names) -> list[Token]:
    """Split a word that runs several factors together, such as `D_iY_i`, `aX` or `Yw`."""
    if word.form != "bare" or word.type != "WORD" or len(word.text) < 2:
        return [word]
    has_digit = word.text[0].isdigit()
    named = replace(word, text=word.text[1:]) if has_digit else word
    if not (before and before.type == "_") and (
        _has_coefficient(named, names) or _ends_in_name(named, names)
    ):
        form = "numeral" if has_digit else "bare"
        first = replace(word, text=word.text[0], end=word.start + 1, marks="", form=form)
        return [
            first,
            *_split_glued_word(first, replace(word, text=word.text[1:], start=first.end), names),
        ]
    glued = _GLUED.match(word.text)
    after_sign = before and before.text == "_" and re.match("[a-z0-9][A-Z](?:$|_)", word.text)
    if not (glued or after_sign) or names.knows(word.text) or word.text[:2] in ("G_", "P_", "E_"):
        return [word]
    if glued and word.text[2] != "i":
        return [word]
    length = 3 if glued else 1
    form = "numeral" if word.text[0].isdigit() else "bare"
    first = replace(word, text=word.text[:length], end=word.start + length, marks="", form=form)
    rest = replace(word, text=word.text[length:], start=word.start + length)
    return [first, *_split_glued_word(first, rest, names)]


def _ends_in_name(word: Token, names: Names) -> bool:
    """Whether `word` is a run such as `Yw`: variables, then a letter that the header defines."""
    found = re.fullmatch("([A-Z]{1,3})([a-z])(_?[0-9i])?", word.text)
    if not found or word.text in ("Pr", "Do") or names.has(word.text):
        return False
    if any(name.startswith(found[1] + found[2]) for name in names.definitions):
        return False
    is_named = any(name.partition("_")[0].rstrip("01") == found[2] for name in names.definitions)
    return is_named and (names.graph is None or all(map(names.knows, found[1])))


def _has_coefficient(word: Token, names: Names) -> bool:
    """Whether `word` is a short product such as `aX` or `ac` that starts with a declared number."""
    stem, text = word.text.partition("_")[0], word.text
    if not re.fullmatch("[a-z]{1,3}[A-Z]{0,2}", stem) or len(stem) < 2 or word.lowered:
        return False
    if stem in ("do", "pr", "if", "in") or names.has(text) or names.has(stem):
        return False
    if any(name.startswith(stem) for name in names.definitions):
        return False
    numbers = [any(not d.formals for d in names.definitions.get(letter, ())) for letter in stem]
    known = {*(names.graph.rank if names.graph else names.letters), "E", "P"}
    is_value = len(stem) == 2 and stem[0] != "d" and stem[1].upper() in known - {"E", "P"}
    return numbers[0] and (
        is_value or all(n or x in known for n, x in zip(numbers, stem, strict=True))
    )


def _name_at(tokens: Sequence[Token], at: int, names: Names) -> tuple[list[Token], int] | None:
    """Return the tokens for a defined or Greek name at `tokens[at]`, and its end; else None."""
    options = spellings(tokens, at)
    for spelling in options:
        whole = replace(tokens[at], end=tokens[spelling.end - 1].end, marks="", lowered=False)
        if found := _defined_name_at(tokens, spelling, whole, names):
            return found
    if not options or tokens[at].form == "quoted":
        return None
    # A number above a Greek letter is a power.
    spelling = options[-1] if options[0].above.lstrip("{-").rstrip("}").isdigit() else options[0]
    if names.knows(spelling.text) or names.knows(spelling.base):
        return None
    functions = names.definitions.get(spelling.name)
    if functions and (is_greek(spelling.base) or spelling.base.upper() not in names.letters):
        shapes = "  or  ".join(function.shape for function in functions)
        raise ParseFault(tokens[at], f"{clipped(spelling.name)} is defined as  {shapes}")
    if not is_greek(spelling.base):
        return None
    if options[0] is not spelling and (bracket := arguments_at(tokens, options[0].end, names)):
        _refuse_arguments(tokens[at], options[0], bracket[0], names)
    _refuse_near_miss(tokens[at], spelling, names)
    end = tokens[spelling.end - 1].end
    return [
        Token("WORD", spelling.text, tokens[at].start, end, spelling.marks, "greek")
    ], spelling.end


def _defined_name_at(
    tokens: Sequence[Token], spelling: Spelling, whole: Token, names: Names
) -> tuple[list[Token], int] | None:
    """Match `spelling` and its arguments to a definition. Return the new tokens and their end.

    The result is None if no definition fits. `whole` is a token that spans the name.
    """
    known: list[tuple[Definition, list[list[Token]]]] = []
    plain = spelling._replace(below="")
    # A Latin name or a random variable may be written with the unit's index or without.
    others = [plain if spelling.below == "i" else spelling._replace(below=spelling.below or "i")]
    for option in [spelling, *others]:
        is_free = option is spelling or not is_greek(spelling.base)
        known += [(d, []) for d in names.definitions.get(option.name, ()) if is_free or d.is_random]
    if spelling.below:
        lowered = [[token] for token in spelling.lowered if token.type == "WORD"]
        for found in names.definitions.get(f"{plain.name}_", ()):
            is_run = len(lowered) < sum(formal.within == "below" for formal in found.formals)
            known.append((found, [[t] for t in _letter_by_letter(spelling)] if is_run else lowered))
    if not known:
        return None
    is_function = all(len(found.formals) > len(lowered) for found, lowered in known)
    bracket = arguments_at(tokens, spelling.end, names, is_function=is_function)
    for values, labels, end in [*filter(None, [bracket]), ([], (), spelling.end)]:
        for found, lowered in known:
            if found.given is not None and type_at(tokens, spelling.end) in OPENING:
                return [replace(whole, type="DISTRIBUTION"), *found.given], spelling.end
            if found.given is None and (len(found.formals), found.labels) == (
                len(lowered + values),
                labels,
            ):
                is_fixed = found.is_parameter or found.is_constant
                if is_fixed and spelling.below == "i" and not lowered and "_i" not in found.name:
                    raise names.varying_parameter(whole, spelling.name, found)
                if bracket and end == spelling.end:
                    _refuse_arguments(whole, spelling, bracket[0], names)
                name = replace(whole, type="FUNCTION" if found.formals else "NAMED", text=found.key)
                return _call(name, lowered + values) if found.formals else [name], end
    return None


def _refuse_near_miss(at: Token, spelling: Spelling, names: Names) -> None:
    """Refuse an undeclared Greek name that nearly spells a defined one, as `σ` does `σ^2`."""
    alike = [
        f"{spelling.name}^2",
        spelling._replace(below=spelling.above, above=spelling.below).name,
    ]
    alike += [spelling.base] * (spelling.below == "i")
    for found in (found for name in alike for found in names.definitions.get(name, ())):
        name = clipped(spelling.name)
        other = f"parameters: {name} (another number)"
        if spelling.below == "i":
            other = f"variables: {name} (it differs between units)"
        raise two_readings(at, name, found.shape, other)


def _refuse_arguments(at: Token, name: Spelling, values: list[list[Token]], names: Names) -> None:
    """Refuse `π(X)` where π is a number, since the bracket is more likely an argument than a
    factor.
    """
    tokens = [token for value in values for token in value]
    has_term = any(t.type in ("(", "[") or t.text in names.definitions for t in tokens)
    is_product = len(values) == 1 and any(
        a.type in ("WORD", "}") and b.type == "WORD" for a, b in pairwise(tokens)
    )
    if tokens and not (has_term or is_product):
        shown = clipped(name.name)
        function = f"a let: or parameters: line for {shown}(X)"
        if shown[0].isupper() and names.treatments:
            value = names.treatments[0].lower()
            function = f"a line  let: {shown}({value}) = ...  in terms of potential outcomes"
        raise two_readings(at, f"{shown}(...)", f"{shown} * (...)", function)


def _call(name: Token, values: list[list[Token]]) -> list[Token]:
    """Return the tokens of `name(value, value, ...)`."""

    def sign(kind: str) -> Token:
        return Token(kind, kind, name.end, name.end, form="other")

    listed = [token for value in values for token in (sign(","), *value)][1:]
    return [name, sign("("), *listed, sign(")")]


def declared(tokens: Sequence[Token], names: Names, body: Sequence[Token] | None) -> list[Token]:
    """Return the left side of a definition, or a list of parameters, as tokens for header.lark.

    A subscript holds the first arguments if the definition's `body` uses its symbols, as in
    `μ_z(X)` and `p_{am}`. Parameters have None for a body.
    """
    found: list[Token] = []
    tokens, at = _with_powers_last(list(tokens)), 0
    while at < len(tokens):
        if not (options := spellings(tokens, at)):
            found, at = [*found, tokens[at]], at + 1
            continue
        spelling, first = options[0], tokens[at]
        values, labels, at = arguments_at(tokens, spelling.end, names) or ([], (), spelling.end)
        lowered = _letter_by_letter(spelling)
        is_short = re.fullmatch(
            r"\(?(?:[a-hj-z]|(?:[a-hj-z](?:_?[0-9])?['*]*,?){2,3})\)?", spelling.below
        )
        letters = {token.spelled for token in lowered} if is_short else set()
        if body is None:
            is_used = bool(values) and all(
                letter.rstrip("'*").upper() in names.letters for letter in letters
            )
        else:
            is_used = letters <= _symbols_in(body, names)
        is_argument = is_used and 0 < len(letters) == len(lowered)
        name = spelling._replace(below="").name + "_" if is_argument else spelling.name
        inside = [replace(token, within="below") for token in lowered] * is_argument
        for value in (without_unit_index(value, names) for value in values):
            inside += value[-1:] if [token.type for token in value[1:-1]] == ["="] else value
        inside += [replace(first, type="LABEL", text=label) for label in labels]
        head = replace(first, type="NAME", text=name)
        found += _call(head, [[token] for token in inside]) if inside else [head]
    return found


def _letter_by_letter(name: Spelling) -> list[Token]:
    """Split a name's subscript into single characters: a and 1 for `p_{a1}`. `a_1` stays whole."""
    words = [token for token in name.lowered if token.type == "WORD"]
    found = []
    for word in words:
        parts = re.findall("[a-z]_[0-9]|.", word.underscored)
        for place, text in enumerate(parts, 1):
            form, marks = (
                "numeral" if text.isdigit() else "bare",
                word.marks * (place == len(parts)),
            )
            found.append(replace(word, text=text, form=form, marks=marks, lowered=False))
    return found


def _symbols_in(body: Sequence[Token], names: Names) -> set[str]:
    """Return the words of a definition's body, and the arguments that it writes as subscripts."""
    found = {part for word in body for part in (word.underscored, *word.text.split("_"))}
    found.update(word.text[-1:] + word.marks for word in body if word.marks)
    for name in (name for at in range(len(body)) for name in spellings(body, at)):
        if f"{name._replace(below='').name}_" in names.definitions:
            found.update(token.spelled for token in _letter_by_letter(name))
    return found


def definition_of(name: Token, formals: Branch | None) -> Definition:
    """Return a `Definition` with no body yet, from the parsed name and formal arguments."""
    listed: list[Token] = formals.children if formals else []
    labels = tuple([token.text for token in listed if token.type == "LABEL"])
    return Definition(name.text, [token for token in listed if token.type != "LABEL"], labels)
