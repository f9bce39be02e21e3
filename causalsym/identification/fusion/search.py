"""The search that combines tables: one rule, applied until it gives the query or nothing new.

Let J be the blocks of some margin that mention a variable v. If a product K of known facts is J
times blocks that do not mention v, then those blocks cancel from `K / sum_<v> K`, which is
therefore `J / sum_<v> J`: a new fact. That is marginalising, conditioning, Tian's step between
districts and inverse weighting, all at once.

A fact may hold only at some levels, such as S=1. The rule works in a *context* of levels, with the
facts that hold there, and never sums a variable that the context fixes. Its result keeps only the
levels of the variables that it mentions, which is how an effect leaves the sample it came from.
"""

from collections.abc import Iterable, Iterator, Sequence

from causalsym.identification.fusion.blocks import (
    Bits,
    Block,
    Blocks,
    Margin,
    Marginalisation,
    Vector,
    each_bit,
    mentioned_by,
    ratio_vector,
)
from causalsym.identification.fusion.candidates import Candidates, pooled_studies, studies_of
from causalsym.identification.fusion.entries import Entries
from causalsym.identification.fusion.facts import (
    Entry,
    Fact,
    Levels,
    Powers,
    SumOfProduct,
    cheapest,
    cost_of,
    fixed_by,
    frozen_in,
    vector_of,
)
from causalsym.identification.fusion.lattice import Lattice, plus

_EVERY_BLOCK = -1
"""The set of all variables, of which every block mentions some."""


class Search:
    """The search for a formula for the ratio of margins `top / bottom`, at the query's `levels`."""

    def __init__(
        self, blocks: Blocks, entries: Entries, top: Margin, bottom: Margin, levels: Levels
    ) -> None:
        self._blocks, self._entries, self._sides = blocks, entries, (top, bottom)
        self._target, self._levels = ratio_vector(top, bottom), levels
        self._contexts: list[Levels] = []
        self._known: set[Fact] = set()
        self._facts: dict[Bits, list[Fact]] = {name: [] for name in blocks.bit.values()}
        """For each variable, the facts that mention it."""
        self._facts[_EVERY_BLOCK] = []
        self._met: set[Block] = set()
        """The blocks of all facts. No product of facts has any other."""
        self._lattices: dict[tuple[Levels, Bits], tuple[Lattice[Block, Fact], int]] = {}
        self._derived: dict[Marginalisation, list[Levels]] = {}
        """The levels at which each candidate's result is known."""
        self._waiting: dict[tuple[Marginalisation, Levels], int] = {}
        """Candidates still to try, each with the count of its facts at the last try."""
        self._narrow: dict[tuple[Marginalisation, Levels], Levels] = {}
        """Results that hold only at some levels, and have not been sought without those."""

    def run(self, thorough: bool) -> SumOfProduct | None:
        """Return the query as a product of facts, or None. `thorough` tries every candidate."""
        if mentioned_by(self._target) & ~self._entries.named:
            return None
        if entry := next(
            filter(self._holds_at_query_levels, self._entries.equal_to(self._target)), None
        ):
            return SumOfProduct(self._target, entry.frozen, 0, {entry: 1})
        for tables, candidates in self._rounds(thorough):
            self._contexts = _contexts(self._levels, tables)
            self._add_candidates(candidates)
            self._learn(tables)
            while (found := self._answer()) is None and (
                self._apply_rule() or self._retry_with_fewer_levels()
            ):
                pass
            if found:
                return found
        return None

    def _rounds(self, thorough: bool) -> Iterator[tuple[list[Entry], list[Marginalisation]]]:
        """Yield (tables' terms, candidates) for each round of the search, widening each time.

        The candidates come from the query's blocks, then the tables' blocks, then wider splits of
        the query's blocks, and last, if `thorough`, from every margin.
        """
        blocks, source = self._blocks, Candidates(self._blocks, self._is_entry)
        wanted, goals = [mentioned_by(self._target)], [*self._sides[0], *self._sides[1]]
        tables, first = self._entries.whole_tables(wanted), source.of_query(*self._sides)
        if large := pooled_studies(tables):
            yield tables, first + source.of_goals(goals, large)
        yield tables, first * (not large) + source.of_goals(goals, studies_of(tables))
        wanted += [block.mentions for block in blocks.margin(blocks.everything, blocks.everything)]
        tables = self._entries.whole_tables(wanted)
        goals += [block for table in tables for block in table.vector]
        yield tables, source.of_goals(goals, studies_of(tables))
        yield (
            tables,
            source.of_goals([*self._sides[0], *self._sides[1]], studies_of(tables), is_wide=True),
        )
        if thorough:
            yield self._entries.whole_tables(None), source.of_every_margin()

    def _is_entry(self, goal: Block) -> bool:
        """Whether a table gives the block `goal` at every level. If so, that term is learnt."""
        found = [entry for entry in self._entries.equal_to({goal: 1}) if not entry.frozen]
        self._learn(found[:1])
        return bool(found)

    def _holds_at_query_levels(self, fact: Fact) -> bool:
        return fact.frozen <= self._levels

    def _answer(self) -> SumOfProduct | None:
        """Return the query as a short product of known facts; None if there is no such product."""
        if not self._met.issuperset(self._target):
            return None
        mentions, found = mentioned_by(self._target), []
        asked = Levels(pair for pair in self._levels if pair[0] & mentions)
        for context in self._contexts:
            usable = Levels(p for p in context if p in self._levels or not p[0] & mentions)
            if (powers := self._cheapest_product(usable, _EVERY_BLOCK, self._target)) is not None:
                found.append(SumOfProduct(self._target, frozen_in(powers) | asked, 0, powers))
        return min(found, key=lambda total: total.cost, default=None)

    def _add_candidates(self, candidates: Iterable[Marginalisation]) -> None:
        """Queue the candidates, and learn at once the results that are plain terms of a table."""
        found: list[Entry] = []
        fixed = fixed_by(Levels().union(*self._contexts))
        for step in candidates:
            entries = self._entries.equal_to_ratio(step.before, step.after)
            found += entries
            self._derived[step] = [entry.frozen for entry in entries]
            for context in self._contexts:
                self._queue(
                    step, _without_level(context, step.name) if step.name & fixed else context
                )
        self._learn(sorted(found, key=lambda entry: (len(entry.vector), entry.cost)))

    def _queue(self, step: Marginalisation, context: Levels) -> None:
        """Queue the candidate `step` in `context`, unless its result is known there already."""
        for known in self._derived[step]:
            if known <= context:
                if known:
                    self._narrow[step, context] = known
                return
        self._waiting.setdefault((step, context), 0)

    def _retry_with_fewer_levels(self) -> bool:
        """Queue each result that holds only at some levels again, without each of those in turn.

        Return whether there was any such result.
        """
        narrow, self._narrow = self._narrow, {}
        for (step, context), known in narrow.items():
            self._blocks.budget.spend(len(known) * (1 + len(context) // 4))
            for name in sorted(dict(known), key=self._blocks.name):
                self._queue(step, _without_level(context, name))
        return bool(narrow)

    def _learn(self, facts: Iterable[Fact]) -> None:
        for fact in facts:
            if fact not in self._known:
                self._known.add(fact)
                self._met.update(fact.vector)
                for name in (_EVERY_BLOCK, *each_bit(fact.mentions)):
                    self._facts[name].append(fact)

    def _apply_rule(self) -> bool:
        """Try the rule on each waiting candidate, and learn the results, cheapest first.

        Return whether the rule applied to any.
        """
        fired = []
        for (step, context), tried in self._waiting.items():
            if (count := len(self._facts[step.name])) > tried and self._met.issuperset(step.before):
                self._waiting[step, context] = count
                if powers := self._cheapest_product(context, step.name, ratio_vector(step.before)):
                    fired.append((step, context, powers))
        for step, context, powers in sorted(fired, key=lambda found: cost_of(found[2])):
            del self._waiting[step, context]
            self._derived[step].append(self._conclude(step, context, powers))
            self._queue(step, context)
        return bool(fired)

    def _conclude(self, step: Marginalisation, context: Levels, powers: Powers) -> Levels:
        """Learn the conditional of `step`, if it is new, and return the levels at which it holds.

        `powers` is the product K of known facts to which the rule applies.
        """
        levels, conditional = frozen_in(powers), step.conditional
        total = SumOfProduct(plus(vector_of(powers), conditional, -1), levels, step.name, powers)
        quotient = SumOfProduct(conditional, levels, 0, {**powers, total: -1})
        known = self._lattice(context, _EVERY_BLOCK).combination(conditional)
        if known is None:
            self._learn([total])
        # The quotient follows from the sum, so it is new only if it holds at more levels.
        if not frozen_in(powers if known is None else known) <= quotient.frozen:
            self._learn([quotient])
        return quotient.frozen

    def _lattice(self, context: Levels, name: Bits) -> Lattice[Block, Fact]:
        """Return the lattice of the facts in `context`, cut to the blocks that mention `name`."""
        lattice, count = self._lattices.get((context, name)) or (Lattice(self._blocks.budget), 0)
        facts = self._facts[name]
        self._blocks.budget.spend(len(facts) - count)
        for fact in facts[count:]:
            if fact.frozen <= context:
                lattice.add({b: n for b, n in fact.vector.items() if b.mentions & name}, fact)
        self._lattices[context, name] = lattice, len(facts)
        return lattice

    def _cheapest_product(self, context: Levels, name: Bits, vector: Vector) -> Powers | None:
        """Return a short product of facts that equals `vector` on the blocks that mention `name`.

        Only facts that hold in `context` are used. Return None if there is no such product.
        """
        lattice = self._lattice(context, name)
        powers = lattice.combination(vector)
        return powers and cheapest(powers, lattice)


def _without_level(context: Levels, name: Bits) -> Levels:
    """Return `context` without the level of the variable `name`."""
    return Levels([pair for pair in context if pair[0] != name])


def _contexts(asked: Levels, tables: Sequence[Entry]) -> list[Levels]:
    """Return the sets of levels in which to search.

    Each starts from the query's levels (`asked`) or a table's, and takes in all others that agree.
    """
    fixed = {name for table in tables for name, _ in table.levels}
    seeds = [Levels(pair for pair in asked if pair[0] in fixed)]
    seeds = list(dict.fromkeys(seeds + [table.levels for table in tables]))
    contexts = []
    for context in seeds:
        for other in seeds:
            if len(dict(wider := context | other)) == len(wider):
                context = wider
        contexts.append(context)
    return list(dict.fromkeys(contexts))
