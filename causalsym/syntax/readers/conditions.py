"""From parse trees to comparisons, to the conditions of a term, and to treatment rules.

A score is a function of random variables that stands as a condition, as in `E[Y | e(X)]`.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import pairwise
from typing import cast

from causalsym.language import expressions as e
from causalsym.language.node import Recursion
from causalsym.language.terms import (
    FACTUAL,
    Event,
    Expr,
    Literal,
    Symbol,
    Value,
    Variable,
    world_of,
)
from causalsym.syntax.glued import split_subscript
from causalsym.syntax.own_values import Own, own, placeholders_in
from causalsym.syntax.readers.comparing import (
    as_levels,
    cases_of_rules,
    compare_word_levels,
    complement_of,
    is_indicator,
)
from causalsym.syntax.readers.events import EventReader
from causalsym.syntax.readers.means import Given, as_event
from causalsym.syntax.scanning import sign_of
from causalsym.syntax.source import ParseFault, Token, two_readings
from causalsym.syntax.trees import Branch, as_value, bare_word, first_token, tokens_in

_NOT_RANDOM = "this is about no random variable; write the variable's own name, as in Y > 0"


class ConditionReader(EventReader):
    """Adds conditions to `EventReader`, and events that compare arithmetic on random variables."""

    is_independence = False
    """Whether the text is an independence given a score, which is read as an equation."""
    has_units = False
    """Whether a counterfactual may stand outside E and P, in a claim about every unit."""
    formals: Collection[Symbol] = ()
    """In a definition, the symbols among its arguments."""
    comparing = 0
    """How many comparisons enclose the tree being read. In one, a lower-case word is a symbol."""

    @cached_property
    def means(self) -> list[list[tuple[str, str]]]:
        """For each mean that is open, the indices of the sums that are open inside it."""
        return []

    @cached_property
    def captured_indices(self) -> list[Symbol]:
        """One entry for each capital so far that was read as the index of a sum: that index."""
        return []

    @property
    def is_in_unit(self) -> bool:
        return bool(self.means) or self.has_units

    def expression(self, tree: Branch) -> Recursion[Expr]:
        raise NotImplementedError

    @contextmanager
    def averaging(self) -> Iterator[None]:
        """Read the trees in this block as being inside a mean, where capitals are random."""
        self.means.append([])
        yield
        self.means.pop()

    def is_capital(self, word: Token) -> bool:
        """Whether a word names a variable itself, and not one of its values."""
        word = (split_subscript(self.names, word) or [word])[0]
        found = self.names.find(word)
        if found is None or found[1]:
            return False
        return word.spelled == found[0] or word.text != word.text.lower()

    def value_in_unit(self, variable: Variable) -> Symbol:
        """Return the placeholder for `variable`, or the index of a sum that runs over its values.

        A sum binds a random variable only outside every mean.
        """
        plain = self.names.symbol(variable.name)
        is_bound = not self.means and plain in self.bound.values() and plain not in self.formals
        if is_bound and plain.name != plain.variable:
            self.captured_indices.append(plain)
        return plain if is_bound else own(variable)

    def observed(self, tree: Branch) -> Recursion[Event]:
        """Read an event. A bare capital, as in `E[Y | X]`, means the unit's own value of X."""
        event = yield from self.event(tree)
        head, given = tree.children
        word, value = first_token(given or head), event.value
        is_word = isinstance(value, Symbol) and (given or head).data != "typed"
        if is_word and self.is_own_value(word, cast(Symbol, value)):
            return Event(event.variable, self.value_in_unit(event.variable))
        return event

    def is_own_value(self, word: Token, symbol: Symbol) -> bool:
        """Whether `word`, which was read as `symbol`, stands for the unit's own value."""
        is_symbol = word.text == symbol.name and not (self.means or self.is_stated)
        return not is_symbol and word.key not in self.bound and self.is_capital(word)

    def outcomes(self, items: Sequence[Branch]) -> Recursion[tuple[list[Event], list[Expr]]]:
        """Read a list of events. Return the plain events, and the indicators of the comparisons."""
        events: list[Event] = []
        indicators: list[Expr] = []
        for item in items:
            if item.data == "event" and not self._compares_variables(*item.children):
                events.append((yield from self.observed(item)))
                continue
            with self.averaging():
                found = (yield from self._named_event(item)) or (yield from self.indicator(item))
            if not placeholders_in(found):
                raise ParseFault(first_token(item), _NOT_RANDOM)
            if events and isinstance(events[-1].value, Own) and item.data == "compared":
                readings = "X > 0, Y > 0 (both)", "X=x, Y > 0 (the last alone)"
                self.names.doubt(two_readings(first_token(item), "X, Y > 0", *readings))
            for factor in e.factors_of(found):
                if event := as_event(factor):
                    events.append(event)
                else:
                    indicators.append(factor)
        return events, indicators

    def _named_event(self, item: Branch) -> Recursion[Expr | None]:
        """Return the indicator that `item` names, as in `P(complier)`, or None if it names none."""
        if item.data != "compared" or [part.data for part in item.children[1:]] != ["named"]:
            return None
        with self.averaging():
            found: Expr = yield self.expression(item.children[1])
        return found if is_indicator(found) else None

    def _is_score(self, condition: Branch) -> Recursion[bool]:
        """Whether a condition is a function to hold fixed, and not an event.

        An indicator is an event in `E[Y | complier]`, and a function in `E[E[Y | C]]`.
        """
        if condition.data != "compared" or len(condition.children) != 2:
            return False
        if self.is_independence or not (yield from self._named_event(condition)):
            return True
        word = first_token(condition.children[1])
        name = self.names.definition(word).name
        is_letter = len(name.partition("_")[0]) == 1
        if is_letter != bool(self.means):
            random = f"{name}=1 and {name}=0 in turn (a random variable)"
            raise two_readings(word, f"the condition {name}", f"{name}=1 (an event)", random)
        return is_letter

    def _compares_variables(self, head: Branch, given: Branch | None) -> bool:
        """Whether `head = given` has a random variable on its right, as `Y(1) = Y(0)` has."""
        if given is None or given.data != "variable" or head.data != "variable":
            return False
        word, left = bare_word(given), first_token(head)
        if word is None:
            return True
        if word.form in ("numeral", "quoted") or word.marks or word.key in self.bound:
            return False
        name = self.names.find((split_subscript(self.names, left) or [left])[0])
        if name is None or word.text in self.names.levels.get(name[0], ()):
            return False
        if self._spells(word.text, name[0]):
            is_bare = word.text != self.names.symbol(name[0]).name and self.is_capital(word)
            return is_bare and self.is_counterfactual(head)
        if word.form == "greek":
            return word.spelled in self.names.numbers
        return self._is_nested(given, name[0]) or (
            name[0] in self.names.levels and self.names.has(word.text) and self.is_capital(word)
        )

    def indicator(self, item: Branch) -> Recursion[Expr]:
        """Return the indicator of one event, which may be a chain such as `0 < C <= 2`."""
        sides, signs = item.children, [Token("=", "=", 0, 0)]
        if item.data == "compared":
            sides, signs = (
                item.children[1::2],
                [sign.children[0] for sign in item.children[2::2]],
            )
        if item.data not in ("event", "compared") or len(sides) < 2 or sides[1] is None:
            raise ParseFault(first_token(item), "expected an event, such as A=a or Y > 0")
        for side in (
            sides[1:-1] if all(sign.text == "=" for sign in signs) else ()
        ):  # The `1 X` of `Y=1 X=1` is no product.
            if side.data == "term" and all(part.data == "variable" for part in side.children):
                advice = "part events with commas, and write a condition after |"
                raise ParseFault(
                    first_token(side), f"this may be a product or two events; {advice}"
                )
        factors: list[Expr] = []
        pairs = list(pairwise(sides))
        if all(sign_of(sign) == "=" for sign in signs):  # A = B = 1 gives each its value.
            pairs = [(side, sides[-1]) for side in sides[:-1]]
        for (left, right), sign in zip(pairs, signs, strict=True):
            found = yield from self.relation(left, sign, right)
            factors += e.factors_of(as_levels(found, self.names.levels))
        return e.product(factors)

    def relation(self, left: Branch, sign: Token, right: Branch) -> Recursion[Expr]:
        """Return the indicator of `left sign right`."""
        # In `sum_s 1[S >= s]`, the index does not take in the variable that it is compared with.
        words = [word for word in tokens_in([left, right]) if word.text.islower()]
        outer = self.formals
        self.formals = {*outer, *(self.bound[word.key] for word in words if word.key in self.bound)}
        self.comparing += 1
        found = yield from self._relation(left, sign, right)
        self.comparing, self.formals = self.comparing - 1, outer
        return found

    def _relation(self, left: Branch, token: Token, right: Branch) -> Recursion[Expr]:
        """Do the work of `relation`, once the reader's state is set for a comparison."""
        sign = sign_of(token)
        if values := (
            yield from self._sides_as_values(left, right, is_order=sign not in ("=", "!="))
        ):
            words = [v for v in values if isinstance(v, Literal) and isinstance(v.level, str)]
            named = {value.variable for value in values if isinstance(value, Symbol)}
            declared = [level for name in named for level in self.names.levels.get(name, ())]
            are_words = bool(words) or str in map(type, declared)
            if sign in ("=", "!=") and (
                are_words or len(named) < 2 or not placeholders_in(*values)
            ):
                return e.Indicator(*values) if sign == "=" else complement_of(e.Indicator(*values))
            if are_words and named:
                return compare_word_levels(values[0], sign, values[1], self.names.levels, token)
            sides = []
            for tree, value in zip((left, right), values, strict=True):
                sides.append(value if isinstance(value, Symbol) else (yield self.expression(tree)))
            return e.relation(sides[0], sign, sides[1])
        first, second = (yield self.expression(left)), (yield self.expression(right))
        if (
            sign == "="
            and second in (e.ONE, e.ZERO)
            and placeholders_in(first)
            and is_indicator(first)
        ):
            return first if second is e.ONE else complement_of(first)
        return e.relation(first, sign, second)

    def _sides_as_values(
        self, left: Branch, right: Branch, *, is_order: bool
    ) -> Recursion[tuple[Value, Value] | None]:
        """Read both sides as random variables, symbols or levels. None if either is arithmetic."""
        first, second = as_value(left), as_value(right)
        if first is None or second is None or any(map(self._is_number, (first, second))):
            return None
        found: list[Value | None] = []
        for side in (first, second):
            is_level = found and self._is_level(side, found[0] or self._as_symbol(first))
            if (word := bare_word(side)) and word.form == "quoted" and not (is_order or word.marks):
                is_level = side is second or (not self.means and self._is_symbol(second))
            is_random = side.data == "variable" and not is_level and self.is_random(side)
            found.append((yield self.expression(side)) if is_random else None)
        if not all(value is None or isinstance(value, Symbol) for value in found):
            return None  # A model gives one unit's value as a mean.
        match found:
            case [Symbol() as a, Symbol() as b]:
                return a, b
            case [Symbol() as a, _]:
                return a, self._value_compared_with(second, a, is_order)
            case [_, Symbol() as b]:
                return self._value_compared_with(first, b, True), b
        if is_order and self._is_symbol(first) and self._is_symbol(second):
            return self.symbol(first), self.symbol(second)
        return self.pair(first, second)

    def _is_number(self, tree: Branch) -> bool:
        """Whether `tree` is a parameter, or a numeric subterm that a `where` clause names."""
        if tree.data != "variable":
            return False
        word = first_token(tree)
        is_named = self.is_reference(tree) and self._definitions[word.text].data == "named_number"
        return is_named or self.names.is_parameter(word)

    def _as_symbol(self, tree: Branch) -> Symbol | None:
        """Return the plain symbol of the variable that a lone word spells, or None."""
        found = (word := bare_word(tree)) and self.names.find(word)
        return self.names.symbol(found[0]) if found else None

    def _is_level(self, tree: Branch, beside: Value | None) -> bool:
        """Whether `tree` is a word among the declared levels of the variable of `beside`."""
        word = bare_word(tree)
        levels = self.names.levels.get(getattr(beside, "variable", ""), ())
        return word is not None and word.text in levels

    def is_random(self, tree: Branch) -> bool:
        """Whether a side of a comparison is a random variable, and not a value."""
        word = first_token(tree)
        if self.is_counterfactual(tree):
            return True
        if word.form in ("quoted", "numeral") and not self.names.knows(word.text):
            return False
        if word.key in self.bound and (not self.means or word.key in self.means[-1]):
            return False
        return self.is_capital(word) and (self.names.has(word.text) or word.text[:1].isupper())

    def _value_compared_with(self, tree: Branch, value: Symbol, is_order: bool) -> Value:
        """Read `tree` as the symbol or level that the random variable `value` is compared with."""
        word = bare_word(tree)
        is_name = word and (word.form in ("bare", "whole") or word.marks)
        if is_order and word and is_name and not self._is_level(tree, value):
            if word.key in self.bound or self.names.has(word.text):
                return self.symbol(tree)
            if not (word.marks or self._spells(word.text, value.variable)):
                lines = f"parameters: {word.text}  or  levels: {value.variable} = ..."
                raise ParseFault(
                    word, f"{word.text} is no number and no declared level; add  {lines}"
                )
        return self.value(tree, value.variable)

    def conditions(
        self, term: Branch, listed: Sequence[Branch], sets: Branch | None = None
    ) -> Recursion[Given]:
        """Read the conditions `listed` of `term`. `sets` is the intervening subscript of `P_x`."""
        found = Given(term)
        items = self.items(sets) if sets else []
        for condition in listed:
            if condition.data == "do":
                items += condition.children[0].children
            elif (yield from self._is_score(condition)):
                found.scores.append((yield from self._score(condition.children[1])))
            else:
                events, indicators = yield from self.outcomes([condition])
                found.events += events
                found.indicators += indicators
        known: dict[Symbol, Value] = (
            {own(x.variable): x.value for x in found.events} if found.scores else {}
        )
        found.scores = [
            (score, value)
            for score, value in found.scores
            if not (
                known.keys() >= {*placeholders_in(score)} and e.substitute(score, known) is value
            )
        ]
        if items:
            yield from self._intervention(items, found)
        return found

    def _score(self, tree: Branch) -> Recursion[tuple[Expr, Expr]]:
        """Read a score, and return it with the value that it is held at.

        `e(X)` is held at its value in the unit, and `e(x)` means `e(X) = e(x)`.
        """
        if tree.data not in ("function", "named", "probability", "expectation"):
            raise ParseFault(first_token(tree), "expected a condition, such as X=x, X > 0 or e(X)")
        with self.averaging():
            score: Expr = yield self.expression(tree)
        if values := placeholders_in(score):
            return score, e.substitute(
                score, {value: self.value_in_unit(value.of) for value in values}
            )
        symbols = {symbol.variable: symbol for symbol in e.free_symbols(score)}
        if tree.data != "function" or not 0 < len(symbols) == len(e.free_symbols(score)):
            raise ParseFault(first_token(tree), _NOT_RANDOM)
        return e.substitute(score, {s: own(Variable(v)) for v, s in symbols.items()}), score

    def _intervention(self, items: Sequence[Branch], found: Given) -> Recursion[None]:
        """Read the settings and treatment rules of a `do`, and store them in `found`."""
        plain = [item for item in items if item.data != "compared"]
        settings = yield self.settings(plain)
        for item in plain if self.means or self.is_stated else ():
            word = bare_word(item)
            if (
                word
                and word.key not in self.bound
                and word.text[:1].isupper()
                and self.is_capital(word)
            ):
                name = self.names.variable(word)
                settings[name] = self.value_in_unit(Variable(name))
        rules: dict[str, Expr] = {}
        for item in (item for item in items if item.data == "compared"):
            word = bare_word(item.children[1])
            if word is None or len(item.children) != 4 or item.children[2].children[0].text != "=":
                raise ParseFault(first_token(item), "a treatment rule is written do(A=1[L > 0])")
            if (name := self.names.variable(word)) in (*rules, *settings):
                raise ParseFault(word, f"{name} is set twice in one world")
            with self.averaging():
                rules[name] = yield self.expression(item.children[3])
        if rules and any(isinstance(value, (Own, Variable)) for value in settings.values()):
            raise ParseFault(
                first_token(items[0]), "beside a treatment rule, set only plain values"
            )
        if rules:
            found.rule = cases_of_rules(rules, settings, self.names, first_token(items[0]))
        found.world = world_of(settings) if settings else FACTUAL
