"""Probabilities of one world, as products of the smallest pieces that the graph allows.

A *margin* (T, H) is Tian's factor Q[T] summed over the members of T outside H: the distribution of
H when everything outside T is held fixed. It is the product of its *blocks*, the parts of T that
`<->` and the arrows out of summed variables hold together. Any `P(a | do(z), b)` is a ratio of two
margins, and so a *vector* of whole exponents on blocks. The do-calculus turns one term into another
when their vectors are equal, and the chain rule adds vectors.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import or_

from causalsym.identification.fusion.lattice import add_to
from causalsym.language.budget import Budget
from causalsym.language.diagram import Diagram

Bits = int
"""A set of variables, with one bit for each. Causes have lower bits than their effects."""


class Block(int):
    """A margin that does not factorise further. As an int, it is a serial number for sorting."""

    members: Bits
    """The variables T of the Q-factor Q[T]."""
    shown: Bits
    """The members that are not summed out."""
    mentions: Bits
    """The variables that the block's value depends on: those shown, and the members' other parents.
    """
    border: Bits
    """The outside variables that would merge with the block, if they were in the same margin."""


Vector = Mapping[Block, int]
"""A product of powers of blocks, as each block's exponent."""
Margin = tuple[Block, ...]
"""A margin, as the blocks whose product it is."""


class Marginalisation:
    """The step that sums the variable `name` out of a margin.

    `before` has the blocks that mention the variable, and `after` has the blocks of their sum.
    """

    __slots__ = ("after", "before", "name")

    def __init__(self, name: Bits, before: Margin, after: Margin) -> None:
        self.name, self.before, self.after = name, before, after

    @property
    def conditional(self) -> Vector:
        """The vector of `before / after`: the variable's conditional within the margin."""
        return ratio_vector(self.before, self.after)


def each_bit(names: Bits) -> Iterator[Bits]:
    """Yield each variable of a set as a single bit, causes first."""
    while names:
        yield (first := names & -names)
        names ^= first


def union(sets: Iterable[Bits]) -> Bits:
    return reduce(or_, sets, 0)


def ratio_vector(top: Margin, bottom: Margin = ()) -> dict[Block, int]:
    """Return the vector of `top / bottom`: exponents 1 and -1, with common blocks cancelled."""
    return add_to(dict.fromkeys(top, 1), dict.fromkeys(bottom, 1), -1)


def members_of(blocks: Iterable[Block]) -> Bits:
    found = 0
    for block in blocks:
        found |= block.members
    return found


def shown_in(blocks: Iterable[Block]) -> Bits:
    """Return the variables of `blocks` that are not summed out."""
    found = 0
    for block in blocks:
        found |= block.shown
    return found


def mentioned_by(blocks: Iterable[Block]) -> Bits:
    """Return the variables on whose values some of `blocks` depend."""
    found = 0
    for block in blocks:
        found |= block.mentions
    return found


class Blocks:
    """Makes the blocks of one graph, which has no latent nodes. Equal blocks are one object."""

    def __init__(self, graph: Diagram, budget: Budget) -> None:
        budget.spend(len(graph.nodes) ** 2 // 4096)
        self.graph, self.budget = graph, budget
        self.bit = {name: 1 << place for name, place in graph.rank.items()}
        self.everything = (1 << len(self.bit)) - 1
        # These lists are read at a variable's `bit_length`.
        self._names = ["", *graph.rank]
        self._parents, self._children, self._spouses = (
            [0, *[self.bits(links[name]) for name in graph.rank]]
            for links in (graph.parents, graph.children, graph.spouses)
        )
        self._blocks: dict[tuple[Bits, Bits], Block] = {}
        self._margins: dict[tuple[Bits, Bits], Margin] = {}
        self._summings: dict[tuple[Bits, Margin], Marginalisation] = {}
        self._ancestors: dict[Bits, list[Bits]] = {}

    def bits(self, names: Iterable[str]) -> Bits:
        """Return `names` as a bit set, ignoring any that the graph lacks."""
        found = 0
        for name in names:
            found |= self.bit.get(name, 0)
        return found

    def name(self, bit: Bits) -> str:
        return self._names[bit.bit_length()]

    def names(self, bits: Bits) -> list[str]:
        return [self._names[bit.bit_length()] for bit in each_bit(bits)]

    def causes(self, names: Bits, within: Bits) -> Bits:
        """Return `names` and their ancestors, along paths that stay `within` a set."""
        found, parents = names, self._parents
        while names:
            place = names.bit_length()
            found |= (more := parents[place] & within)
            names = names ^ 1 << place - 1 | more
        return found

    def margin(self, members: Bits, shown: Bits) -> Margin:
        """Return the blocks of Q[members], summed over the members that are not `shown`."""
        key = members, shown
        if (found := self._margins.get(key)) is None:
            found = self._margins[key] = self._split(self.causes(shown, members), shown)
        return found

    def margin_of(self, head: Iterable[str], do: Iterable[str]) -> Margin:
        """Return the blocks of `P(head | do(do))`."""
        return self.margin(self.everything & ~self.bits(do), self.bits(head))

    def _split(self, members: Bits, shown: Bits) -> Margin:
        """Split a margin into its blocks. Every member must be shown, or cause one that is."""
        self.budget.spend(4 + members.bit_count() // 2)
        summed, found = members & ~shown, []
        while shown:
            part = waiting = shown & -shown
            reads = border = 0
            while place := waiting.bit_length():
                name, parents = 1 << place - 1, self._parents[place]
                beside = self._spouses[place] | (self._children[place] if name & summed else 0)
                joined = (beside & members | parents & summed) & ~part
                part, waiting = part | joined, waiting ^ name | joined
                reads, border = reads | parents, border | beside
            found.append(self._block(part, part & shown, reads & ~part, border))
            shown &= ~part
        return tuple(sorted(found))

    def _block(self, members: Bits, shown: Bits, reads: Bits, border: Bits) -> Block:
        """Return the one block with these `members` and `shown`. `reads` has outside parents."""
        if (block := self._blocks.get((members, shown))) is None:
            block = self._blocks[members, shown] = Block(len(self._blocks))
            block.members, block.shown = members, shown
            block.mentions, block.border = shown | reads, border & ~members
        return block

    def marginalisation(self, margin: Sequence[Block], name: Bits) -> Marginalisation:
        """Return the step that sums the shown variable `name` out of `margin`."""
        self.budget.spend(1 + len(margin) // 16)
        before = tuple([block for block in margin if name & block.mentions])
        if (found := self._summings.get((name, before))) is None:
            members = shown = reads = 0
            border = children = self._children[name.bit_length()]
            for block in before:
                members |= block.members
                shown |= block.shown
                reads |= block.mentions
                border |= block.border
            if members & children:  # Once summed, the variable joins its children in one block.
                after: Margin = (self._block(members, shown & ~name, reads & ~name, border),)
            else:
                after = self.margin(members, shown & ~name)
            found = self._summings[name, before] = Marginalisation(name, before, after)
        return found

    def other_members(self, part: Margin, shown: Bits, do: Bits) -> Bits | None:
        """Return the members of the blocks of `P(shown | do)` that are not in `part`.

        Return None if some block of `part` is not a block of that term. Only the borders of `part`
        are looked at, which is far less work than splitting the whole.
        """
        self.budget.spend(2 + shown.bit_count() // 4)
        ancestors = self._ancestors.get(do) or self._ancestors_without(do)
        causes, left, unseen = 0, shown & ~do, ~(shown | do)
        while left:
            causes |= ancestors[left.bit_length()]
            left &= ~causes
        rest = causes
        for block in part:
            if (
                block.members & shown != block.shown
                or block.mentions & unseen
                or block.border & causes
            ):
                return None
            rest &= ~block.members
        return rest

    def _ancestors_without(self, do: Bits) -> list[Bits]:
        """Return each variable's set of ancestors, itself included, in the graph without `do`.

        The list is indexed by the variable's `bit_length`.
        """
        self.budget.spend(len(self.bit))
        found = self._ancestors[do] = [0]
        for name, parents in zip(self.bit.values(), self._parents[1:], strict=True):
            own, left = name, parents & ~do
            while left:
                own |= found[left.bit_length()]
                left &= ~own
            found.append(own)
        return found

    def is_margin(self, vector: Vector) -> bool:
        """Whether `vector` is exactly the product of the blocks of one margin."""
        return ratio_vector(self.margin(members_of(vector), shown_in(vector))) == vector
