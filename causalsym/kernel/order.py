"""The kernel's rules about order: inequalities, max and min, and the indicator of a relation.

`a >= b` is proved as the equality `1[a >= b] = 1`. Other rules rewrite a as `b + S`, and the rule
`inequality` accepts S if it is visibly made of parts that are not negative.
"""

from collections import Counter

from causalsym.errors import ProofError
from causalsym.kernel.assumptions import Known, known_relations
from causalsym.kernel.obligations import Obligations
from causalsym.kernel.shapes import Mismatch, Use
from causalsym.language import expressions as e
from causalsym.language.node import Node
from causalsym.language.premises import Premises
from causalsym.language.statements import Together
from causalsym.language.terms import Expr

UNKNOWN, NOT_NEGATIVE, POSITIVE = range(3)
_SHOWS = {">=": NOT_NEGATIVE, ">": POSITIVE}
_AT_MOST_ONE = (e.Probability, e.Indicator, e.Relation)


class Signs:
    """The sign of an expression, as far as its form and the assumptions show it.

    `sign` is `UNKNOWN` (which is false), `NOT_NEGATIVE` or `POSITIVE`, and `use` names the
    assumptions that were used.
    """

    def __init__(self, root: Expr, premises: Premises) -> None:
        self._premises = premises
        self._assumed = known_relations(root, e.ONE, premises)
        self._used: dict[Node, None] = {}
        self._signs: dict[Expr, int] = {}
        for node in e.parts_of(root):
            self._signs[node] = self._sign_from_form(node) or self._sign_from_relations(
                node, self._assumed
            )
        self.sign = self._signs[root]
        self.use = Use(Together(tuple(self._used)) if self._used else None)

    def _sign_from_form(self, node: Expr) -> int:
        """Return the sign that follows from the kind of `node` and the signs of its operands."""
        parts = [self._signs[operand] for operand in node.operands]
        match node:
            case e.Number(value):
                return POSITIVE if value else NOT_NEGATIVE
            case e.Probability() if not Obligations(self._premises).possible_zeros(node):
                return POSITIVE
            case e.Probability() | e.Indicator() | e.Relation():
                return NOT_NEGATIVE
            case e.Add((e.ONE, e.Negate(part))) if isinstance(part, _AT_MOST_ONE):
                return NOT_NEGATIVE
            case e.Add((e.Extreme("max", terms), e.Negate(part))) if part in terms:
                return NOT_NEGATIVE
            case e.Add((part, e.Negate(e.Extreme("min", terms)))) if part in terms:
                return NOT_NEGATIVE
            case e.Add() | e.Sum():
                return min(parts) and max(parts)
            case e.Ratio():
                return parts[1] and parts[0]
            case e.Extreme():
                return int(node.apply(parts))
            case e.Product(factors):
                return min(parts) or self._sign_of_doubtful_product(factors)
        return UNKNOWN

    def _sign_of_doubtful_product(self, factors: tuple[Expr, ...]) -> int:
        """Return the sign of a product that has factors of unknown sign.

        Such a factor may be squared, or have a known sign wherever another factor is not 0.
        """
        doubtful = [f for f, count in Counter(factors).items() if count % 2 and not self._signs[f]]
        known: Known = dict.fromkeys(factors)
        for weight in factors if doubtful else ():
            if isinstance(weight, e.Probability):
                known |= known_relations(e.Product(factors), weight, self._premises)
        return (
            NOT_NEGATIVE if all(self._sign_from_relations(f, known) for f in doubtful) else UNKNOWN
        )

    def _sign_from_relations(self, node: Expr, known: Known) -> int:
        """Return the sign of `node` by a `known` relation: `node >= 0`, or `a >= b` for a - b."""
        pairs: list[tuple[Expr, Expr]] = [(node, e.ZERO)] if known else []
        match node:
            case e.Add((high, e.Negate(low))):
                pairs.append((high, low))
        for sign in (">", ">="):
            for claim in (e.Relation(sign, *pair) for pair in pairs):
                if claim in known:
                    self._used.update(dict.fromkeys(filter(None, [known[claim]])))
                    return _SHOWS[sign]
        return UNKNOWN


def inequality(left: Expr, right: Expr, premises: Premises) -> Use:
    """Check 1[b + S >= b] = 1 where S is not negative, or 1[b + S > b] = 1 where S is positive."""
    match left, right:
        case e.Relation(">" | ">=" as sign, e.Add((base, surplus)), low), e.ONE if base is low:
            if (signs := Signs(surplus, premises)).sign < _SHOWS[sign]:
                raise ProofError("the difference is not made of parts whose signs are known")
            return signs.use
    raise Mismatch("it is not an inequality whose larger side is the smaller plus a difference")


def extremes(left: Expr, right: Expr, premises: Premises) -> Use:
    """Check c + k max(a, b) = max(c + k a, c + k b), where k is not negative; likewise for min.

    With c - k in place of c + k, a max becomes a min.
    """
    if isinstance(left, e.Add) and len(left.terms) == 2 and isinstance(right, e.Extreme):
        rest, term = left.terms
        is_negated = isinstance(term, e.Negate)
        match term.operands[0] if is_negated else term:
            case e.Product((scale, e.Extreme(kind, terms))) if is_negated == (kind != right.kind):
                scaled = [e.Product((scale, inner)) for inner in terms]
                moved = [e.Add((rest, e.Negate(part) if is_negated else part)) for part in scaled]
                if tuple(moved) == right.terms and (signs := Signs(scale, premises)).sign:
                    return signs.use
    raise Mismatch("it does not move a term and a factor of known sign into a max or a min")


def substitution(left: Expr, right: Expr, premises: Premises) -> None:
    """Check 1[a = b] f(a) = 1[a = b] f(b), or 1[R] f(1[R]) = 1[R] f(1) for any relation R."""
    match left, right:
        case e.Product((e.Relation() as known, old)), e.Product((same, new)) if known is same:
            swaps = [{known, e.ONE}, *[set(known.operands)] * (known.sign == "=")]
            pairs, seen = [(old, new)], set()
            for a, b in pairs:
                if a is b or {a, b} in swaps or (a, b) in seen:
                    continue
                seen.add((a, b))
                if len(a.operands) != len(b.operands) or a.with_operands(b.operands) is not b:
                    raise Mismatch("the sides differ by more than what the indicator makes equal")
                if not set(getattr(a, "bound", ())).isdisjoint(e.free_symbols(known)):
                    raise ProofError("a sum binds a symbol of the indicator")
                pairs += zip(a.operands, b.operands, strict=True)
            return
    raise Mismatch("the sides do not start with the same indicator of a relation")
