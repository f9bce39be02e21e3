"""From parse trees to probabilities, means, covariances, and the values of names."""

import re
from collections.abc import Sequence
from functools import cached_property
from unicodedata import normalize

from causalsym.language import expressions as e
from causalsym.language.node import Node, Recursion, postorder
from causalsym.language.terms import FACTUAL, Expr, Setting, Symbol, Value, Variable
from causalsym.syntax.names import ERRORS, is_implicit_parameter
from causalsym.syntax.own_values import Own, as_query, own, placeholders_in, put, unaveraged_in
from causalsym.syntax.readers.conditions import ConditionReader
from causalsym.syntax.readers.events import exact_number
from causalsym.syntax.readers.means import Given, mean_of, weighted
from causalsym.syntax.source import ParseFault, Token, clipped, two_readings
from causalsym.syntax.textbook.densities import resolve_density_subscript
from causalsym.syntax.trees import Branch, bare_word, events_in, first_token

_ACCENT = re.compile("[\u0302-\u0305]")
"""A hat, a tilde or a bar, which marks an estimator or a sample's mean."""


class TermReader(ConditionReader):
    """Adds the leaves of arithmetic to `ConditionReader`: P, E, Var, Cov and single names."""

    asked_for_unit = False
    """Whether a variable stood outside E and P, for its value in one unit."""
    average: Token | None = None
    """The latest P, E or named effect. These are about the population, not one unit."""

    def named_subterm(self, tree: Branch) -> Recursion[Expr]:
        """Read the body of a subterm that a `where` clause names, as if outside every mean."""
        means, self.means = self.means, []
        found: Expr = yield self.expression(tree)
        self.means = means
        if any(value.of.world.settings for value in unaveraged_in([found])):
            raise ParseFault(first_token(tree), "name a random variable by a let: line")
        if placeholders_in(found):
            as_query(found, self.names, self.text)  # It refuses an X that may or may not be x.
        return found

    def with_own_values(
        self, body: Node, values: dict[Symbol, Value], arguments: Sequence[Branch]
    ) -> dict[Symbol, Value]:
        """Keep capitals random, in the arguments as in the body: `e(X)` varies between units."""
        random = [value for value in placeholders_in(body) if value.of.world is FACTUAL]
        found: dict[Symbol, Value] = {value: self.value_in_unit(value.of) for value in random}
        for (formal, value), argument in zip(values.items(), arguments, strict=True):
            variable, word = Variable(formal.variable), bare_word(argument)
            is_own = word and isinstance(value, Symbol) and self.is_own_value(word, value)
            is_plain = formal is self.names.symbol(formal.variable)
            takes_in = is_plain and own(variable) in random and formal not in e.free_symbols(body)
            found[own(variable) if takes_in else formal] = (
                self.value_in_unit(variable) if is_own else value
            )
        return found

    def probability(self, tree: Branch) -> Recursion[Expr]:
        """Read `P(...)`. One with comparisons, scores or treatment rules is spelled out as sums."""
        head, subscript, listed, given = resolve_density_subscript(tree, self.names).children
        if self.means and head.text in ("p", "f", "P") and not (subscript or given):
            self._doubt_density(head, listed.children)
        conditions = yield from self.conditions(tree, given.children if given else [], subscript)
        events, indicators = yield from self.outcomes(listed.children)
        if conditions.are_plain and not indicators:
            world = conditions.world
            return e.Probability(
                *[conditions.placed(x, world) for x in (events, conditions.events)]
            )
        if events:
            return weighted(e.product(indicators), events, conditions, self.names)
        return mean_of(e.product(indicators), conditions, self.names)

    def _doubt_density(self, head: Token, events: list[Branch]) -> None:
        """Doubt `p(X)` in a mean: it is more often a propensity score than the density at X."""
        words = [bare_word(event) for event in events]
        if head.text == "P":
            is_score = all(
                w and self.is_capital(w) and not self.names.is_treatment(w.text) for w in words
            )
            if is_score and self.names.treatments:
                lines = "let: P(X) = ... (a function)", "f_X(X) (the chance of a unit's own X)"
                self.names.doubt(two_readings(head, "P(X) in a mean", *lines))
            return
        has_bar = re.search(rf"\b{head.text}\b[^])]{{0,40}}(?:\||\\mid)", self.text)
        if not has_bar and all(word and self.is_capital(word) for word in words):
            readings = f"let: {head.text}(X) = ... (a function)", "P(X) (a probability)"
            self.names.doubt(two_readings(head, f"{head.text}(...)", *readings))

    def expectation(self, tree: Branch) -> Recursion[Expr]:
        """Read `E[...]`, and spell it out in means of single variables, probabilities and sums."""
        _, subscript, body, given = tree.children
        listed = list(given.children) if given else []
        if subscript and subscript.data == "labels":
            subscript, more = subscript.children
            listed += more.children
        conditions = yield from self.conditions(tree, listed)
        with self.averaging():
            over = (yield from self._averaged_over(subscript)) if subscript else []
            if body.data == "variable" and self._is_one_variable(body):
                found: Expr = own((yield from self.variable(body)))
            else:
                found = yield self.expression(body)
        if subscript:
            found = self._checked_average(found, over, conditions)
        self._check_random(found, body, conditions)
        return mean_of(found, conditions, self.names)

    def _check_random(self, found: Expr, body: Branch, conditions: Given) -> None:
        """Refuse a constant in a mean that its author may have meant as a random variable.

        Examples are the x of `E[A Y / e(x)]`, the ω of an assumption `E[ω X] = 0`, an estimator
        with a hat, and any undeclared name with no variable beside it, as in `Cov(X, α)`.
        """
        for number in self._undeclared_in(found):
            is_factor = self.is_stated and number in e.factors_of(found)
            if (
                is_factor
                or _ACCENT.search(normalize("NFD", number.name))
                or not placeholders_in(found)
            ):
                raise self._random_or_not(first_token(body), number.name)
        if not (alone := self.bare_symbols_in(body)):
            return
        # Beside a random variable, as in E[Y | a, X] or Y(a), a symbol is plainly one value.
        random = [part for part in e.parts_of(found) if not part.operands and placeholders_in(part)]
        held = [*self.bound.values(), conditions.world, *conditions.events, *conditions.indicators]
        held += [*random, *(value.of for value in placeholders_in(found))]
        held += [value for _, value in conditions.scores]
        loose = {*e.free_symbols(found)} - {s for node in held for s in e.free_symbols(node)}
        for word, symbol in alone:
            if symbol in loose and symbol not in self.names.numbered:
                name, is_named = symbol.variable, (word, symbol) in self._unlisted
                what = f"the {symbol.name} of this definition, in a mean," if is_named else None
                readings = f"{name} (random)", f"{name}={symbol.name} (one value)"
                raise two_readings(word, what or f"{word.text} in this mean", *readings)

    def _undeclared_in(self, found: Expr) -> list[e.Parameter]:
        """Return the parameters of `found` that no line of the header declares."""
        parts = e.parts_of(found) if self.names.numbers else ()
        return [x for x in parts if isinstance(x, e.Parameter) and x.name in self.names.numbers]

    def refuse_random_parameter(self, claim: Expr, at: Token) -> None:
        """Refuse a derivation's assumed equation in which an undeclared name may be random.

        Such are the δ of `δ = Y(1) - Y(0)` and the μ of `Y = β X + μ`. The α of `Y = α + β X + ε`
        is an intercept, as it comes first and an error term or another such name follows. In a text
        that writes `Y_i`, a name without the index is the same in every unit.
        """
        if self.names.habits.with_unit_index or not self.names.is_derivation:
            return
        if not (isinstance(claim, e.Relation) and claim.sign == "=" and placeholders_in(claim)):
            return
        for side in claim.operands:
            numbers = self._undeclared_in(side)
            if placeholders_in(side):
                terms = side.terms if isinstance(side, e.Add) and unaveraged_in([side]) else ()
                has_error = any(v.variable[0] in "Uu" + ERRORS for v in placeholders_in(side))
                terms = terms[1:] if has_error or len({*numbers}) > 1 else terms
                numbers = [x for x in numbers if x in terms or e.Negate(x) in terms]
            if numbers:
                raise self._random_or_not(at, numbers[0].name)

    @cached_property
    def _unlisted(self) -> list[tuple[Token, Symbol]]:
        """A pair for each use of a definition so far and each of its `Definition.unlisted`."""
        return []

    def bare_symbols_in(self, tree: Branch) -> list[tuple[Token, Symbol]]:
        """Return (word, symbol) for each symbol that is a whole event or argument in `tree`.

        The unlisted symbols of the definitions that the tree uses count too.
        """
        start, found = first_token(tree).start, []
        for word in filter(None, map(bare_word, events_in([tree], ("do", "variable")))):
            name, marks = self.names.find(word) or ("", "")
            if name and not marks and (word.text == word.text.lower()):
                found.append((word, self.names.symbol(name)))
        return found + [use for use in self._unlisted if use[0].start >= start]

    def _is_one_variable(self, tree: Branch) -> bool:
        """Whether the lone name in a mean is a random variable, as even one in lower case is."""
        return first_token(tree).form != "numeral" and not self._is_number(tree)

    def _averaged_over(self, subscript: Branch) -> Recursion[list[Variable]]:
        """Return the variables in the subscript of a mean, such as the X of `E_X[...]`."""
        variables = []
        for item in self.items(subscript):
            if item.data != "event" or item.children[1] is not None:
                raise ParseFault(first_token(item), _AVERAGE)
            variables.append((yield from self.variable(item.children[0])))
        return variables

    def _checked_average(self, body: Expr, over: list[Variable], conditions: Given) -> Expr:
        """Return the body of `E_X[...]` with x read as X. Refuse it if more than X is random."""
        symbols = {self.names.symbol(variable.name): own(variable) for variable in over}
        free = e.free_symbols(body)
        lower = {x: X for x, X in symbols.items() if x in free and X not in free}
        body = put(body, {x: X for x, X in lower.items() if x not in self.bound.values()})
        fixed = [event.variable for event in conditions.events]
        if any(value.of not in (*over, *fixed) for value in placeholders_in(body)):
            raise ParseFault(first_token(conditions.at), _AVERAGE)
        return body

    def moment(self, tree: Branch) -> Recursion[Expr]:
        """Read Cov(A, B) as E[A B] - E[A] E[B], and Var(A) as Cov(A, A)."""
        head, *written, given = tree.children
        if len(written) != (1 if head.text == "var" else 2):
            raise ParseFault(
                head, "these are written Var(Y) and Cov(Y, Z), with any condition last"
            )
        conditions = yield from self.conditions(tree, given.children if given else [])
        parts: list[Expr] = []
        with self.averaging():
            for part in written:
                is_variable = part.data == "variable" and self._is_one_variable(part)
                parts.append(
                    own((yield self.variable(part)))
                    if is_variable
                    else (yield self.expression(part))
                )
        for found, part in zip(parts, written, strict=True):
            self._check_random(found, part, conditions)
        self.names.expansion.spend(sum(e.written_size(p) - 1 for p in parts))
        a, b, both = (
            mean_of(x, conditions, self.names)
            for x in (parts[0], parts[-1], e.Product((parts[0], parts[-1])))
        )
        return e.subtract(both, e.Product((a, b)))

    def word(self, tree: Branch) -> Recursion[Expr]:
        """Read a name in arithmetic: a subterm, a number, a symbol or a random variable."""
        word = first_token(tree)
        if self.is_reference(tree) and (self._is_number(tree) or not self.is_in_unit):
            named: Expr = yield self.reference(tree, "named_number")
            return named
        if self.names.is_parameter(word):
            return self._parameter(tree)
        plain = not self.is_counterfactual(tree)
        numeral = plain and word.form == "numeral" and not word.marks
        if numeral and not (self.means and self.names.knows(word.text)):
            return e.Number(exact_number(word))
        if plain and word.marks and word.text[:1].isupper() and word.key not in self.bound:
            symbol = self.symbol(tree)
            if symbol.name != word.spelled and not self._is_name(word):
                readings = f"{symbol.name} (a value)", f"{symbol.variable} (no vectors are read)"
                self.names.doubt(two_readings(word, word.spelled, *readings))
        if not self.means:
            return (yield from self._outside_means(tree, plain))
        if plain and (word.key in self.means[-1] or not self._is_name(word)):
            symbol = self.symbol(tree)
            if word.marks or word.key in self.bound:
                return symbol
            if not self.is_capital(word) and (self.comparing or word.key in self.assigned):
                return symbol
            if word.text == symbol.name:
                value = f"{word.text}:{symbol.variable} (one value)"
                raise two_readings(word, word.text, f"{symbol.variable} (the variable)", value)
        return own((yield from self.variable(tree)))

    def _outside_means(self, tree: Branch, plain: bool) -> Recursion[Expr]:
        """Read a name that is outside every mean. `plain` says that it is no counterfactual."""
        word = first_token(tree)
        if self.units and (not plain or (self._is_name(word) and word.key not in self.bound)):
            self.asked_for_unit = True
            return e.Expectation((yield from self.variable(tree)))
        if plain:
            symbol = self.symbol(tree)
            is_variable = word.key not in self.bound and self.is_capital(word)
            return self.value_in_unit(Variable(symbol.variable)) if is_variable else symbol
        variable = yield from self.variable(tree)
        if not self.has_units:
            inside = "as in E[Y_<x>] or P(Y_<x>=y)"
            raise ParseFault(word, f"a counterfactual belongs inside E or P, {inside}")
        return own(variable)

    def _is_name(self, word: Token) -> bool:
        """Whether `word` is a variable's exact name, in the same case and with no extra marks."""
        return self.names.find(word) == (word.spelled, "")

    def _parameter(self, tree: Branch) -> Expr:
        """Read an undeclared Greek letter as a parameter, unless it may be random or a function."""
        word = first_token(tree)
        name = clipped(word.spelled)
        if bare_word(tree) is None:
            lines = f"let: {name}(X) = ...  or  parameters: {name}(X)"
            raise ParseFault(word, f"the function {name} is not defined; add a line  {lines}")
        if not is_implicit_parameter(word.text):
            raise self._random_or_not(word, name)
        self.names.numbers.setdefault(word.spelled, word)
        return e.Parameter(word.spelled)

    def _random_or_not(self, at: Token, name: str) -> ParseFault:
        """Return the fault for a name that may be a random variable or a parameter."""
        variable = f"{name} in the graph" if self.names.graph else f"variables: {name}"
        return two_readings(at, name, f"{variable} (random)", f"parameters: {name} (a number)")

    def named(self, tree: Branch) -> Recursion[Expr]:
        """Read a use of a name from a `let:` or `parameters:` line, with its arguments put in."""
        word, *call = tree.children
        definition = self.names.definition(word)
        if definition.meaning:
            formals, body = definition.meaning()
            self._unlisted.extend((word, symbol) for symbol in definition.unlisted)
        else:
            variables = [self.names.variable(formal) for formal in definition.formals]
            formals = [Symbol(name, f"#{place}") for place, name in enumerate(variables)]
            arguments = tuple(map(Setting, variables, formals))
            body = e.Parameter(definition.name, arguments, definition.labels)
        written = call[0].children[0].children if call else []
        if len(written) != len(formals):
            raise ParseFault(word, f"this is defined as {definition.shape}")
        values: dict[Symbol, Value] = {
            value: self.value_in_unit(value.of)
            for value in placeholders_in(body)
            if not value.of.world.settings
        }
        for formal, argument in zip(formals, written, strict=True):
            values[formal] = yield from self._argument(argument, formal.variable)
        for formal in (f for f in formals if isinstance(f, Own) and values[f] is not f):
            _refuse_natural_setting(word, formal, body)
        self.names.expansion.spend(e.written_size(body))
        return put(body, values)

    def _argument(self, tree: Branch, variable: str) -> Recursion[Value]:
        """Read one argument of a defined function as a value of `variable`."""
        word = bare_word(tree)
        is_level = word and (
            word.form in ("numeral", "quoted") or self._is_level(tree, Symbol(variable, ""))
        )
        if tree.data == "negative" or (word and is_level and not self.names.knows(word.text)):
            return self.value(tree if word is None else tree.children[0], variable)
        event = yield from self.observed(tree)
        if event.variable.name != variable:
            raise ParseFault(first_token(tree), f"expected {variable}, or a value of it")
        return event.value


def _refuse_natural_setting(at: Token, formal: Own, body: Expr) -> None:
    """Refuse `h(1)` after `let: h(A) = E[Y(A)]`, since the 1 would not replace the A of `Y(A)`."""
    parts = (
        part for node in (body, *(v.of for v in placeholders_in(body))) for part in postorder(node)
    )
    if any(isinstance(part, Setting) and part.value is formal.of for part in parts):
        name, small = formal.variable, formal.variable.lower()
        readings = f"Y({small}) and the argument {small}", "Y (what was observed)"
        raise two_readings(at, f"the Y({name}) of this definition", *readings)


_AVERAGE = (
    "a subscript on E lists all that is averaged over, as in E_X[E[Y | X]]; an intervention goes "
    "on the variable, as in E[Y_<x>]"
)
