"""Facts: the quantities that the tables are known to identify, each with a formula."""

from collections.abc import Iterable, Mapping

from causalsym.identification.fusion.blocks import Bits, Block, Vector, mentioned_by, union
from causalsym.identification.fusion.lattice import Lattice, add_to, plus
from causalsym.language.premises import Distribution
from causalsym.language.terms import Value

Levels = frozenset[tuple[Bits, Value]]
"""A set of (variable, level) pairs, such as S=1 for a selected sample."""

_TERM, _DIVISION, _SUM = 100, 30, 10
"""The cost of a term, a division and a sum in a formula. A variable in a term costs 1."""


class Fact:
    """A product of powers of blocks (`vector`) for which a formula in the tables is known."""

    __slots__ = ("cost", "frozen", "levels", "mentions", "named", "vector")

    def __init__(self, vector: Vector, levels: Levels, named: Bits, cost: int) -> None:
        self.vector = vector
        self.mentions = mentioned_by(vector)
        self.levels = levels
        """The fixed levels, such as S=1, at which the formula reads some variables."""
        self.frozen = levels and Levels([pair for pair in levels if pair[0] & self.mentions])
        """Those `levels` whose variables the value depends on. The fact holds only there."""
        self.named = named
        """Every variable in the formula."""
        self.cost = cost
        """The length of the formula, in the units of `_TERM`."""


Powers = Mapping[Fact, int]
"""A product of powers of facts."""


class Entry(Fact):
    """A fact that is one term, `P(head | do(do), given)`, read from one table."""

    __slots__ = ("do", "given", "head", "table")

    def __init__(
        self, vector: Vector, levels: Levels, head: Bits, given: Bits, do: Bits, table: Distribution
    ) -> None:
        named = head | given | do
        super().__init__(vector, levels, named, _TERM + named.bit_count() + len(levels))
        self.head, self.given, self.do, self.table = head, given, do, table


class SumOfProduct(Fact):
    """A fact whose formula is a product of `powers` of facts, summed over `summed`, if any."""

    __slots__ = ("powers", "summed")

    def __init__(self, vector: Vector, levels: Levels, summed: Bits, powers: Powers) -> None:
        super().__init__(vector, levels, named_in(powers), cost_of(powers) + _SUM * bool(summed))
        self.summed, self.powers = summed, powers


def cost_of(powers: Powers) -> int:
    """Return the length of the formula for a product of facts."""
    return sum([abs(n) * (fact.cost + _DIVISION * (n < 0)) for fact, n in powers.items()])


def cheapest(powers: Powers, lattice: Lattice[Block, Fact]) -> Powers:
    """Return a product equal to `powers`, shortened greedily by the relations in `lattice`."""
    last = None
    while len(powers) > 1 and powers is not last:
        last, cost = powers, cost_of(powers)
        for fact, power in last.items():
            for relation in lattice.relations.get(fact, ()) if fact in powers else ():
                lattice.budget.spend(1 + len(powers) // 8)
                other = plus(powers, relation, -1 if power * relation[fact] > 0 else 1)
                if len(other) <= len(powers) and (lower := cost_of(other)) < cost:
                    powers, cost = other, lower
    return powers


def vector_of(powers: Powers) -> Vector:
    """Return a product of facts as exponents on blocks."""
    total: dict[Block, int] = {}
    for fact, power in powers.items():
        add_to(total, fact.vector, power)
    return total


def frozen_in(facts: Iterable[Fact]) -> Levels:
    """Return all the levels to which some of `facts` are restricted."""
    return Levels().union(*[fact.frozen for fact in facts])


def named_in(facts: Iterable[Fact]) -> Bits:
    """Return the variables in the formulas of `facts`."""
    return union([fact.named for fact in facts])


def fixed_by(levels: Levels) -> Bits:
    """Return the variables to which `levels` gives a level."""
    return union([name for name, _ in levels])
