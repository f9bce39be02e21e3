"""Recognising a product of powers of blocks as one term of one table, called an *entry*."""

from collections.abc import Iterable, Sequence
from itertools import combinations
from operator import attrgetter

from causalsym.identification.fusion.blocks import (
    Bits,
    Blocks,
    Margin,
    Vector,
    ratio_vector,
    union,
)
from causalsym.identification.fusion.facts import Entry, Levels
from causalsym.language.one_world import DoTerm
from causalsym.language.premises import RECORDED, Distribution
from causalsym.language.terms import Symbol

MAX_GAPS_FOR_EVERY_PATTERN = 3
_ANY = Symbol("", "")


def required_by(table: Distribution) -> frozenset[str]:
    """Return the variables that every term of `table` names: those set, given or at one level."""
    return frozenset((*table.do, *table.given, *table.frozen.values))


class _Table:
    """A table in bit sets, restricted to the variables that the graph of `blocks` has."""

    def __init__(self, table: Distribution, blocks: Blocks) -> None:
        self.table, self._blocks, bits = table, blocks, blocks.bits
        self.do, self.given = bits(table.do), bits(table.given)
        self.required = bits(required_by(table))
        gaps = [(blocks.bit[name], bits([r])) for name, r in table.gaps if name in blocks.bit]
        self.shown = bits(table.measured) & ~union([x for x, r in gaps if not r]) | self.given
        self.gaps = [(name, indicator) for name, indicator in gaps if name & self.shown]
        self._special = union([self.required, *[name | indicator for name, indicator in gaps]])
        self._levels: dict[tuple[Bits, Bits, bool], Levels | None] = {}
        self._entries: dict[tuple[Bits, Bits], Entry | None] = {}

    def entry(self, head: Bits, given: Bits, vector: Vector) -> Entry | None:
        """Return the table's term `P(head | given)`; None if the table lacks the cells for it.

        `vector` is that term as a product of blocks.
        """
        if (head, given) not in self._entries:
            # Any other variables matter only as a condition, which makes the term a quotient.
            kind = head & self._special, given & self._special, bool(given & ~self._special)
            if head and kind not in self._levels:
                self._levels[kind] = self._levels_of(head, given)
            levels = self._levels[kind] if head else None
            self._entries[head, given] = (
                None if levels is None else Entry(vector, levels, head, given, self.do, self.table)
            )
        return self._entries[head, given]

    def _levels_of(self, head: Bits, given: Bits) -> Levels | None:
        """Return the levels, such as S=1, at which the table gives `P(head | given)`; or None."""
        blocks = self._blocks
        fixed = {blocks.name(r): RECORDED for name, r in self.gaps if name & (head | given)}
        levels = {**self.table.frozen.constants, **fixed}
        parts = ({v: levels.get(v, _ANY) for v in blocks.names(x)} for x in (head, given, self.do))
        if not self.table.holds(DoTerm(*parts)):  # type: ignore[arg-type]
            return None
        return Levels([(blocks.bit[name], level) for name, level in levels.items()])


class Entries:
    """Looks up the table's term that equals a product of powers of `blocks`, by its exponents.

    Equal terms are one object. A table is ignored if the graph lacks a variable that it sets,
    conditions on or fixes.
    """

    def __init__(self, blocks: Blocks, tables: Sequence[Distribution]) -> None:
        self._blocks = blocks
        self._tables = [
            _Table(table, blocks)
            for table in dict.fromkeys(tables)
            if required_by(table) <= blocks.bit.keys()
        ]
        self.named = union([table.shown | table.do for table in self._tables])
        """The variables on which some term depends."""
        self._found: dict[tuple[Margin, Margin], list[Entry]] = {}

    def whole_tables(self, wanted: Sequence[Bits] | None) -> list[Entry]:
        """Return the largest term of each table: with missing values, one for each pattern.

        A pattern is a set of the partly missing variables. Where there are many, and `wanted` is
        given, only the empty pattern, the full one and those in `wanted` are used.
        """
        found, margin = [], self._blocks.margin
        for table in self._tables:
            partly, given = [name for name, _ in table.gaps], table.given
            free, gaps = self._blocks.everything & ~table.do, union(partly)
            patterns: Iterable[Bits] = [0, *(wanted or ()), gaps]
            if wanted is None or len(partly) <= MAX_GAPS_FOR_EVERY_PATTERN:
                sizes = range(len(partly) + 1)
                patterns = (sum(own) for size in sizes for own in combinations(partly, size))
            for pattern in patterns:
                head = table.shown & ~(given | gaps & ~pattern)
                vector = ratio_vector(margin(free, head | given), margin(free, given))
                found.append(table.entry(head, given, vector))
        return list(dict.fromkeys(filter(None, found)))

    def equal_to(self, vector: Vector) -> list[Entry]:
        """Return the tables' terms that equal `vector`, at most one per table, shortest first."""
        top = tuple(sorted([block for block, power in vector.items() if power == 1]))
        bottom = tuple(sorted([block for block, power in vector.items() if power == -1]))
        return self.equal_to_ratio(top, bottom) if len(top) + len(bottom) == len(vector) else []

    def equal_to_ratio(self, top: Margin, bottom: Margin) -> list[Entry]:
        """Return the tables' terms that equal `top / bottom`, shortest first.

        `top` and `bottom` share no block. A term is a ratio of two margins, whose other blocks are
        the same and so cancel. No term has a needless variable.
        """
        if (found := self._found.get((top, bottom))) is not None:
            return found
        found, beside = [], self._blocks.other_members
        mentions = members = head = 0
        for block in top:
            mentions |= block.mentions
            members |= block.members
            head |= block.shown
        for block in bottom:
            mentions |= block.mentions
            members |= block.members
            head &= ~block.shown
        for table in self._tables:
            names = (mentions | table.required) & ~table.do
            if names & ~table.shown or members & table.do:
                continue
            if table.gaps:
                names |= union([indicator for name, indicator in table.gaps if name & names])
            rest, given = beside(top, names, table.do), names & ~head
            if rest is None or rest != beside(bottom, given, table.do):
                continue
            if entry := table.entry(head, given, ratio_vector(top, bottom)):
                found.append(entry)
        found.sort(key=attrgetter("cost"))
        self._found[top, bottom] = found
        return found
