"""Reading values that are numbered or computed: `x_1`, `Y(t-1)`, `Y^{1-a}`, and partial sums.

A numbered value is read as a symbol whose marks are `_1`. Where it stands for a level,
`Names.numbered` says so, and the level is put in once the text has been read. For a binary
treatment, `1-a` is called the opposite arm.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from causalsym.language.expressions import Sum, add, free_symbols, written_size
from causalsym.language.terms import Expr, Literal, Symbol, Value
from causalsym.syntax.brackets import HEADS, OPERATORS
from causalsym.syntax.names import Names
from causalsym.syntax.own_values import put
from causalsym.syntax.source import CLOSING, OPENING, ParseFault, Token, two_readings
from causalsym.syntax.textbook.operators import end_at, new_tokens

_NUMBERED = re.compile(r"([a-z])_([0-9])")


def expand_values(tokens: list[Token], names: Names, *, is_step: bool) -> list[Token]:
    """Spell out numbered values, conditions under sums, opposite arms and shifted values.

    `is_step` says that the tokens are one side of a step.
    """
    tokens = _expand_sum_conditions(_mark_numbered_values(tokens, names), names)
    tokens = _expand_opposite_arms(tokens, names)
    return _expand_computed(tokens, names, is_step=is_step) if names.is_derivation else tokens


def _mark_numbered_values(tokens: list[Token], names: Names) -> list[Token]:
    """Read `x_1` as a value of X, where there is no X1 and it cannot be X under a treatment."""
    found = []
    for token in tokens:
        is_scripted = token.lowered or "_" in token.text
        value = is_scripted and token.type == "WORD" and _NUMBERED.fullmatch(token.underscored)
        if (
            value
            and token.form == "bare"
            and not token.marks
            and _is_numbered(value[1], value[2], names)
        ):
            letter, digit = value.groups()
            token = replace(token, text=letter, marks=f"_{digit}", lowered=False)
            levels = names.levels.get(name := names.matches(letter)[0], ())
            level = next((x for x in levels if str(x) in (digit, value[0], letter + digit)), None)
            if level is None:
                lines = f"levels: {name} = 0, 1 (a level)", f"{letter}* (every value)"
                names.doubt(two_readings(token, value[0], *lines))
            else:
                names.numbered[names.symbol(name, token.marks)] = Literal(level)
        found.append(token)
    return found


def _is_numbered(letter: str, digit: str, names: Names) -> bool:
    """Whether `letter_digit` is a numbered value, and not a variable or a potential outcome."""
    text, name = f"{letter}_{digit}", next(iter(names.matches(letter)), "")
    if not (names.is_derivation and name.isupper() and names.has(letter)):
        return False
    if names.has(text) or text in names.definitions or name in names.in_lower_case:
        return False
    if names.graph is None and name not in (*names.treatments, *names.levels):
        return False

    def is_plain(small: str) -> bool:
        is_root = names.has(small) and not names.treatments_before(names.matches(small)[0])
        is_name = any(names.has(f"{small}_{n}") for n in range(10))
        return not is_name and (is_root or small in names.habits.set_numbered)

    # Where no treatment is named, one letter shows what the digits of the others mean.
    letters = [letter] if names.treatments else names.habits.numbered
    return f"{letter}{digit}".upper() not in names.habits.timed and any(map(is_plain, letters))


def _expand_sum_conditions(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite `\\sum_{z != z'}` as `\\sum_z 1[z != z']`."""
    tokens = list(tokens)
    for at in range(len(tokens) - 5, -1, -1):
        if (sign := tokens[at]).type != "SUM":
            continue
        index = tokens[at + 3]
        is_sum = [t.type for t in tokens[at + 1 : at + 5]] == ["_", "{", "WORD", "RELATION"]
        if is_sum and index.text.islower() and (end := end_at(tokens, at + 2)):
            when = (
                *new_tokens(sign, "INDICATOR", "["),
                *tokens[at + 3 : end - 1],
                *new_tokens(sign, "]", "*"),
            )
            if [token.type for token in when[4:-2]] == ["WORD"]:
                _doubt_pairs(index, when[4], tokens[:at], names)
                tokens[at + 3 : end] = replace(index), tokens[end - 1], *when
    return tokens


def _doubt_pairs(index: Token, limit: Token, before: Sequence[Token], names: Names) -> None:
    """Doubt `\\sum_{x < x'}`, which may run over pairs unless an earlier sum binds x'."""
    is_value = limit.text.islower() and bool(names.matches(limit.text))
    is_value &= limit.text not in (*names.definitions, *names.constants)
    is_second = ("'" in limit.marks and not index.marks) if limit.text == index.text else is_value
    sums = (before[at : end_at(before, at + 2)] for at, t in enumerate(before) if t.type == "SUM")
    if is_second and not any(word.key == limit.key for head in sums for word in head):
        one, both = index.spelled, f"{index.spelled}, {limit.spelled}"
        readings = f"sum_<{one}> 1[...] (one index)", f"sum_<{both}> 1[...] (pairs)"
        names.doubt(two_readings(index, "this condition under a sum", *readings))


def _expand_opposite_arms(tokens: list[Token], names: Names) -> list[Token]:
    """Rewrite each term or potential outcome that has `1-a` as a sum over both values of a.

    `Y(a, M(1-a))` becomes `[1[a=1] Y(a, M(A=0)) + 1[a=0] Y(a, M(A=1))]`.
    """
    if not any(is_opposite(tokens, at, names) for at, t in enumerate(tokens) if t.text == "1"):
        return tokens
    tokens, at = list(tokens), 0
    while at < len(tokens) - 2:
        if found := _opposite_in_term(tokens, at, names) or _opposite_in_world(tokens, at, names):
            places, end = found
            value, places = tokens[places[0] + 2], [place - at for place in places]
            names.expansion.spend(end - at)
            one, zero = (_in_arm(tokens[at:end], places, level, names) for level in (1, 0))
            tokens[at:end] = (
                *new_tokens(value, "["),
                *one,
                *new_tokens(value, "+"),
                *zero,
                *new_tokens(value, "]"),
            )
        at += 1
    return tokens


def _opposite_in_term(
    tokens: Sequence[Token], at: int, names: Names
) -> tuple[list[int], int] | None:
    """For a P, an E or a function at `at`, return the index of each `1-a` in it, and its end.

    The result is None if no such term starts there.
    """
    head = tokens[at]
    if head.type == "FUNCTION":
        end = end_at(tokens, at + 1)
        places = [place for place in range(at + 2, end) if is_opposite(tokens, place, names)]
        return (places, end) if places else None
    is_head = head.type in ("PROBABILITY", "EXPECTATION") or head.text in ("P", "Pr", "E")
    if not is_head or names.has(head.text) or tokens[at + 1].type not in ("(", "[", "{"):
        return None
    end = end_at(tokens, at + 1)
    if any(
        t.type in ("SUM", "INTEGRAL") or t.text.lower().startswith(("sum", "σ"))
        for t in tokens[at:end]
    ):
        return None  # The value may be an index there.
    places = [
        place
        for place in range(at + 4, end)
        if is_opposite(tokens, place, names) and tokens[place - 1].type == "="
        if tokens[place + 2].text == tokens[place - 2].text.lower() != tokens[place - 2].text
        if tokens[place - 2].text not in names.in_lower_case
    ]
    return (places, end) if places else None


def _opposite_in_world(
    tokens: Sequence[Token], at: int, names: Names
) -> tuple[list[int], int] | None:
    """For a potential outcome at `at`, return the index of each `1-a` in it, and its end.

    The result is None if there is none. In a derivation, `_expand_computed` takes a lone `Y(1-a)`.
    """
    word, opening = tokens[at], at + 1 + (tokens[at + 1].type == "_")
    if _start_of_name(tokens, opening + 1) != at or word.text in (*HEADS, "V", "Var", "Cov"):
        return None
    end = end_at(tokens, opening)
    places = [place for place in range(opening, end) if is_opposite(tokens, place, names)]
    kinds = [token.type for token in tokens[opening:end]]
    if not places or sum(kind in (*OPERATORS, "|") for kind in kinds) > len(places):
        return None
    value = tokens[places[0] + 2]
    # With a capital, `Y(X (1-A))` may be a product.
    is_world = value.text.islower() or "," in kinds or kinds[0] != "("
    is_whole = len(kinds) > 5 or value.marks or not names.is_derivation
    return (places, end) if is_world and is_whole and _may_set(value, word, names) else None


def is_opposite(tokens: Sequence[Token], at: int, names: Names) -> bool:
    """Whether `1-a` starts at `tokens[at]`, for a binary a, and is a whole setting or argument."""
    if tokens[at].text != "1" or not 0 < at < len(tokens) - 3 or tokens[at + 1].type != "-":
        return False
    word, after = tokens[at + 2 : at + 4]
    is_whole = tokens[at - 1].type in (*OPENING, ",", "=") and after.type in (*CLOSING, ",", "|")
    is_word = word.type == "WORD" and word.form == "bare"
    binary = [name for name in names.matches(word.text) if names.levels.get(name) == (0, 1)]
    return is_whole and is_word and bool(binary)


def _in_arm(part: Sequence[Token], places: Sequence[int], level: int, names: Names) -> list[Token]:
    """Return the tokens of `1[a = level] * part`, with each `1-a` at `places` evaluated."""
    value = part[places[0] + 2]
    name = replace(value, text=names.matches(value.text)[0], marks="")
    own, other = (replace(name, text=str(x), form="numeral") for x in (level, 1 - level))
    found = [*new_tokens(value, "INDICATOR", "["), value, *new_tokens(value, "="), own]
    found, at = [*found, *new_tokens(value, "]", "*")], 0
    while at < len(part):
        is_other = at in places and part[at + 2].key == value.key
        if is_other and found[-1].type != "=":
            found += name, *new_tokens(value, "=")
        found.append(other if is_other else part[at])
        at += 3 if is_other else 1
    return [*map(replace, found)]


def _expand_computed(tokens: list[Token], names: Names, *, is_step: bool) -> list[Token]:
    """Read `t-1`, `t+1` or `1-t` where it is all that a variable's bracket or script holds."""
    tokens = list(tokens)
    for at in range(len(tokens) - 4, 1, -1):
        if tokens[at + 1].type not in ("+", "-") or len(tokens) < at + 4:
            continue
        first, sign, second, after = tokens[at : at + 4]
        is_opposite = first.text == "1" and sign.type == "-"
        word, number = (second, first) if is_opposite else (first, second)
        is_word = word.type == "WORD" and word.form == "bare" and not word.marks
        if not (is_word and names.matches(word.text) and re.fullmatch("[0-9]", number.spelled)):
            continue
        name, before = names.matches(word.text)[0], tokens[at - 1].type
        start = _start_of_name(tokens, at) if after.type in CLOSING else -1
        is_set = start >= 0 and _may_set(word, tokens[start], names)
        text = f"{first.text}{sign.text}{second.text}"
        if is_opposite and names.levels.get(name) == (0, 1):
            is_factor = word.text == name and before == "("
            if not is_set or (is_factor and not is_step):
                continue
            if is_factor and tokens[start].end < tokens[at - 1].start:
                continue  # What stands between them decides; see `tokens`.
            if is_factor:
                _doubt_factor(tokens[start], word, names)
            if is_factor and not names.habits.sets_natural_value:
                tokens.insert(at - 1, *new_tokens(first, "*"))
            elif all(token.type not in ("_", "_<") for token in tokens[at + 4 : at + 5]):
                tokens[start : at + 4] = _in_other_arm(tokens[start], word, name)
        elif not is_opposite and word.text != name and text in names.habits.shifted:
            is_value = before == "=" and name in names.matches(tokens[at - 2].text)
            if is_set or (is_value and after.type in (",", "|", *CLOSING)):
                value = replace(word, marks=sign.type + number.text, end=second.end)
                shift = names.symbol(name), int(sign.type + number.text), text
                names.shifted[names.symbol(name, value.marks)] = shift
                tokens[at : at + 3] = [value]
    return tokens


def _may_set(value: Token, outcome: Token, names: Names) -> bool:
    """Whether the header or the text shows that the variable of `value` may act on `outcome`."""
    name = names.matches(value.text)[0]
    if not (names.treatments or names.graph):
        return value.text != name and name in names.letters
    return any(
        name in (*names.treatments_before(effect), *names.observed_ancestors(effect))
        for effect in names.matches(outcome.text)
    )


def written_out(total: Sum, listed: Mapping[Symbol, Token], names: Names) -> Expr:
    """Return the sum with one term for each level that its index lists, or as it is if none does.

    A shifted value such as `t-1` is computed in each term, and refused in a sum over all levels.
    """
    used = [s for s in free_symbols(total.body) if s in names.shifted] if names.shifted else []
    if not listed:
        refuse_shifted([s for s in used if names.shifted[s][0] in total.bound], names)
        return total
    [(index, word)] = listed.items()
    levels, terms = {str(level): level for level in names.levels.get(index.variable, ())}, []
    if not levels.keys() >= {*word.levels}:
        raise ParseFault(word, f"these are not declared levels of {index.variable}")
    for level in map(levels.__getitem__, word.levels):
        values: dict[Symbol, Value] = {index: Literal(level)}
        for symbol in used:
            base, step, text = names.shifted[symbol]
            if base is index:
                if isinstance(level, str) or level + step not in levels.values():
                    raise ParseFault(word, f"at {level}, {text} is no level of {index.variable}")
                values[symbol] = Literal(level + step)
        names.expansion.spend(written_size(total.body))
        terms.append(put(total.body, values))
    return add(terms)


def refuse_shifted(symbols: Iterable[Symbol], names: Names, *, is_step: bool = False) -> None:
    """Refuse any shifted value such as `t-1` among `symbols`, since it has not been computed.

    In a step it is only doubted: what holds for any two values holds for t and t-1.
    """
    for symbol in (symbol for symbol in symbols if symbol in names.shifted):
        (base, _, text), name = names.shifted[symbol], symbol.variable
        advice = f"name the values, as in  {name}=2  and  {name}=1"
        advice += f", or sum over declared levels, as in  \\sum_{{{base.name}=1}}^2"
        fault = ParseFault(0, f"{text} is not computed for every value of {name}; {advice}")
        if not is_step:
            raise fault
        names.doubt(fault)


def _start_of_name(tokens: Sequence[Token], at: int) -> int:
    """Return the index of the variable whose bracket or script opens just before `at`, or -1."""
    is_script = tokens[at - 2].type == "_"
    start = at - 2 - is_script
    if start < 0 or tokens[at - 1].type not in (OPENING if is_script else ("(", "_<")):
        return -1
    word = tokens[start]
    is_name = word.type == "WORD" and word.text[:1].isupper() and word.text not in ("E", "P")
    is_plain = "_" not in word.underscored and (not start or tokens[start - 1].type != "_")
    return start if is_name and is_plain else -1


def _doubt_factor(outcome: Token, treatment: Token, names: Names) -> None:
    """Doubt `Y(1-A)`, unless the text writes all its potential outcomes with scripts."""
    if not names.habits.has_scripts:
        y, a = outcome.text, treatment.text
        readings = f"{y} * (1 - {a})", f"{a} {y}(0) + (1 - {a}) {y}(1)"
        names.doubt(two_readings(outcome, f"{y}(1 - {a})", *readings))


def _in_other_arm(outcome: Token, value: Token, treatment: str) -> list[Token]:
    """Return the tokens of `[1[a=1] Y(A=0) + 1[a=0] Y(A=1)]`, which spell out `Y(1-a)`."""

    def arm(taken: str, other: str) -> list[Token]:
        level, setting = (replace(value, text=x, marks="", form="numeral") for x in (taken, other))
        name = replace(value, text=treatment, marks="")
        when = *new_tokens(value, "INDICATOR", "["), replace(value), *new_tokens(value, "="), level
        world = (
            *new_tokens(value, "_<"),
            name,
            *new_tokens(value, "="),
            setting,
            *new_tokens(value, ">"),
        )
        return [*when, *new_tokens(value, "]", "*"), replace(outcome), *world]

    both = *arm("1", "0"), *new_tokens(value, "+"), *arm("0", "1")
    return [*new_tokens(outcome, "["), *both, *new_tokens(value, "]")]
