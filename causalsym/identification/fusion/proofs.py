"""Writing the fact that fusion found as a formula, with its proof from the kernel's rules.

Where the formula is a chain of conditionals, the proof is a textbook's: the chain rule, and the
do-calculus on each factor. Any other goes through blocks, where the two sides agree by algebra.
"""

from collections.abc import Collection, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from causalsym.identification.context import Context
from causalsym.identification.do_calculus import proof_of_trail, trail_to_table
from causalsym.identification.fusion.blocks import (
    Bits,
    Block,
    Blocks,
    Margin,
    mentioned_by,
    shown_in,
    union,
)
from causalsym.identification.fusion.facts import Entry, Fact, SumOfProduct, fixed_by, vector_of
from causalsym.identification.fusion.planning import Sides
from causalsym.identification.fusion.shortening import blocks_mentioning
from causalsym.language.expressions import ONE, Probability, Ratio, product, sum_over
from causalsym.language.node import Recursion, run
from causalsym.language.one_world import DoTerm, Values, as_do_term, only, without
from causalsym.language.premises import Distribution
from causalsym.language.proofs import Grain
from causalsym.language.terms import Expr, Symbol, Value, world_of
from causalsym.rewriting.builder import Rewrite, inside, start

F = TypeVar("F", bound=Fact)

MAX_COST_TO_NAME_APART = 30_000
"""Above this cost, of some 300 terms, all sums over one variable use the same symbol.

Equal parts are then proved once. With new symbols at each depth they could be exponentially many.
"""


def fraction(powers: Sequence[tuple[Expr, int]]) -> Expr:
    """Return the product of (expression, power) pairs, with negative powers as a denominator."""
    top, bottom = ([part for part, n in powers for _ in range(sign * n)] for sign in (1, -1))
    return Ratio(product(top), product(bottom)) if bottom else product(top)


class Prover:
    """Turns a fact over `blocks` into a formula in the tables, with its proof."""

    def __init__(self, context: Context, blocks: Blocks) -> None:
        self._context, self._blocks = context, blocks
        self._symbols: dict[str, Symbol] = {}
        self._terms: dict[tuple[object, ...], Probability] = {}
        self._done: dict[tuple[Fact, tuple[Value | None, ...]], Rewrite] = {}

    def prove(self, source: Expr, sides: Sides, fact: Fact) -> Rewrite:
        """Return the proof from `source` (a term, or the ratio `sides`) to the fact's formula."""
        if (query := as_do_term(source)) and (chained := self._by_chain_rule(source, query, fact)):
            return chained
        values = {name: v for side, _ in sides for name, v in {**side.head, **side.do}.items()}
        whole = fraction([(side.term(), power) for side, power in sides])
        rewrite = start(source).by("chain rule", whole, Grain.LEADING)
        rewrite = rewrite.within(*[self._split_into_blocks(side) for side, _ in sides])
        if fact.cost > MAX_COST_TO_NAME_APART:
            self._symbols = self._summation_symbols(fact.named, values)
            values = {**self._values_for(fact.named, values), **values}
        rest = run(self._from_blocks(fact, values))
        return rewrite.by("algebra", rest.start).then(rest)

    def _values_for(self, names: Bits, values: Values) -> Values:
        """Return a value for each of `names`: the one in `values`, or else an arbitrary one."""
        naming = self._context.naming
        return {v: values.get(v) or naming.any_value(v) for v in self._blocks.names(names)}

    def _margin_term(self, margin: Margin, values: Values) -> DoTerm:
        """Return `margin` as the term `P(shown | do(outside parents))` at `values`."""
        shown = shown_in(margin)
        held = self._values_for(mentioned_by(margin) & ~shown, values)
        return DoTerm(
            self._values_for(shown, values), {}, self._context.naming.treatments_first(held)
        )

    def _fixed_levels(self, fact: Fact) -> Values:
        return {self._blocks.name(bit): level for bit, level in fact.levels}

    def _entry_term(self, entry: Entry, values: Values) -> DoTerm:
        """Return a table's `entry` as a term at `values`, and at the entry's own fixed levels."""
        fixed = self._fixed_levels(entry)
        head, given, do = (
            self._values_for(names, {**values, **fixed})
            for names in (entry.head, entry.given, entry.do)
        )
        head, given = (
            {**self._context.naming.treatments_first(without(part, fixed)), **only(part, fixed)}
            for part in (head, given)
        )
        return DoTerm(head, given, self._context.naming.treatments_first(do))

    def _as_blocks(self, term: DoTerm) -> tuple[Probability, Expr]:
        """Return an unconditional term in two forms: its blocks' joint event, and their product."""
        margin = self._blocks.margin_of(term.head, term.do)
        parts = [
            self._block_term(block, {**term.head, **term.do})
            for block in self._effects_first(margin)
        ]
        events = tuple([event for part in parts for event in part.events])
        return Probability(events), product(parts)

    def _split_into_blocks(self, term: DoTerm) -> Rewrite:
        """Return the proof from an unconditional term to the product of its blocks."""
        joint, blocks = self._as_blocks(term)
        return start(term.term()).by("consistency", joint, Grain.LEADING).by("independence", blocks)

    def _join_blocks(self, term: DoTerm) -> Rewrite:
        """Return the proof from the product of an unconditional term's blocks to the term."""
        joint, blocks = self._as_blocks(term)
        return start(blocks).by("independence", joint, Grain.LEADING).by("consistency", term.term())

    def _by_do_calculus(self, term: DoTerm, goal: DoTerm) -> Rewrite | None:
        """Return the proof from `term` to `goal` by the do-calculus alone, or None."""
        fixed = world_of({**goal.do, **goal.given})
        table = Distribution(tuple(goal.head), tuple(goal.do), tuple(goal.given), fixed)
        trail = trail_to_table(self._context, term, table) if goal.head == term.head else None
        return None if trail is None else proof_of_trail(term.term(), trail)

    def _block_term(self, block: Block, values: Values) -> Probability:
        key = block, *map(values.get, self._blocks.names(block.mentions))
        if key not in self._terms:
            term = self._margin_term((block,), values).term()
            assert isinstance(term, Probability)
            self._terms[key] = term
        return self._terms[key]

    def _effects_first(self, margin: Margin) -> list[Block]:
        return sorted(margin, key=lambda block: -block.shown.bit_length())

    def _from_blocks(self, fact: Fact, values: Values) -> Recursion[Rewrite]:
        """Return the proof from the fact's product of blocks to its formula, at `values`."""
        values = {**values, **self._fixed_levels(fact)}
        key = fact, tuple([values.get(name) for name in self._blocks.names(fact.named)])
        if key not in self._done:
            if isinstance(fact, Entry):
                self._done[key] = self._to_entry(fact, values)
            else:
                assert isinstance(fact, SumOfProduct)
                self._done[key] = yield from self._to_sum_of_product(fact, values)
        return self._done[key]

    def _to_entry(self, entry: Entry, values: Values) -> Rewrite:
        """Return the proof from an entry's product of blocks to the table's term."""
        term = self._entry_term(entry, values)
        if term.given and self._blocks.is_margin(entry.vector):
            margin = self._margin_term(tuple(entry.vector), values)
            if moved := self._by_do_calculus(margin, term):
                return self._join_blocks(margin).then(moved)
        heads = [{**term.head, **term.given}, term.given] if term.given else [term.head]
        sides = [self._join_blocks(DoTerm(head, {}, term.do)) for head in heads]
        whole = sides[0]
        if term.given:
            whole = inside(Ratio(sides[0].start, sides[1].start), dict(enumerate(sides)))
        return whole.by("chain rule", term.term(), Grain.TRAILING)

    def _to_sum_of_product(self, total: SumOfProduct, values: Values) -> Recursion[Rewrite]:
        """Return the proof from the blocks of `total` to its sum of a product of formulas."""
        summed = self._summation_symbols(total.summed, values)
        values, parts = {**values, **summed}, []
        for fact in self._reading_order(total.powers):
            parts.append(((yield self._from_blocks(fact, values)), total.powers[fact]))
        body = start(fraction([(part.start, power) for part, power in parts]))
        # Each factor is rewritten at its own place, since one may be a part of another.
        for side, sign in enumerate((1, -1)):
            own = [part for part, power in parts for _ in range(sign * power)]
            path = [side] if any(power < 0 for _, power in parts) else []
            if own:
                whole = product(part.start for part in own)
                body = body.at(path, inside(whole, dict(enumerate(own))) if own[1:] else own[0])
        if not summed:
            return body
        vector = vector_of(total.powers)
        before = tuple(blocks_mentioning(vector, total.summed))
        rest = [(self._block_term(b, values), n) for b, n in vector.items() if b not in before]
        rewrite = self._introduce_sum(before, summed, values)
        if rest:
            rewrite = start(product([fraction(rest), rewrite.start])).at([1], rewrite)
        return rewrite.by("algebra", sum_over(summed.values(), body.start)).at([0], body)

    def _introduce_sum(
        self, margin: Margin, summed: Mapping[str, Symbol], values: Values
    ) -> Rewrite:
        """Prove, by total probability, that a smaller margin is `margin` summed over `summed`.

        Both are written as products of blocks, and the proof ends in the sum.
        """
        whole = self._margin_term(margin, values)
        left = whole._replace(head=without(whole.head, summed))
        rewrite = self._join_blocks(left) if left.head else start(ONE)
        rewrite = rewrite.by("total probability", sum_over(summed.values(), whole.term()))
        return rewrite.at([0], self._split_into_blocks(whole))

    def _summation_symbols(self, names: Bits, values: Values) -> dict[str, Symbol]:
        """Return a symbol to sum over for each of `names`, distinct from those in `values`."""
        if self._symbols:
            return {name: self._symbols[name] for name in self._blocks.names(names)}
        return self._context.naming.summed(self._blocks.names(names), values.values())

    def _reading_order(self, facts: Collection[F]) -> list[F]:
        """Sort facts for print: conditionals before their conditions, effects first, sums last."""
        heads = union([fact.head for fact in facts if isinstance(fact, Entry)])

        def place(fact: Fact) -> tuple[int, int]:
            if not isinstance(fact, Entry):
                return 1, 0
            free = ~fixed_by(fact.levels)
            return -bool(fact.given & free & heads), -(fact.head & free or fact.head).bit_length()

        return sorted(facts, key=place)

    def _by_chain_rule(self, source: Expr, query: DoTerm, fact: Fact) -> Rewrite | None:
        """Prove the fact's formula by total probability, the chain rule and the do-calculus.

        For example, `P(a | b) = sum_<w> P(a | w, b) P(w | b)`, with each factor then moved to its
        table. Return None if the formula is not such a chain of conditionals.
        """
        summed, entries = 0, list[Entry]()
        parts = [fact]
        for part in parts:
            if isinstance(part, Entry):
                entries.append(part)
            elif isinstance(part, SumOfProduct) and set(part.powers.values()) == {1}:
                if summed and part.summed:
                    return None
                summed |= part.summed
                parts += part.powers
            else:
                return None
        values = {**query.head, **query.given, **query.do}
        heads = [name for entry in entries for name in self._blocks.names(entry.head)]
        names = self._blocks.names(summed)
        if sorted(heads) != sorted([*query.head, *names]) or values.keys() & names:
            return None
        entries = self._reading_order(entries)[::-1]
        earlier = {e: [o for o in entries if o is not e and o.head & e.named] for e in entries}
        try:
            order = list(TopologicalSorter(earlier).static_order())
        except CycleError:
            return None
        bound = self._summation_symbols(summed, values)
        values, given, moves = values | bound, query.given, list[Rewrite]()
        for entry in order:
            piece = DoTerm(only(values, self._blocks.names(entry.head)), given, query.do)
            if (move := self._by_do_calculus(piece, self._entry_term(entry, values))) is None:
                return None
            moves.insert(0, move)
            given = {**given, **piece.head}
        joint = query._replace(head={**query.head, **bound}).term()
        rewrite = start(source)
        if bound:
            rewrite = rewrite.by(
                "total probability", sum_over(bound.values(), joint), Grain.LEADING
            )
        chained = sum_over(bound.values(), product(move.start for move in moves))
        return rewrite.by("chain rule", chained).within(*moves)
