"""From parse trees to expressions. Brackets are kept as nesting; nothing is simplified."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from causalsym.language import expressions as e
from causalsym.language.densities import density_powers
from causalsym.language.expressions import (
    Add,
    Negate,
    Ratio,
    Sum,
    factors_of,
    free_symbols,
    fresh,
    product,
)
from causalsym.language.node import Node, Recursion
from causalsym.language.terms import Expr, Symbol, Variable
from causalsym.syntax.glued import split_subscript
from causalsym.syntax.own_values import own, placeholders_in, put, unaveraged_in
from causalsym.syntax.readers.effects import read_effect
from causalsym.syntax.readers.means import cancel_condition_weights
from causalsym.syntax.readers.terms import TermReader
from causalsym.syntax.scanning import EVERY_LEVEL
from causalsym.syntax.source import ParseFault, Token, two_readings
from causalsym.syntax.textbook.densities import Integral, group_integrals
from causalsym.syntax.textbook.values import refuse_shifted, written_out
from causalsym.syntax.trees import Branch, bare_event, bare_word, events_in, first_token, tokens_in

_SAMPLE_BODIES = {"expression": "A - B", "variable": "Y", "expectation": "E[Y | X]"}
"""How a message shows each kind of content of a mean."""
_BEFORE_WIDE = re.compile(r"\\(?:[bB]igg?m?|middle)\s*$")


@dataclass
class _OpenSum:
    """A sum whose body is still being read.

    The product outside all sums is kept as an `_OpenSum` that binds nothing.
    """

    bound: list[Symbol] = field(default_factory=list)
    shadowed: dict[tuple[str, str], Symbol | None] = field(default_factory=dict)
    """What the spelling of each index stood for outside this sum."""
    factors: list[Expr] = field(default_factory=list)
    listed: dict[Symbol, Token] = field(default_factory=dict)
    """The indices that run over only some levels, each with the token that lists them."""
    at: Token | int = 0
    body: Sequence[Branch] = ()
    taken_before: int = 0
    """How many capitals had been read as an index when the sum was opened."""
    divides: bool = False
    """Whether the sum is the divisor of the factors before it."""


class Reader(TermReader):
    """The complete reader of one text: it adds arithmetic, sums and integrals to `TermReader`."""

    _last_sums: Sequence[_OpenSum] = ()
    """The sums that reach to the end of the last product that was read."""

    def body(self, definition: Branch) -> Recursion[Node]:
        if definition.data == "named_variable":
            return super().body(definition)
        return self.named_subterm(definition.children[2])

    def expression(self, tree: Branch) -> Recursion[Expr]:
        """Return the expression for any tree of arithmetic."""
        parts = tree.children
        match tree.data:
            case "expression":
                return (yield from self._added_terms(parts))
            case "negation":
                return Negate((yield self.expression(parts[0])))
            case "group":
                inside: Expr = yield self.expression(parts[0])
                return inside
            case "fraction":
                return Ratio((yield self.expression(parts[0])), (yield self.expression(parts[1])))
            case "term":
                return (yield from self._product(parts))
            case "power":
                self._refuse_power_of_mean(*parts)
                return self._power((yield self.expression(parts[0])), parts[1])
            case "binary_power":
                return (yield from self._binary_power(*parts))
            case "variable":
                return (yield from self.word(tree))
            case "typed":
                return self.symbol(tree)
            case "negative":
                return e.as_number(self.value(tree, None))
            case "named" | "function":
                return (yield from self.named(tree))
            case "operation":
                return (yield from self._operation(parts[0], parts[1:]))
            case "indicator":
                factors: list[Expr] = []
                for item in parts[1].children:
                    factors += factors_of((yield from self.indicator(item)))
                return product(factors)
        if tree.data in ("probability", "expectation", "moment", "effect"):
            self.average = parts[0]
        match tree.data:
            case "probability":
                return (yield from self.probability(tree))
            case "expectation":
                return (yield from self.expectation(tree))
            case "moment":
                return (yield from self.moment(tree))
            case "effect":
                return (yield from read_effect(self, tree))
            case "integral_sign" | "differential":
                raise ParseFault(parts[0], "an integral is written  \\int ... dx")
        if isinstance(tree, Integral):
            return (yield from self._integral(tree))
        raise ParseFault(parts[0], "this sum has nothing to add up")

    def _operation(self, name: Token, arguments: Sequence[Branch]) -> Recursion[Expr]:
        """Read a function of numbers, such as `max(a, b)`."""
        operands = []
        for argument in arguments:
            operands.append((yield self.expression(argument)))
        kind = e.calls()[name.text]
        if len(operands) < kind.arity.start:
            raise ParseFault(name, f"part the terms of {name.text} with commas")
        if len(operands) not in kind.arity:
            raise ParseFault(name, f"{name.text} has too many terms")
        return kind(name.text, tuple(operands))  # type: ignore[call-arg]

    def _added_terms(self, parts: Sequence[Branch]) -> Recursion[Expr]:
        """Read terms joined by + and -.

        A ∑ ends at the next + or -, so a doubt is recorded if its index appears in a later term.
        """
        terms, ended = [], dict[Symbol, Token | int]()
        capital, small = set[Symbol](), set[Symbol]()
        for part in parts:
            before = len(self.captured_indices)
            terms.append((yield self.expression(part)))
            # In sum_y (Y - y), the index cannot stand for both.
            taken = {*self.captured_indices[before:]}
            capital |= taken
            if self.bound:
                small |= {*free_symbols(terms[-1])} - taken
            if both_ways := sorted(capital & small, key=lambda symbol: symbol.name):
                raise _index_or_variable(first_token(part), both_ways[0])
            for index in (s for s in free_symbols(terms[-1]) if s in ended) if ended else ():
                both = "sum_x [A - B(x)]", "(sum_x A) - B(x)"
                self.names.doubt(two_readings(ended[index], "sum_x A - B(x)", *both))
            if (part.children[0] if part.data == "negation" else part).data == "term":
                for reach in self._last_sums:
                    is_capital = isinstance(reach.at, Token) and reach.at.text.isupper()
                    owns = [own(Variable(s.variable)) for s in reach.bound if is_capital]
                    ended |= dict.fromkeys([*reach.bound, *owns], reach.at)
        return Add(tuple(terms))

    def _refuse_power_of_mean(self, base: Branch, exponent: Token) -> None:
        """Refuse or doubt `E(X Y)^2`, which many books write for the mean of the square.

        It is only doubted where the text shows that it puts such a square inside the brackets, or
        where a condition stands between. `E[Y]^2` is doubted only beside `(E[Y])^2`.
        """
        if base.data == "moment" and base.children[1].data != "variable":
            both = "Var((A + B)^2)", "(Var(A + B))^2"
            self.names.doubt(two_readings(exponent, "Var(A + B)^2", *both))
        if base.data != "expectation":
            return
        body, is_conditional = base.children[2], base.children[3] is not None
        while body.data == "group":
            body = body.children[0]
        inside, power = _SAMPLE_BODIES.get(body.data, "A B"), f"^{exponent.text}"
        both = f"E[({inside}){power}]", f"(E[{inside}]){power}"
        is_round = self._follows_round_bracket(exponent)
        is_product = body.data in ("term", "fraction")
        shown = f"E({inside})" if is_round and is_product else f"E[{inside}]"
        fault = two_readings(exponent, shown + power, *both)
        if not is_conditional and (body.data == "expression" or (is_product and is_round)):
            raise fault
        if exponent.text.startswith("-"):
            return
        habits = self.names.habits_around(self.text)
        if body.data != "variable" and not (is_conditional or habits.has_power_inside):
            raise fault
        if body.data != "variable" or habits.has_power_outside:
            self.names.doubt(fault)

    def _power(self, base: Expr, exponent: Token) -> Expr:
        """Return `base` to a whole power, written out as a product or its reciprocal."""
        power = int(exponent.text)
        self.names.expansion.spend(e.written_size(base) * abs(power))
        repeated = product([base] * abs(power))
        return repeated if power > 0 else Ratio(e.ONE, repeated)

    def _binary_power(self, base: Branch, sign: Token, word: Token) -> Recursion[Expr]:
        """Read `b^a` for a binary a as `a b + (1 - a)`, and `b^{1-a}` as `(1 - a) b + a`."""
        name = self.names.require(word)[0]
        if self.names.levels.get(name) != (0, 1):
            advice = f"add a line  levels: {name} = 0, 1"
            raise ParseFault(
                word, f"a power is a whole number, or a value that is 0 or 1; {advice}"
            )
        self.comparing += 1
        value = yield self.expression(Branch("variable", [word, None, None]))
        self.comparing -= 1
        kept, dropped = [value, e.subtract(e.ONE, value)][:: -1 if sign.text else 1]
        number = yield self.expression(base)
        means = [term.of for term in e.terms_in(number) if isinstance(term, e.Expectation)]
        if unaveraged_in([number]) or any(mean.name != name for mean in means):
            readings = "a product (a power)", "the script on each variable (a potential outcome)"
            raise two_readings(word, "this superscript", *readings)
        return Add((e.Product((kept, number)), dropped))

    def defined(
        self, formals: Sequence[Token], body: Branch
    ) -> Recursion[tuple[list[Symbol], Expr]]:
        """Read a `let:` line. Return the symbol or placeholder for each formal, and the body."""
        plain = [bare_event(word) for word in formals if not self.is_capital(word)]
        reach = self._open_sum(plain, [body], 0)
        # A formal in lower case does not take in the variable itself, as the index of a sum does.
        self.formals = set(reach.bound)
        found: Expr = yield self.expression(body)
        refuse_shifted(free_symbols(found), self.names)
        symbols, chosen = iter(reach.bound), []
        for word in formals:
            written = self.symbol(bare_event(word)) if self.is_capital(word) else next(symbols)
            options = [written, own(Variable(written.variable))][
                :: -1 if self.is_capital(word) else 1
            ]
            chosen.append(next((s for s in options if s in free_symbols(found)), options[0]))
        if len(set(chosen)) < len(chosen):
            raise ParseFault(0, "this definition has one argument twice")
        # Put in now, or a sum over x around a use of the name would take in the level x.
        fixed = {s: level for s, level in self.names.numbered.items() if s not in chosen}
        return chosen, put(found, fixed) if fixed else found

    def _integral(self, integral: Integral) -> Recursion[Expr]:
        """Read an integral as a sum over levels. One that no density weights is refused."""
        reach = self._open_sum(integral.indices, integral.body, 0)
        for limits in integral.ranges:
            for item in self.items(limits):
                word = bare_word(item)
                if word is None or not any(
                    self._spells(word.text, s.variable) for s in reach.bound
                ):
                    raise ParseFault(first_token(item), EVERY_LEVEL)
        if integral.body:
            body = yield self._product(integral.body)
            reach.factors += factors_of(body) if integral.measures else [body]
        for measure in integral.measures:
            reach.factors.append((yield self.expression(measure)))
        whole = product(reach.factors)
        measure_part = product(reach.factors[len(reach.factors) - len(integral.measures) :])
        for symbol in reach.bound:
            if 1 not in density_powers(measure_part, symbol) | density_powers(whole, symbol):
                raise ParseFault(
                    first_token(integral),
                    f"this integral is not weighted by one density of {symbol.name}, so it depends "
                    "on the gaps between levels and is not read; for a sum over levels, write one",
                )
        return self._close_sum(reach)

    def _follows_round_bracket(self, token: Token) -> bool:
        return self.text[max(token.start - 80, 0) : token.start].rstrip().endswith(")")

    def _doubt_factor_after_mean(self, before: Branch, tree: Branch, factor: Expr) -> None:
        """Doubt `E(X - a)(Y - b)` and `E(X - a)Y`, whose last factor may be inside the mean."""
        if before.data != "expectation" or before.children[3]:
            return
        first = first_token(tree)
        if (tree.data == "group" or self._follows_round_bracket(first)) and unaveraged_in([factor]):
            self.names.doubt(two_readings(first, "E(A)(B)", "E[(A) (B)]", "(B) E[A]"))

    def _width(self, slash: Token) -> int:
        """Rank a division sign's width: 2 for `\\div` or `\\Big/`, 1 between spaces, else 0."""
        before = self.text[max(slash.start - 8, 0) : slash.start]
        if self.text[slash.start : slash.end] != "/" or _BEFORE_WIDE.search(before):
            return 2
        return int(before[-1:].isspace() and self.text[slash.end : slash.end + 1].isspace())

    def _product(self, parts: Sequence[Branch]) -> Recursion[Expr]:
        """Read a run of factors and divisors. A ∑ among them applies to all that follows it."""
        parts = group_integrals(parts, self.names)
        reaches = [_OpenSum()]
        slash: Token | None = None
        for at, part in enumerate(parts):
            divides = part.data == "divisor"
            if divides:
                if slash and self._width(slash) > self._width(part.children[0]):
                    readings = "A / (B / C)", "(A / B) / C"
                    raise two_readings(slash, "a wide sign of division before a slash", *readings)
                slash, part = part.children
                _check_divisor(slash, part, reaches)
            elif slash is not None:
                raise two_readings(slash, "A / B C", "A / (B C)", "(A / B) C")
            factors = reaches[-1].factors
            if part.data == "sum" and at + 1 < len(parts):
                reaches.append(self._open_sum(self.items(part.children[1]), parts, at + 1))
                reaches[-1].divides, slash = divides, None
                if not reaches[-1].bound:
                    raise ParseFault(part.children[0], "this sum names nothing to sum over")
            elif divides:
                factors[:] = [Ratio(product(factors), (yield self.expression(part)))]
            else:
                factors.append((yield self.expression(part)))
                if at:
                    self._doubt_factor_after_mean(parts[at - 1], part, factors[-1])
                if self.names.weighted:
                    factors[:] = cancel_condition_weights(factors, self.names)
        self._last_sums = reaches[1:]
        while len(reaches) > 1:
            reach = reaches.pop()
            total, factors = self._close_sum(reach), reaches[-1].factors
            factors[:] = [Ratio(product(factors), total)] if reach.divides else [*factors, total]
        return product(reaches[0].factors)

    def _open_sum(self, indices: Sequence[Branch], parts: Sequence[Branch], first: int) -> _OpenSum:
        """Bind the indices of a sum whose body is `parts[first:]`."""
        reach = _OpenSum(taken_before=len(self.captured_indices))
        symbols: dict[Symbol, None] = {}
        for index in indices:
            word = first_token(index)
            if index.data != "event" or index.children[1] is not None:
                raise ParseFault(word, EVERY_LEVEL)
            reach.shadowed.setdefault(word.key, self.bound.pop(word.key, None))
            owner = None
            if bare_word(index) and not self.names.knows(word.text) and word.key in self.assigned:
                owner = self._variable_given(word, parts[first:])
            symbol = Symbol(owner, word.spelled) if owner else self.symbol(index)
            if symbol in symbols:
                raise ParseFault(word, f"this sum names {word.spelled} twice")
            symbols[symbol] = None
            reach.listed |= {symbol: word} if word.levels else {}
            self.bound[word.key] = symbol
            if owner:
                self.aliases.add(symbol)
            elif word.form == "bare" and symbol.name == word.spelled.lower():
                lower = word.text.lower(), word.marks
                reach.shadowed.setdefault(lower, self.bound.get(lower))
                self.bound[lower] = symbol
        reach.body = parts[first:]
        reach.bound, reach.at = list(symbols), first_token(indices[0]) if indices else 0
        if self.means:
            self.means[-1] += reach.shadowed
        return reach

    def _variable_given(self, index: Token, body: Sequence[Branch]) -> str | None:
        """Return the first variable set equal to `index`: Z for the m of `sum_<m> P(Z=m)`.

        The result is None if there is no such variable, or if the index spells it anyway.
        """
        for event in events_in(body):
            head, value = event.children
            word = bare_word(value) if value else None
            name = first_token(head)
            if word and word.key == index.key and word.form != "quoted" and not name.marks:
                variable = self.names.variable((split_subscript(self.names, name) or [name])[0])
                return None if variable in self.names.matches(word.text) else variable
        return None

    def _close_sum(self, reach: _OpenSum) -> Expr:
        """Unbind the indices of a sum and return it. An index is renamed to spell its variable."""
        for spelling, outer in reach.shadowed.items():
            if outer is None:
                self.bound.pop(spelling, None)
            else:
                self.bound[spelling] = outer
        taken = self.captured_indices[reach.taken_before :]
        for index in (symbol for symbol in reach.bound if symbol in taken):
            if any(word.spelled == index.name for word in tokens_in(reach.body)):
                self.names.doubt(_index_or_variable(reach.at, index))
        self.captured_indices[reach.taken_before :] = [s for s in taken if s not in reach.bound]
        body = product(reach.factors)
        if self.means:
            del self.means[-1][len(self.means[-1]) - len(reach.shadowed) :]
        elif moving := [v for v in placeholders_in(body) if {*free_symbols(v.of)} & {*reach.bound}]:
            if {*moving}.isdisjoint(unaveraged_in([body])):
                # In sum_z P(Y_z), every term has the same value y.
                body = e.substitute(body, {v: self.names.symbol(v.variable) for v in moving})
            elif not reach.listed:
                levels = self.names.levels.get(reach.bound[0].variable)
                if reach.bound[1:] or not levels or isinstance(reach.at, int):
                    advice = "or has one index, whose levels are declared"
                    raise ParseFault(
                        reach.at, f"a sum over a subscript belongs inside a mean, {advice}"
                    )
                reach.listed[reach.bound[0]] = replace(reach.at, levels=tuple(map(str, levels)))
        renamed: dict[Symbol, Symbol] = {}
        for alias in [symbol for symbol in reach.bound if symbol in self.aliases]:
            plain = self.names.symbol(alias.variable)
            renamed[alias] = fresh(plain, free_symbols(body), reach.bound, renamed.values())
        bound = tuple([renamed.get(symbol, symbol) for symbol in reach.bound])
        total = Sum(bound, put(body, renamed) if renamed else body)
        return written_out(
            total, {renamed.get(s, s): at for s, at in reach.listed.items()}, self.names
        )


def _index_or_variable(at: Token | int, index: Symbol) -> ParseFault:
    """Return the fault for a capital Y in a sum over y, which may or may not be the index."""
    name, small = index.variable, index.name
    readings = f"{name}={small} (the index)", f"{small}' for the index ({name} is not summed)"
    return two_readings(at, f"{name} beside {small} in a sum over {small}", *readings)


def _check_divisor(slash: Token, divisor: Branch, reaches: Sequence[_OpenSum]) -> None:
    """Refuse a division with no dividend, or one whose reach under a sum is ambiguous."""
    if not reaches[-1].factors:
        raise ParseFault(slash, "this sum has nothing to add up")
    if divisor.data == "sum" and len(reaches) > 1:
        raise two_readings(slash, "sum A / sum B", "(sum A) / (sum B)", "sum (A / sum B)")
    if any(reach.divides for reach in reaches[1:2]):
        raise two_readings(slash, "A / sum B / C", "A / (sum B) / C", "A / sum (B / C)")
