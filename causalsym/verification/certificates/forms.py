"""Standard forms of expressions, in which a certificate is sought.

Each monomial is rewritten on its own, so the form of a sum is the sum of the forms. Only joint
probabilities are left, with every possible variable summed out. A variable whose levels are written
out is never at its first level in a numerator, since that is one minus the others.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations, islice

from causalsym.kernel.shapes import same_set
from causalsym.language import expressions as e
from causalsym.language.node import Node, Recursion, replace, run
from causalsym.language.terms import Event, Expr, Value
from causalsym.rewriting import laws
from causalsym.rewriting.builder import Rewrite, inside, start
from causalsym.rewriting.laws import without
from causalsym.rewriting.polynomials import (
    Multiplier,
    Polynomial,
    Powers,
    as_vector,
    is_divisor,
    monomial,
    multiply_powers,
    with_reciprocals,
)
from causalsym.verification.certificates.monomials import by_levels
from causalsym.verification.state import SearchState

Move = Callable[[Expr, "Form"], Rewrite | None]
"""A rewrite of one part, or None. The part is a joint probability, a monomial or a sum in one."""

MAX_FOLDS = 16
"""The most monomials that are tried as the short form of one divisor."""


class Form:
    """Rewrites expressions to one standard form, which its moves define.

    `levels` lists the variables whose levels are written out. `on_products` are moves on monomials,
    `on_joints` moves on single probabilities, and `last` moves on monomials to which nothing else
    applies. `before` is a form to reach first.
    """

    def __init__(
        self,
        state: SearchState,
        levels: Mapping[str, Sequence[Value]],
        on_products: Sequence[Move] = (),
        on_joints: Sequence[Move] = (),
        last: Sequence[Move] = (),
        before: "Form | None" = None,
    ) -> None:
        self.state, self.levels, self._before = state, levels, before
        self.multiplier: Multiplier = (
            before.multiplier
            if before
            else Multiplier(with_reciprocals, state.budget, state.compared)
        )
        self._tiers: list[Callable[[Expr], Rewrite | None]] = [
            self._at_products([_sum_away, *on_products, _write_out]),
            self._at_joints(on_joints),
            self._at_products([_tidy_divisors]),
            self._at_products([*last, _avoid_first_level, _partial_fractions]),
        ]
        self._done: dict[Expr, Rewrite] = {}
        self._found: dict[tuple[Move, Expr], Rewrite | None] = {}

    def of(self, expression: Expr) -> Rewrite:
        """Rewrite `expression` to its standard form."""
        rewrite = self._before.of(expression) if self._before else self.unfolded(expression)
        return rewrite.then(self.of_joints(rewrite.end))

    def unfolded(self, expression: Expr) -> Rewrite:
        """Rewrite an expression in joint probabilities alone."""
        rewrite = laws.definitions(expression, self.state.premises.graph, sort=True)
        return rewrite.then(run(self._unfolded(rewrite.end)))

    def of_joints(self, expression: Expr) -> Rewrite:
        """Rewrite an expression that has only joint probabilities to its standard form."""
        return run(self._normalise(expression))

    def polynomial(self, expression: Expr) -> Polynomial:
        """Return the standard form of `expression`, as a polynomial."""
        return self.multiplier(self.of(expression).end)

    def joined(self, left: Expr, right: Expr) -> Rewrite:
        """The proof that two expressions with the same standard form are equal."""
        back = self.of(right).backwards()
        return self.of(left).by("algebra", back.start).then(back)

    def _unfolded(self, expression: Expr) -> Recursion[Rewrite]:
        """Write terms as joints, in one step so that an impossible condition cancels."""
        rewrite: Rewrite = yield self._divisors_unfolded(expression)
        terms = [t for t in e.terms_in(rewrite.end) if t.given or isinstance(t, e.Expectation)]
        joints = {term: laws.as_joints(term, self.state.naming).end for term in terms}
        if (unfolded := replace(rewrite.end, joints, _is_opaque)) is rewrite.end:
            return rewrite
        return rewrite.by("chain rule", self.multiplier.multiply_out(unfolded))

    def _divisors_unfolded(self, node: Expr) -> Recursion[Rewrite]:
        """Unfold each divisor in place, so that the kernel can see that it stays other than 0."""
        self.state.spend()
        if isinstance(node, e.Ratio) and isinstance(node.denominator, e.Product):
            apart = reduce(e.Ratio, node.denominator.factors, node.numerator)
            return start(node).by("algebra", apart).then((yield self._divisors_unfolded(apart)))
        parts = {}
        for place, part in enumerate(() if _is_opaque(node) else node.operands):
            is_divisor = isinstance(node, e.Ratio) and place == 1 and not part.is_leaf
            parts[place] = yield (self._unfolded if is_divisor else self._divisors_unfolded)(part)
        return inside(node, parts)

    def _normalise(self, expression: Expr) -> Recursion[Rewrite]:
        """Multiply `expression` out, and rewrite each monomial to its standard form."""
        if expression not in self._done:
            terms, parts = [], {}
            for place, (value, powers) in enumerate(self.multiplier(expression)):
                part = yield self._normalise_monomial(monomial(powers))
                terms.append(part.start if value == 1 else e.Product((e.number(value), part.start)))
                parts[place] = part if value == 1 else inside(terms[-1], {1: part})
            changed = inside(e.Add(tuple(terms)), parts) if terms[1:] else parts.get(0)
            rewrite = start(expression).by("algebra", e.add(terms))
            rewrite = rewrite.then(changed) if changed else rewrite
            self._done[expression] = rewrite.by(
                "algebra", self.multiplier.multiply_out(rewrite.end)
            )
        return self._done[expression]

    def _normalise_monomial(self, term: Expr) -> Recursion[Rewrite]:
        """Rewrite one monomial to its standard form, by the first tier of moves that applies."""
        if term not in self._done:
            # Telling two sums apart costs far more for each further symbol that they bind.
            sums = (part for part in e.parts_of(term) if isinstance(part, e.Sum))
            self.state.spend(sum(4 * len(part.bound) ** 3 for part in sums))
            self.state.visit(term, 20)
            step = next(filter(None, (tier(term) for tier in self._tiers)), None)
            self._done[term] = step.then((yield self._normalise(step.end))) if step else start(term)
        return self._done[term]

    def _first_move(self, options: Sequence[Move], part: Expr) -> Rewrite | None:
        """Return the rewrite of `part` by the first of the moves that applies, or None."""
        for move in options:
            if (move, part) not in self._found:
                self._found[move, part] = move(part, self)
            if found := self._found[move, part]:
                return found
        return None

    def _at_products(self, options: Sequence[Move]) -> Callable[[Expr], Rewrite | None]:
        """Return a function that applies the moves to a monomial, or inside its sums."""

        def tier(term: Expr) -> Rewrite | None:
            """Apply the first move that fits to the term, or else inside each of its sums."""
            if found := self._first_move(options, term):
                return found
            if isinstance(term, e.Sum):
                return (found := tier(term.body)) and inside(term, {0: found})
            factors = enumerate(term.factors if isinstance(term, e.Product) else ())
            parts = {at: tier(factor) for at, factor in factors if isinstance(factor, e.Sum)}
            return _rewrite_operands(term, parts)

        return tier

    def _at_joints(self, options: Sequence[Move]) -> Callable[[Expr], Rewrite | None]:
        """Return a function that applies the moves to each leaf outside compound divisors."""

        def tier(part: Expr) -> Rewrite | None:
            if part.is_leaf:
                return self._first_move(options, part)
            if _is_opaque(part) or (isinstance(part, e.Ratio) and not part.denominator.is_leaf):
                return None
            return _rewrite_operands(part, dict(enumerate(map(tier, part.operands))))

        return tier

    def as_monomial(self, expression: Expr) -> Rewrite:
        """Rewrite `expression` to a single equal monomial, or failing that to its standard form.

        For example, 1 - P(Z=1 | x) becomes P(Z=0, x) / P(x).
        """
        rewrite = self.of(expression)
        polynomial = self.multiplier(rewrite.end)
        for other in islice(self._at_first_levels(polynomial), MAX_FOLDS * (len(polynomial) > 1)):
            if as_vector(self.polynomial(other)) == as_vector(polynomial):
                return self.joined(expression, other)
        return rewrite

    def _at_first_levels(self, polynomial: Polynomial) -> Iterator[Expr]:
        """Candidate monomials: the longest term, with some of its events at their first levels."""

        def listed(powers: Powers) -> list[tuple[int, Event]]:
            factors = enumerate(e.factors_of(monomial(powers)))
            events = ((at, x) for at, factor in factors for x in getattr(factor, "events", ()))
            return [(at, event) for at, event in events if self.is_listed(event)]

        value, powers = max(polynomial, key=lambda term: len(listed(term[1])))
        for count in range(1, len(places := listed(powers)) + 1):
            for chosen in combinations(places, count):
                factors = list(e.factors_of(monomial(powers)))
                for at, event in chosen:
                    factors[at] = replace(factors[at], {event: self.at_level(event, 0)})
                yield e.Product((e.number(value * (-1) ** count), *factors))

    def is_listed(self, event: Event) -> bool:
        """Whether the value of `event` is one of the levels that this form writes out."""
        return event.value in self.levels.get(event.variable.name, ())

    def at_level(self, event: Event, place: int) -> Event:
        """Return `event` with its variable at the level in position `place`."""
        return Event(event.variable, self.levels[event.variable.name][place])


def _is_opaque(node: Node) -> bool:
    """Whether the kernel's algebra treats `node` as an atom: a leaf, relation, max or min."""
    return node.is_leaf or isinstance(node, e.Operation)


def _rewrite_operands(node: Expr, parts: Mapping[int, Rewrite | None]) -> Rewrite | None:
    """Rewrite the operands of `node` that have a rewrite in `parts`. None if none has."""
    found = {at: part for at, part in parts.items() if part}
    return inside(node, found) if found else None


def _sum_away(part: Expr, form: Form) -> Rewrite | None:
    return laws.use_indicator(part) or laws.sum_away(part)


def _write_out(part: Expr, form: Form) -> Rewrite | None:
    if isinstance(part, e.Sum):
        form.state.spend(max(len(form.levels.get(symbol.variable, ())) for symbol in part.bound))
    return laws.write_out(part, form.levels.get)


def _tidy_divisors(part: Expr, form: Form) -> Rewrite | None:
    """Rewrite the first compound divisor that is not yet a monomial or in standard form."""
    for place, factor in enumerate(e.factors_of(part)):
        if isinstance(factor, e.Ratio) and not _is_opaque(divisor := factor.denominator):
            tidy = form.as_monomial(divisor)
            if as_vector(form.multiplier(tidy.end)) != as_vector(form.multiplier(divisor)):
                return start(part).at([place] * (factor is not part) + [1], tidy)
    return None


def _avoid_first_level(part: Expr, form: Form) -> Rewrite | None:
    """Replace an event at its first level by its complement.

    With a divisor at the first level, the last level is replaced too, which gives partial
    fractions.
    """
    factors = e.factors_of(part)
    above = [factor for factor in factors if isinstance(factor, e.Probability)]
    below = [f.denominator for f in factors if isinstance(f, e.Ratio)]

    def at(factor: Expr, rewrite: Rewrite) -> Rewrite:
        return start(part).at([factors.index(factor)] * (factor is not part), rewrite)

    for factor in above:
        for event in filter(form.is_listed, factor.events):
            if event is form.at_level(event, 0):
                return at(
                    factor, laws.complement(factor, event, form.levels[event.variable.name])[0]
                )
    for divisor in (divisor for divisor in below if isinstance(divisor, e.Probability)):
        first = [x for x in divisor.events if form.is_listed(x) and x is form.at_level(x, 0)]
        if len(first) != 1:
            continue
        rest, last = without(divisor.events, *first), form.at_level(first[0], -1)
        levels = form.levels[last.variable.name]
        for other in (f for f in (*above, *below) if isinstance(f, e.Probability)):
            if same_set(other.events, (*rest, last)) and other in above:
                return at(other, laws.complement(other, last, levels)[0])
            if same_set(other.events, (*rest, last)) and len(levels) == 2:
                whole = by_levels(rest, last.variable, levels, form.state)
                wider = e.Product((whole.start, e.Ratio(part, whole.start)))
                return start(part).by("algebra", wider).at([0], whole)
    return None


def _partial_fractions(part: Expr, form: Form) -> Rewrite | None:
    """Use partial fractions, so that no power of e(x) is left beside 1 / (1 - e(x))."""
    if not isinstance(part, e.Product):
        return None
    [(_, powers)] = form.multiplier(part)
    for divisor in filter(is_divisor, powers):
        match sorted(form.multiplier(divisor), key=lambda term: len(term[1])):
            case [(a, none), (b, one)] if not none and list(one.values()) == [1]:
                if (power := powers.get(next(iter(one)), 0)) > 0:
                    rest = multiply_powers(powers, over=one)
                    terms = [(1 / b, multiply_powers(rest, {divisor: 1})), (-a / b, rest)]
                    return start(part).by("algebra", with_reciprocals(terms))
                if power < 0:
                    terms = [
                        (1 / a, multiply_powers(powers, {divisor: 1})),
                        (-b / a, multiply_powers(powers, one)),
                    ]
                    return start(part).by("algebra", with_reciprocals(terms))
    return None


def without_divisors(polynomial: Polynomial) -> tuple[Expr, list[Expr]]:
    """Write a polynomial as a numerator and a list of divisors. Divisors inside sums stay.

    If some divisors have several terms, only those are taken out.
    """
    lowest: Powers = {}
    for atom, power in (item for _, powers in polynomial for item in powers.items()):
        lowest[atom] = max(-power, lowest.get(atom, 0))
    if any(map(is_divisor, (atom for atom in lowest if lowest[atom]))):
        lowest = {atom: power for atom, power in lowest.items() if is_divisor(atom)}
    top = with_reciprocals(
        [(value, multiply_powers(powers, lowest)) for value, powers in polynomial]
    )
    return top, [atom for atom, power in lowest.items() for _ in range(power)]
