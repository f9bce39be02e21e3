"""Deciding which treatment a bare level sets.

A bare level is one that names no variable: the 1 of `Y(1)`, `Y^1`, `Y_1` or `Y(1, M(0))`.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cmp_to_key
from itertools import combinations
from typing import NamedTuple

from causalsym.language.expressions import free_symbols
from causalsym.language.node import Node
from causalsym.language.terms import Symbol, Value, Variable
from causalsym.syntax.names import SHORT, Names
from causalsym.syntax.source import ParseFault, Token, clipped, two_readings
from causalsym.syntax.textbook.short_lists import choose_treatments

_IN_A_SENTENCE = re.compile(
    r"(?<![A-Za-z])(?![EP])([A-Z])(?:_\{?i\}?)?(?:\(|[_^]\{)([^(){}|=]{2,40})"
)


class Entry(NamedTuple):
    """One item of a subscript, as written."""

    variable: str | None
    """The variable that the item sets. None for a bare level."""
    value: Value | Variable
    word: Token


def is_level(word: Token, outcome: str, names: Names) -> bool:
    """Whether a lone word in a subscript of `outcome` is a level, and not a symbol."""
    if word.marks or names.knows(word.text):
        return False
    if word.form == "numeral" or (word.form == "quoted" and names.graph is not None):
        return True
    declared = names.levels and word.within != "_<"
    treatments = names.treatments_before(outcome) if declared else ()
    return any(word.text in names.levels.get(treatment, ()) for treatment in treatments)


def split_digits(word: Token, outcome: str, names: Names) -> list[Token]:
    """Split a numeral in a script into the levels that it stands for: `Y_{01}` has two."""
    text = word.text
    if word.within not in ("_", "^") or len(text) == 1 or not text.isdigit() or len(text) > 9:
        return [word]
    treatments = names.treatments_before(outcome)
    declared = [x for name in treatments for x in names.levels.get(name, ())] or None
    may_be_whole = text[0] != "0" and (declared is None or int(text) in declared)
    if not may_be_whole:
        return [replace(word, text=d, start=word.start + at) for at, d in enumerate(text)]
    if len(treatments) >= len(text) or word.within == "^" or (not declared and max(text) < "2"):
        apart = ", ".join(text)
        raise two_readings(word, f"{text} here", f"{outcome}({text})", f"{outcome}({apart})")
    return [word]


def assign_treatments(entries: Sequence[Entry], outcome: str, names: Names) -> list[Entry]:
    """Return the entries with a treatment filled in for each bare level.

    The levels set, in order, the treatments that are listed before `outcome` and not set by name.
    If there are more such treatments than levels, `short_lists` chooses among them.
    """
    bare = [entry for entry in entries if entry.variable is None]
    listed = names.treatments_before(outcome) if outcome else ()
    named = [entry.variable for entry in entries if entry.variable]
    # Y(D=1, Z=0) may be written in any order, so it casts doubt on the header's and sets none.
    by_place = {entry.variable for entry in entries if isinstance(entry.value, (Symbol, Variable))}
    for pair in combinations([name for name in named if name in listed], 2):
        names.written_orders.setdefault(pair, set()).update(
            [outcome] if by_place.issuperset(pair) else []
        )
    if not bare:
        _refuse_two_orders(entries, names)
        return list(entries)
    # The d of Y(d, 0) leaves the level only one treatment to set, and so shows the text's order.
    if len(entries) == len(listed) == 2 and len(bare) == 1 and not names.mediators:
        other = next(name for name in listed if name not in named)
        ahead, behind = (entry.variable or other for entry in entries)
        if by_place.intersection(listed) and (behind, ahead) not in names.written_orders:
            names.written_orders.setdefault((ahead, behind), set()).add(outcome)
    free = [treatment for treatment in listed if treatment not in named]
    if len(free) < len(bare):
        raise _unassigned(bare, outcome, names)
    free = [*choose_treatments([entry.word for entry in bare], free, outcome, names)]
    # A text that writes Y(d, z) means Y(1, 0) in that order, whatever the header's.
    pairs = [pair for pair, outcomes in names.written_orders.items() if outcome in outcomes]
    listed = sorted(listed, key=cmp_to_key(lambda a, b: ((b, a) in pairs) - ((a, b) in pairs)))
    chosen = iter([name for name in listed if name in free])
    found = [e._replace(variable=next(chosen)) if e.variable is None else e for e in entries]
    order = [entry.variable for entry in found if entry.variable in listed]
    if len(set(order)) == len(order) and order != [name for name in listed if name in order]:
        advice = f"keep the order {', '.join(listed)}, or name what it sets"
        raise ParseFault(bare[0].word, f"this level is not in its treatment's place; {advice}")
    levels = [new for new, old in zip(found, entries, strict=True) if old.variable is None]
    for first, second in combinations(levels, 2):
        if first.value != second.value:
            pair = first.variable or "", second.variable or ""
            names.assigned_orders.setdefault(pair, set()).add(outcome)
            if pair not in pairs and _is_against_time(*pair):
                readings = (f"{outcome}({a}=1, {b}=0)" for a, b in (pair, pair[::-1]))
                names.doubt(two_readings(first.word, f"{outcome}(1, 0)", *readings))
    _refuse_two_orders(entries, names)
    return found


def _is_against_time(first: str, second: str) -> bool:
    """Whether two treatments share a letter and the first has the later index, as in `A1, A0`."""
    a, b = SHORT.fullmatch(first), SHORT.fullmatch(second)
    return bool(a and b and a[1] == b[1] and a[2] and b[2] and int(a[2]) > int(b[2]))


def note_orders(sentences: Iterable[str], names: Names) -> None:
    """Record the order of treatments that mathematics in the sentences shows, as `Y(d, z)` does."""
    for found in (found for words in sentences for found in _IN_A_SENTENCE.finditer(words)):
        words = [found[1], *re.findall(r"[A-Za-z](?:_?[0-9])?", re.sub(r"_i|\\\w+", "", found[2]))]
        outcome, *causes = [next(iter(names.matches(word)), "") for word in words]
        listed = names.treatments_before(outcome)
        for pair in combinations(dict.fromkeys(name for name in causes if name in listed), 2):
            names.written_orders.setdefault(pair, set()).add(outcome)


def _refuse_two_orders(entries: Sequence[Entry], names: Names) -> None:
    """Refuse a text that writes two treatments in the reverse of the order given to bare levels."""
    for (first, second), outcomes in names.assigned_orders.items() if entries[1:] else ():
        if (second, first) in names.written_orders:
            y = min(outcomes)
            del names.assigned_orders[first, second]
            readings = f"{y}({first}=1, {second}=0)", f"{y}({second}=1, {first}=0)"
            what = f"the text also has {second} before {first}, so {y}(1, 0)"
            raise two_readings(entries[0].word, what, *readings)


def doubt_level_as_symbol(nodes: Iterable[Node], names: Names) -> None:
    """Doubt a t that was read as every value of a treatment T, one of whose levels is t."""
    for symbol in (symbol for node in nodes for symbol in free_symbols(node)):
        name, text = symbol.variable, symbol.name
        if name in names.treatments and text in names.levels.get(name, ()):
            readings = f'{name}="{text}" (the level)', f"{text}* (every value)"
            names.doubt(two_readings(0, text, *readings))


def _unassigned(bare: Sequence[Entry], outcome: str, names: Names) -> ParseFault:
    """Return the fault for bare levels that outnumber the treatments, with the line to add."""
    word = bare[0].word
    level, causes = clipped(word.text), names.observed_ancestors(outcome)
    first, second = [*causes[-2:], *[name for name in "XZW" if name not in causes]][:2]
    if len(bare) > 1 or names.treatments:
        line = f"treatment: {first}, {second}"
        if len(bare) == 1 and outcome in names.treatments:
            line = f"treatment: {first}, {outcome}"
    else:
        first, second = (second, first) if len(causes) > 1 else (first, second)  # The nearest.
        line = f"treatment: {first}"
    spelled = [f"{outcome}({name}={level})" for name in (first, second)]
    how = f"add the line  {line}  to a derivation, or mark  {first} [exposure]  in the graph"
    if names.treatments and (len(bare) > 1 or outcome not in names.treatments):
        # A treatment is known already, so it is the others that need a name.
        known = names.treatments_before(outcome)[: len(bare)]
        others = [name for name in (*causes[::-1], *"MWZX") if name not in (*known, outcome)]
        order = [*dict.fromkeys([*known, *others])][: len(bare)]
        settings = ", ".join(
            f"{x}={clipped(e.word.text)}" for x, e in zip(order, bare, strict=False)
        )
        if extra := ", ".join(order[len(known) :]):
            how = f"add the line  mediator: {extra}  or  treatment: {', '.join(order)}"
            how += f"  to a derivation, or mark  {order[-1]} [exposure]  too" * bool(causes)
            spelled[0] = f"{outcome}({settings})"
    if len(causes) > 1 and len(bare) == 1 and not names.treatments:
        fault = two_readings(word, f"the level {level}", *spelled)
        return ParseFault(word, f"{fault.message}; or {how}")
    return ParseFault(
        word, f"say which variable has the value {level}, as in  {spelled[0]}; or {how}"
    )
