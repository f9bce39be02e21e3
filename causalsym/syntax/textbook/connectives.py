"""Rewriting events that use "and", "or" or `∈` as the lists and comparisons of the grammar."""

from dataclasses import replace

from causalsym.syntax.names import Names
from causalsym.syntax.source import CLOSING, OPENING, ParseFault, Token, two_readings
from causalsym.syntax.textbook.operators import end_at, new_tokens

_RELATIONS = ("=", "RELATION", "in", "notin")


def expand_connectives(tokens: list[Token], names: Names) -> list[Token]:
    """Inside brackets, rewrite `A and B` as `A, B`, and `A or B` as `1[A] + 1[B] >= 1`."""
    if not any(
        token.type in ("in", "notin", "OR") or _connective(token, names) for token in tokens
    ):
        return tokens
    lists: list[list[list[Token]]] = [[[]]]
    """For each open bracket, its items so far."""
    for token in tokens:
        if token.type in (",", "|", *CLOSING) and len(lists) > 1:
            _check_commas(lists[-1], token, names)
            lists[-1][-1] = _expand_item(lists[-1][-1], names)
        if token.type in CLOSING and len(lists) > 1:
            inside = [part for item in lists.pop() for part in item]
            lists[-1][-1] += *inside, token
        elif token.type in (",", "|"):
            lists[-1] += [token], []
        else:
            lists[-1][-1].append(token)
            lists += [[[]]] if token.type in OPENING else []
    return [token for items in lists for item in items for token in item]


def _connective(token: Token, names: Names) -> str:
    """Return "and" or "or" if `token` is that connective, and otherwise ""."""
    text = "or" if token.type == "OR" else token.text.strip()
    is_word = text in ("and", "or") and token.form != "quoted" and not token.marks
    return text if is_word and not names.has(text) else ""


def _check_commas(items: list[list[Token]], after: Token, names: Names) -> None:
    """Refuse `A=1, B=1 or C=1`, where either the comma or the "or" may bind closer."""
    item, at, heads = items[-1], 0, items[-1][:1]
    while at < len(item):
        heads += item[at + 1 : at + 2] if _connective(item[at], names) == "or" else ()
        at = end_at(item, at) or len(item)
    commas = (after.type == ",") + (len(items) > 1 and items[-2][0].type == ",")
    if len(heads) > 1 and commas + (len({head.text for head in heads}) > 1) > 1:
        readings = "1[B or C] = 1 after the comma", "1[A, B] + 1[C] >= 1"
        raise two_readings(heads[1], "A, B or C", *readings)


def _expand_item(item: list[Token], names: Names) -> list[Token]:
    """Return one item of a list of events with its "and", "or" and `∈` spelled out."""
    parts: list[list[Token]] = [[]]
    joints, at = list[Token](), 0
    while at < len(item):
        end = end_at(item, at) or len(item)
        if _connective(item[at], names) and parts[-1] and end < len(item):
            joints.append(item[at])
            parts.append([])
        else:
            parts[-1] += item[at:end]
        at = end
    if not joints:
        return _membership(item)
    kinds = {_connective(joint, names) for joint in joints}
    is_listed = kinds == {"and"}
    if not (
        is_listed or (len(kinds) == 1 and all(any(t.type in _RELATIONS for t in p) for p in parts))
    ):
        raise ParseFault(
            joints[-1], '"or" joins events with a relation, as in A=1 or Y > 0, and no "and"'
        )
    if len(parts[0]) == 1 and parts[0][0].text.isupper() and len(parts[-1]) > 2:
        readings = "A=1, B=1 (both)", "A=a, B=1 (the last alone)"
        names.doubt(two_readings(joints[0], "A and B = 1", *readings))
    parts = [_membership(part) for part in parts]
    return (
        [t for part in parts for t in (*new_tokens(joints[0], ","), *part)][1:]
        if is_listed
        else _disjunction(parts)
    )


def _membership(item: list[Token]) -> list[Token]:
    """Rewrite `A ∈ {1, 2}` as `A=1 or A=2`, and `A ∉ {1, 2}` as `A != 1, A != 2`."""
    at = next((at for at, token in enumerate(item) if token.type in ("in", "notin")), 0)
    if not (at and item[0].text[:1].isupper() and len(item) > at + 3):
        return item
    opening, *listed, closing = item[at + 1 :]
    is_list = {t.type for t in listed[::2]} == {"WORD"} and {t.type for t in listed[1::2]} <= {","}
    if not (is_list and (opening.type, closing.type) == ("{", "}")):
        return item
    if item[at].type == "notin":
        differs = replace(item[at], type="RELATION", text="!=")
        each = [[*new_tokens(x, ","), *map(replace, [*item[:at], differs]), x] for x in listed[::2]]
        return [token for event in each for token in event][1:]
    return _disjunction([[*map(replace, item[:at]), *new_tokens(x, "="), x] for x in listed[::2]])


def _disjunction(events: list[list[Token]]) -> list[Token]:
    """Return the tokens of `1[A] + 1[B] + ... >= 1`, which says that one of `events` holds."""
    last = events[-1][-1]
    terms = [
        t
        for x in events
        for t in (*new_tokens(x[0], "+", "INDICATOR", "["), *x, *new_tokens(x[-1], "]"))
    ]
    one = Token("WORD", "1", last.end, last.end, form="numeral")
    return [*terms[1:], Token("RELATION", ">=", last.end, last.end, form="other"), one]
