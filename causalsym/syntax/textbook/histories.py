"""Spelling out time: histories such as `\\bar a_{k-1}`, and sums and products over k.

With K = 1, `\\bar A = \\bar a` becomes `A0 = a0, A1 = a1`, and a product becomes one factor for
each k. What stands before time 0 is empty, and is left out with its comma.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice
from unicodedata import normalize

from causalsym.errors import LimitError
from causalsym.syntax.names import Names
from causalsym.syntax.source import CLOSING, OPENING, ParseFault, Token, clipped, two_readings
from causalsym.syntax.textbook.spelling import OVERBARS, mark_bar_accents, start_of_cut_graph

MAX_NESTED_PRODUCTS = 10

Numbers = Mapping[str, int]
"""The values of the constants, and of the indices of the products being written out."""

_BARRED = re.compile("([A-Za-z])[\u0304\u0305](_.+)?")
_TIMED = re.compile(r"(.*?[^\d_])_?([0-9]{1,6})")
_ENDS_PRODUCT = ("+", "-", "=", ",", ";", "|", "RELATION", "PRODUCT", "$END")
_TAKE_ONE = frozenset(("RELATION", "+", "-", "*", "SLASH"))
"""Signs that would apply to just one member of a history beside them."""
_RANGE = r"this runs over a range of whole numbers, as in \prod_{k=0}^{K} with  let: K = 2"


def expand_histories(tokens: list[Token], names: Names, indices: Numbers) -> list[Token]:
    """Return the tokens with histories, products, sums over time and constants written out.

    `indices` gives values to free indices of time, such as the k of `A_k`.
    """
    tokens = mark_bar_accents(tokens, names)
    may_count = (names.graph or names.is_derivation) and "^" in (t.text for t in tokens)
    kinds = ("BAR", "PRODUCT", *["SUM"] * bool(may_count))
    signs = (token.type in kinds or _without_bar(token, names) for token in tokens)
    if not names.constants and not any(signs):
        return tokens
    end = start_of_cut_graph(tokens)
    speller = _HistoryExpander(names, tokens)
    timed = speller.at_times(_mark_histories(tokens[:end], names), {**names.constants, **indices})
    return [*_without_empty(speller.listed(timed)), *tokens[end:]]


def _without_bar(token: Token, names: Names) -> str | None:
    """Return `a_k` for a word typed with a Unicode bar, such as `ā_k`; None for any other."""
    found = not token.text.isascii() and _BARRED.fullmatch(normalize("NFD", token.text))
    if not found or token.form != "bare" or names.knows(token.text):
        return None
    return found[1] + (found[2] or "") if names.graph or names.constants else None


def _mark_histories(tokens: list[Token], names: Names) -> list[Token]:
    """Merge each barred word into one token of the type HISTORY."""
    found: list[Token] = []
    at = 0
    while at < len(tokens):
        token = tokens[at]
        types = [following.type for following in tokens[at + 1 : at + 4]]
        if token.text in OVERBARS and token.type == "BAR":
            braced = types == ["{", "WORD", "}"]
            if not braced and types[:1] != ["WORD"]:
                raise ParseFault(token, r"a bar marks the history of one name, as in \bar{a}_{k-1}")
            token = replace(tokens[at + 1 + braced], type="HISTORY", start=token.start)
            at += 1 + 2 * braced
        elif plain := _without_bar(token, names):
            token = replace(token, type="HISTORY", text=plain)
        found.append(token)
        at += 1
    return found


def _script(tokens: Sequence[Token], at: int, sign: str) -> tuple[list[Token], int]:
    """Return the tokens and the end of the script that `sign` opens at `at`; no tokens if none."""
    if at + 1 >= len(tokens) or (tokens[at].type, tokens[at].text) != ("_", sign):
        return [], at
    if tokens[at + 1].type != "{":
        return [tokens[at + 1]], at + 2
    for end in range(at + 2, min(len(tokens), at + 12)):
        if tokens[end].type == "}":
            return list(tokens[at + 2 : end]), end + 1
    return [], at


def _whole_number(tokens: Sequence[Token], numbers: Numbers) -> int | None:
    """Return the value of an index such as `2`, `k` or `K-1`, or None if it is anything else."""
    total, sign = 0, 1
    for at, token in enumerate(tokens):
        if at % 2 and token.type in ("+", "-"):
            sign = 1 if token.type == "+" else -1
        elif not at % 2 and token.spelled in numbers:
            total += sign * numbers[token.text]
        elif not at % 2 and re.fullmatch("[0-9]{1,6}", token.spelled):
            total += sign * int(token.text)
        else:
            return None
    return total if len(tokens) % 2 else None


def _mentions(tokens: Sequence[Token], index: str) -> bool:
    """Whether some token is `index`, or has it as its subscript."""
    return any(token.text.rpartition("_")[2] == index for token in tokens)


def _sign(kind: str, beside: Token) -> Token:
    """Return a new punctuation token, placed at the start of `beside`."""
    return Token(kind, kind, beside.start, beside.start, form="other")


class _HistoryExpander:
    """Writes out the products and histories of one formula, within the budget for expansion."""

    def __init__(self, names: Names, tokens: list[Token]) -> None:
        self.names = names
        self.budget = names.expansion
        self.times: dict[str, list[int]] = {}
        """For each stem in lower case, the times at which the graph has it."""
        for node in names.graph.nodes if names.graph else ():
            if timed := _TIMED.fullmatch(node):
                self.times.setdefault(timed[1].lower(), []).append(int(timed[2]))
        self.names_time_zero = any(re.fullmatch(r"\D+_?0", token.text) for token in tokens)
        self.late_product: Token | None = None
        """A product that starts after time 0."""

    def at_times(self, tokens: Sequence[Token], numbers: Numbers, depth: int = 0) -> list[Token]:
        """Write out products and sums over time, and put the values `numbers` into subscripts.

        With k = 2, `l_k` becomes `l2`. A history stays one token, with its last time as in `l_2`.
        """
        found: list[Token] = []
        at = 0
        while at < len(tokens):
            token, at = replace(tokens[at]), at + 1
            if token.type == "PRODUCT" or (
                token.type == "SUM" and self._sums_over_time(tokens, at)
            ):
                factors, at = self._product(tokens, at, numbers, depth)
                found += factors
                continue
            if token.type in ("WORD", "HISTORY") and token.form in ("bare", "whole"):
                at = self._set_time(token, tokens, at, numbers)
            found.append(token)
        return found

    def _sums_over_time(self, tokens: Sequence[Token], at: int) -> bool:
        """Whether the sum whose limits start at `at` runs over times, and not over levels."""
        lower, end = _script(tokens, at, "_")
        if not (lower[1:] and _script(tokens, end, "^")[0]) or self.names.has(lower[0].text):
            return False
        capital = lower[0].text.upper()
        is_free = capital in ("J", "K") and capital not in self.names.letters
        return is_free or capital in self.names.constants or self.names.graph is not None

    def _set_time(self, word: Token, tokens: Sequence[Token], at: int, numbers: Numbers) -> int:
        """Put the value of its subscript into `word`, and return where the subscript ends."""
        is_history = word.type == "HISTORY"
        if word.spelled in numbers and not is_history:
            word.text, word.form = str(numbers[word.text]), "numeral"
            return at
        stem, _, tail = word.underscored.rpartition("_")
        index, end = _script(tokens, at, "_")
        if index or not stem:
            stem = word.text
        else:
            index = [Token("WORD", tail, word.start, word.end)]
        marks = index[0].marks if len(index) == 1 else ""
        time = _whole_number([replace(index[0], marks="")] if marks else index, numbers)
        if is_history and time is None:
            if index and not self.times.get(word.text.lower()):
                raise ParseFault(word, "this history ends at no known time; add a line  let: K = 2")
            return at
        named = any(part.text in numbers for part in index) and not self.names.knows(word.text)
        if time is None or not (is_history or named):
            return at
        word.text, word.lowered = f"{stem}{'_' * is_history}{time}", False
        word.marks += marks
        word.type = "NOTHING" if time < 0 else word.type
        return end

    def _product(
        self, tokens: Sequence[Token], at: int, numbers: Numbers, depth: int
    ) -> tuple[list[Token], int]:
        """Write out the product or sum whose limits start at `at`. Return its tokens and end."""
        sign = tokens[at - 1]
        if depth >= MAX_NESTED_PRODUCTS:
            raise ParseFault(sign, f"products nest past the limit of {depth}", LimitError)
        upper, at = _script(tokens, at, "^")
        lower, at = _script(tokens, at, "_")
        upper, at = (upper, at) if upper else _script(tokens, at, "^")
        index = lower[0].text if lower else ""
        first, last = _whole_number(lower[2:], numbers), _whole_number(upper, numbers)
        if len(lower) == 1 and not upper:
            first, last = 0, self.names.constants.get(index.upper())
        elif [token.type for token in lower[:2]] != ["WORD", "="]:
            first = None
        if first is None or last is None or first < 0:
            raise ParseFault(sign, _RANGE)
        if self.names.knows(index):
            raise ParseFault(lower[0], f"{index} spells a variable, so it cannot count the factors")
        body = self._body(tokens, at, sign, index)
        is_sum = sign.type == "SUM"
        self.late_product = sign if first and not is_sum else self.late_product
        empty = Token("WORD", "0" if is_sum else "1", sign.start, sign.end, form="numeral")
        found = [_sign("(", sign), empty]
        for time in range(first, last + 1):
            self.budget.spend(len(body))
            if time == first and not (is_sum and first == last):
                found.pop()
            elif is_sum:
                found.append(_sign("+", sign))
            factor = self.at_times(body, {**numbers, index: time}, depth + 1)
            found += [_sign("(", sign), *factor, _sign(")", sign)]
        return [*found, _sign(")", sign)], at + len(body)

    def _body(self, tokens: Sequence[Token], start: int, sign: Token, index: str) -> list[Token]:
        """Return what a product or a sum over time applies to: all up to the next + or -.

        A product is refused unless each of its factors mentions `index`.
        """
        if sign.type == "SUM":
            return _summand(tokens, start, sign)
        depth, factor, end = 0, start, start
        for end in range(start, len(tokens) + 1):
            kind = tokens[end].type if end < len(tokens) else "$END"
            inner = kind == "PRODUCT" and (end == start or _mentions(tokens[end : end + 12], index))
            rebinds = inner and end > start and _mentions(tokens[end : end + 4], index)
            if not depth and (kind in (*_ENDS_PRODUCT, *CLOSING) and (rebinds or not inner)):
                break
            depth += (kind in OPENING) - (kind in CLOSING)
            if not depth and kind in CLOSING and _ends_factor(tokens, factor, end):
                self._check_factor(tokens[factor : end + 1], sign, index)
                factor = end + 1
        if end == start:
            raise ParseFault(sign, "this product has nothing to multiply")
        if factor < end:
            self._check_factor(tokens[factor:end], sign, index)
        return list(tokens[start:end])

    def _check_factor(self, factor: Sequence[Token], sign: Token, index: str) -> None:
        """Refuse a factor that lacks the product's index, and so may stand outside the product."""
        if not _mentions(factor, index):
            what = f"a factor with no {index} after this product"
            raise two_readings(factor[0], what, r"(\prod A) B", r"\prod (A B)")

    def listed(self, tokens: list[Token]) -> list[Token]:
        """Rewrite each history as the list of its members, and `\\bar A = \\bar a` as events."""
        found: list[Token] = []
        at = 0
        while at < len(tokens):
            token, at = tokens[at], at + 1
            if token.type not in ("HISTORY", "NOTHING"):
                found.append(token)
                continue
            items = [[member] for member in self._members(token)]
            beside = [other.type for other in (*found[-1:], *tokens[at : at + 1])]
            if len(items) > 1 and not _TAKE_ONE.isdisjoint(beside):
                advice = (
                    r"write out its variables, or use an equality, as in 1 - 1[\bar A = \bar a]"
                )
                raise ParseFault(
                    token, f"a history is no number to compare or compute with; {advice}"
                )
            if at + 1 < len(tokens) and tokens[at].type == "=":
                values = self._values(tokens[at + 1], len(items))
                for item, value in zip(items, values, strict=True):
                    item += replace(tokens[at]), value
                at += 2
            elif found and found[-1].type == "=":
                raise ParseFault(token, r"a history is the value of a history: \bar A = \bar a")
            elif at < len(tokens) and tokens[at].type in ("_", "_<", "("):
                raise ParseFault(tokens[at], "a history takes no world; write out its variables")
            row = [part for item in items for part in (_sign(",", token), *item)][1:]
            row = row or [_sign("NOTHING", token)]
            braced = found and found[-1].type == "_"
            found += [_sign("{", token), *row, _sign("}", token)] if braced else row
        return found

    def _values(self, value: Token, count: int) -> list[Token]:
        """Return the `count` values after `\\bar A =`: the members of a history, or one level
        repeated.
        """
        if value.form == "numeral":
            return [replace(value, type="WORD") for _ in range(count)]
        if value.type == "HISTORY" and re.fullmatch(r"[0-9]+_[0-9]+", value.text):
            level = replace(value, text=value.text.partition("_")[0], form="numeral")
            return self._values(level, count)
        if value.type not in ("HISTORY", "NOTHING") or len(found := self._members(value)) != count:
            raise ParseFault(value, r"expected a history of the same length, as in \bar A = \bar a")
        return found

    def _members(self, history: Token) -> list[Token]:
        """Return a token for each time of a history, such as a0 and a1 for `\\bar a_1`."""
        if history.type == "NOTHING":
            return []
        if history.form == "numeral":
            raise ParseFault(history, r"say whose history this is, as in \bar a = \bar 0")
        ended = re.fullmatch(r"(.+)_([0-9]{1,7})", history.text)
        stem, last = (ended[1], int(ended[2])) if ended else (history.text, self._horizon(history))
        times = self._times(history, stem, last)
        self.budget.spend(len(times))
        return [replace(history, type="WORD", text=f"{stem}{t}", lowered=False) for t in times]

    def _horizon(self, history: Token) -> int | None:
        """Return the last time: the constant K, or else the only constant. None with neither."""
        constants = self.names.constants
        if "K" not in constants and len(constants) > 1:
            first, second, *_ = [rf"\bar {history.text}_{name}" for name in constants]
            raise two_readings(history, "the end of this history", first, second)
        return constants.get("K", next(iter(constants.values()), None))

    def _times(self, history: Token, stem: str, last: int | None) -> Sequence[int]:
        """Return the times of a history up to `last`: those in the graph, or with no graph all from
        0.
        """
        upper = clipped(stem.upper())
        meaning = f"a bar marks the history {upper}0, {upper}1, ..."
        other = f"for another value of {upper}, write {clipped(stem.lower())}*"
        if self.names.graph is not None:
            if stem.lower() not in self.times:
                raise ParseFault(history, f"{meaning}, and the graph has none of these; {other}")
            return sorted({t for t in self.times[stem.lower()] if last is None or t <= last})
        if last is None or not self.names.constants:
            raise ParseFault(history, f"{meaning}, so add a line such as  let: K = 2; {other}")
        if self.late_product and not self.names_time_zero:
            clash = "histories start at time 0, and this product starts later"
            raise ParseFault(self.late_product, f"{clash}; add a graph: line with the variables")
        return range(last + 1)


def _summand(tokens: Sequence[Token], start: int, sign: Token) -> list[Token]:
    """Return what a sum over time adds up: the tokens up to the next + or -."""
    body: list[Token] = []
    depth = 0
    for token in islice(tokens, start, None):
        if not depth and token.type in (*_ENDS_PRODUCT, *CLOSING) and token.type != "PRODUCT":
            break
        if not depth and token.type == "SUM" and body and body[-1].type == "SLASH":
            raise two_readings(body[-1], "sum A / sum B", "(sum A) / (sum B)", "sum (A / sum B)")
        depth += (token.type in OPENING) - (token.type in CLOSING)
        body.append(token)
    if not body:
        raise ParseFault(sign, "this sum has nothing to add up")
    return body


def _ends_factor(tokens: Sequence[Token], start: int, end: int) -> bool:
    """Whether the bracket at `end` closes a factor, and not a script or a numerator."""
    following = tokens[end + 1].type if end + 1 < len(tokens) else ""
    if tokens[end].type not in ("}", ">"):
        return True
    return following != "{" and all(token.type != "_" for token in tokens[start : start + 2])


def _without_empty(tokens: list[Token]) -> list[Token]:
    """Drop each empty history with the comma beside it, or with the bar if nothing is given."""
    kept: list[Token] = []
    pending = False
    for token in [*tokens, Token("$END", "", 0, 0)]:
        if token.type == "NOTHING":
            if not kept or kept[-1].type not in (",", "|", *OPENING):
                raise ParseFault(token, "this stands before time 0")
            pending = True
            continue
        if pending and token.type == ",":
            pending = False
            continue
        if pending and kept[-1].type in (",", "|"):
            kept.pop()
        pending = False
        kept.append(token)
    return kept[:-1]
