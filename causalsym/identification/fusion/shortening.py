"""Shortening the formula that fusion found, while it is still a product of powers of facts.

Nested sums are merged into one, and several terms are replaced by one term of a table.
"""

from collections.abc import Iterable
from itertools import combinations

from causalsym.identification.fusion.blocks import (
    Bits,
    Block,
    Blocks,
    Vector,
    each_bit,
    ratio_vector,
    shown_in,
    union,
)
from causalsym.identification.fusion.entries import Entries
from causalsym.identification.fusion.facts import (
    Entry,
    Fact,
    Levels,
    Powers,
    SumOfProduct,
    cheapest,
    fixed_by,
    named_in,
    vector_of,
)
from causalsym.identification.fusion.lattice import Lattice, add_to, plus
from causalsym.identification.simplify.sums import MAX_FACTORS_TO_PAIR, SMALL_TERM
from causalsym.language.node import Recursion

_LONG_SUM = 12


def blocks_mentioning(vector: Vector, names: Bits) -> Vector:
    """Return the part of `vector` whose blocks mention some of `names`."""
    return {block: n for block, n in vector.items() if names & block.mentions}


class Shortener:
    """Replaces a fact by an equal one with a shorter formula, using the tables' `entries`."""

    def __init__(self, blocks: Blocks, entries: Entries) -> None:
        self._blocks, self._entries = blocks, entries
        self._done: dict[Fact, Fact] = {}

    def shorten(self, fact: Fact) -> Recursion[Fact]:
        """Return a shortened fact with the same vector, which holds wherever `fact` does."""
        if isinstance(fact, SumOfProduct) and fact not in self._done:
            self._done[fact] = self._find_entry(fact.vector, fact.frozen) or (
                yield self._shorten_sum(fact)
            )
        return self._done.get(fact, fact)

    def _find_entry(self, vector: Vector, levels: Levels) -> Entry | None:
        """Return the shortest term of a table that equals `vector` at `levels`, or None."""
        return next((e for e in self._entries.equal_to(vector) if e.frozen <= levels), None)

    def _shorten_sum(self, total: SumOfProduct) -> Recursion[Fact]:
        """Shorten a sum of a product: merge inner sums, sum variables out and join terms."""
        summed, levels, parts = total.summed, total.levels, []
        for fact, power in total.powers.items():
            parts.append(((yield self.shorten(fact)), power))
        powers = self._cancel(_flatten_products(parts, levels))
        for inner in list(powers) if summed else ():
            if (
                isinstance(inner, SumOfProduct)
                and powers.get(inner) == 1
                and inner.levels <= levels
            ):
                rest = {fact: power for fact, power in powers.items() if fact is not inner}
                opened, both = plus(rest, inner.powers), summed | inner.summed
                taken = union([summed, fixed_by(levels), *[fact.mentions for fact in rest]])
                if self._is_one_sum(opened, both) and not inner.summed & taken:
                    powers, summed = opened, both
        # The variables of a long inner sum have been tried already, with the same factors.
        order = list(each_bit(total.summed if summed.bit_count() > _LONG_SUM else summed))
        for name in (*reversed(order), *order):
            if name & summed and (fewer := self._sum_out(powers, name, levels)) is not None:
                powers, summed = fewer, summed ^ name
        return SumOfProduct(
            total.vector,
            levels,
            summed,
            self._remove_division(
                self._join_pairs(self._join_long_chain(powers, levels), levels), levels
            ),
        )

    def _cancel(self, powers: Powers) -> Powers:
        """Return the product without groups of factors that multiply to 1."""
        if len(powers) > MAX_FACTORS_TO_PAIR or min(powers.values(), default=1) > 0:
            return powers
        lattice: Lattice[Block, Fact] = Lattice(self._blocks.budget)
        for fact in powers:
            lattice.add(fact.vector, fact)
        return cheapest(powers, lattice)

    def _is_one_sum(self, powers: Powers, names: Bits) -> bool:
        """Whether the product's blocks that mention `names` form one margin that shows them all."""
        blocks = blocks_mentioning(vector_of(powers), names)
        return not names & ~shown_in(blocks) and self._blocks.is_margin(blocks)

    def _sum_out(self, powers: Powers, name: Bits, levels: Levels) -> Powers | None:
        """Return the product with `name` summed out; None unless the sum is 1 or a table's term."""
        users = {fact: power for fact, power in powers.items() if name & fact.named}
        vector = vector_of(users)
        step = self._blocks.marginalisation(tuple(sorted(vector)), name)
        if not (rest := plus(vector, step.conditional, -1)):
            return plus(powers, users, -1)
        entry = self._find_entry(rest, levels)
        return plus(plus(powers, users, -1), {entry: 1}) if entry else None

    def _join_long_chain(self, powers: Powers, levels: Levels) -> Powers:
        """Join a long chain of conditionals into two terms: causes of selection, and others."""
        entries = [fact for fact, power in powers.items() if power == 1 and isinstance(fact, Entry)]
        if len(entries) <= MAX_FACTORS_TO_PAIR:
            return powers
        fixed = union([fixed_by(entry.levels) for entry in entries])
        causes = self._blocks.causes(fixed, self._blocks.everything)
        for is_cause in (False, True):
            chain: Powers = {e: 1 for e in entries if bool(e.head & causes) == is_cause}
            if chain and (joined := self._find_entry(vector_of(chain), levels)):
                powers = plus(plus(powers, chain, -1), {joined: 1})
        return powers

    def _join_pairs(self, powers: Powers, levels: Levels) -> Powers:
        """Join pairs of terms whose joint is small, or has only variables of one existing term."""
        while len(powers) <= MAX_FACTORS_TO_PAIR:
            entries = [fact for fact in powers if isinstance(fact, Entry)]
            for first, second in combinations(entries, 2):
                pair: Powers = {fact: 1 if powers[fact] > 0 else -1 for fact in (first, second)}
                names = named_in(pair) & ~fixed_by(first.levels | second.levels)
                names &= ~(first.given & second.given)
                if names.bit_count() > SMALL_TERM and all(names & ~e.named for e in entries):
                    continue
                if (joined := self._join(pair, levels)) is not None:
                    powers = plus(plus(powers, pair, -1), joined)
                    break
            else:
                break
        return powers

    def _remove_division(self, powers: Powers, levels: Levels) -> Powers:
        """Write `P(a, b, R=1) / P(R=1 | b)` as `P(a | b, R=1) P(b)`, if no other term divides."""
        weights = [fact for fact, power in powers.items() if power < 0 and isinstance(fact, Entry)]
        if len(weights) != 1 or powers[weight := weights[0]] < -1 or not weight.given:
            return powers
        free = self._blocks.everything & ~weight.do
        if strata := self._find_entry(
            ratio_vector(self._blocks.margin(free, weight.given)), levels
        ):
            for fact in (fact for fact, power in powers.items() if power > 0):
                pair: Powers = {fact: 1, weight: -1}
                change = plus(pair, dict[Fact, int]({strata: -1}))
                if rest := self._find_entry(vector_of(change), levels):
                    return plus(plus(powers, change, -1), {rest: 1})
        return powers

    def _join(self, pair: Powers, levels: Levels) -> Powers | None:
        """Return two facts' product as a table's term or its inverse; {} if it is 1; else None."""
        if not (vector := vector_of(pair)):
            return {}
        for sign in dict.fromkeys(pair.values()):
            if entry := self._find_entry(plus({}, vector, sign), levels):
                return {entry: sign}
        return None


def _flatten_products(parts: Iterable[tuple[Fact, int]], levels: Levels) -> Powers:
    """Flatten the nested products among (fact, power) `parts`, so that equal factors cancel.

    Factors that an inner product reads at levels beyond `levels` stay in a group. Two such groups
    merge if each is unchanged at the other's levels.
    """
    powers: dict[Fact, int] = {}
    groups: list[SumOfProduct] = []
    for fact, power in parts:
        if not isinstance(fact, SumOfProduct) or fact.summed:
            add_to(powers, {fact: power})
            continue
        own, kept = fixed_by(fact.levels - levels), dict[Fact, int]()
        for part, n in fact.powers.items():
            add_to(kept if part.mentions & own else powers, {part: n}, power)
        group = SumOfProduct(vector_of(kept), fact.levels, 0, kept)
        for other in list(groups):
            if _is_unchanged_at(group, other.levels - levels) and _is_unchanged_at(
                other, group.levels - levels
            ):
                kept = plus(other.powers, kept)
                group = SumOfProduct(vector_of(kept), group.levels | other.levels, 0, kept)
                groups.remove(other)
        groups += [group] if kept else []
    return {**dict.fromkeys(groups, 1), **powers}


def _is_unchanged_at(fact: Fact, levels: Levels) -> bool:
    """Whether reading `fact` at these further `levels` leaves its value as it is."""
    return not (fact.mentions | fixed_by(fact.levels)) & fixed_by(levels - fact.levels)
