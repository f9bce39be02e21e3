"""Where to try the rule of `search`: which variable to sum out of which margin.

Each such step is a *candidate*. The first candidates come from *goals*, the blocks that occur in
the query or in a table. They are polynomially many for a fixed number of tables, and miss a formula
only rarely. See `blocks` for margins and blocks.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

from causalsym.identification.fusion.blocks import (
    Bits,
    Block,
    Blocks,
    Margin,
    Marginalisation,
    each_bit,
    members_of,
    shown_in,
    union,
)
from causalsym.identification.fusion.facts import Entry, Levels, fixed_by

MAX_TABLES_APART = 4
"""The most tables of one design to take singly. More are first pooled, as they may chain."""


class Study(NamedTuple):
    """The design of a table: the variables that it sets and those that it records."""

    do: Bits
    recorded: Bits
    conditioned: Bits
    """The variables that the table conditions on or has at one level, and so cannot sum out."""
    source: object
    """A key for the table, or the pooled group of tables, that the study stands for."""

    def subsets_to_show(self, summed: Bits, is_wide: bool) -> list[Bits]:
        """Return subsets of a goal's `summed` variables, to write the goal as a sum over each.

        The first is what the study records. `is_wide` adds two more: with the variables that the
        study sets, and without those that it conditions on. Empty subsets are left out.
        """
        ways = [self.recorded, self.recorded | self.do, self.recorded & ~self.conditioned]
        return list(dict.fromkeys(filter(None, [summed & x for x in ways[: 3 if is_wide else 1]])))


def studies_of(tables: Sequence[Entry]) -> list[Study]:
    return [Study(t.do, t.head | t.given, t.given | fixed_by(t.levels), t.table) for t in tables]


def pooled_studies(tables: Sequence[Entry]) -> list[Study]:
    """Return one merged study for each large group of tables with the same actions and levels."""
    groups: dict[tuple[Bits, Levels], list[Bits]] = {}
    for table in tables:
        groups.setdefault((table.do, table.levels), []).append(table.head | table.given)
    return [
        Study(do, union(recorded), fixed_by(levels), (do, levels))
        for (do, levels), recorded in groups.items()
        if len(recorded) > MAX_TABLES_APART
    ]


class Candidates:
    """Generates the marginalisations on which to try the rule. Each is returned only once."""

    def __init__(self, blocks: Blocks, is_known: Callable[[Block], bool]) -> None:
        """`is_known` tells whether a table gives a block directly, so that it needs no descent."""
        self._is_known = is_known
        self._blocks = blocks
        self._seen: set[Marginalisation] = set()
        self._new: list[Marginalisation] = []
        self._hidden: dict[tuple[Margin, Bits], Margin] = {}
        self._done: set[tuple[Block, Study, bool]] = set()
        self._descents: set[tuple[Block, Margin, Bits]] = set()

    def of_query(self, top: Margin, bottom: Margin) -> list[Marginalisation]:
        """Return the steps that sum every variable out of the query's `top` and `bottom`."""
        self._sum_out(self._sum_out(top, shown_in(top) & ~shown_in(bottom)), shown_in(bottom))
        for side in (top, bottom):
            self._sum_out(side, shown_in(side))
        return self._take_new()

    def of_goals(
        self, goals: Iterable[Block], studies: Sequence[Study], is_wide: bool = False
    ) -> list[Marginalisation]:
        """Return the steps that may lead from the `studies` to the blocks `goals`.

        `is_wide` tries more ways to write a goal as a sum of finer blocks.
        """
        queue: list[tuple[Block, tuple[object, ...]]] = [(goal, ()) for goal in goals]
        for goal, used in queue:
            is_known = self._is_known(goal)
            for study in studies:
                if (goal, study, is_wide) in self._done:
                    continue
                self._done.add((goal, study, is_wide))
                self._blocks.budget.spend()
                # The goal is a sum of finer blocks, over summed variables that the study records.
                # One pattern of gaps is enough: all their unions would be exponentially many.
                summed = 0 if study.source in used else goal.members & ~goal.shown
                for more in study.subsets_to_show(summed, is_wide):
                    finer = self._blocks.margin(goal.members, goal.shown | more)
                    self._sum_out(finer, more)
                    queue += [(block, (*used, study.source)) for block in finer]
                if not is_known and not (goal.members & study.do or goal.shown & ~study.recorded):
                    whole = self._blocks.margin(self._blocks.everything & ~study.do, study.recorded)
                    self._descend(goal, whole, 0)
                    self._descend(goal, whole, study.conditioned)
        return self._take_new()

    def of_every_margin(self) -> list[Marginalisation]:
        """Return the steps from all margins, at most 3^n. They cover the whole do-calculus."""
        for members in _subsets(self._blocks.everything):
            for shown in _subsets(members):
                margin = self._blocks.margin(members, shown)
                for name in each_bit(shown):
                    self._sum_out(margin, name)
        return self._take_new()

    def _take_new(self) -> list[Marginalisation]:
        new, self._new = self._new, []
        return new

    def _sum_out(self, margin: Margin, names: Bits) -> Margin:
        """Return `margin` with `names` summed out, effects first; each step is a candidate."""
        if not (names := names and names & shown_in(margin)):
            return margin
        key = margin, names
        if key not in self._hidden:
            # Each block waits under the last of `names` that it mentions, or under 0.
            waiting, count = defaultdict[int, list[Block]](list), len(margin)
            for block in margin:
                waiting[(block.mentions & names).bit_length()].append(block)
            while place := names.bit_length():
                names ^= (last := 1 << place - 1)
                self._blocks.budget.spend(count // 16)
                step = self._blocks.marginalisation(sorted(waiting.pop(place, ())), last)
                if step not in self._seen:
                    self._seen.add(step)
                    self._new.append(step)
                count += len(step.after) - len(step.before)
                for block in step.after:
                    waiting[(block.mentions & names).bit_length()].append(block)
            self._hidden[key] = tuple(sorted(waiting[0]))
        return self._hidden[key]

    def _descend(self, goal: Block, margin: Margin, stuck: Bits) -> None:
        """Note the steps of Tian's descent from a table's `margin` to `goal` as candidates.

        The variables `stuck`, on which the table conditions, are summed out last.
        """
        causes = self._blocks.causes
        while (goal, margin, stuck) not in self._descents:
            self._descents.add((goal, margin, stuck))
            margin = self._sum_out(margin, goal.members & ~goal.shown & ~stuck)
            members = members_of(margin)
            self._blocks.budget.spend(members.bit_count())
            early = causes(stuck & members, members)
            margin = self._sum_out(
                margin, ~(early | causes(goal.shown & members, members & ~early))
            )
            self._sum_out(self._sum_out(margin, ~early), early)
            kept = [block for block in margin if block.members & goal.members]
            if early & members_of(kept):
                kept = [block for block in margin if block.members & (goal.members | early)]
            else:
                stuck = 0
            margin = tuple(kept)


def _subsets(names: Bits) -> Iterator[Bits]:
    own = list(each_bit(names))
    return (sum(part) for size in range(len(own) + 1) for part in combinations(own, size))
