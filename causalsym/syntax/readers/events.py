"""From parse trees to values, counterfactual variables and events.

A symbol such as `x*` stands for any value of its variable, and a level such as 1 is a known value.
The readers are generators that `language.node.run` drives, so nesting uses no call stack.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from typing import Any, NamedTuple

from causalsym.language.budget import Budget
from causalsym.language.expressions import substitute
from causalsym.language.node import Node, Recursion, postorder
from causalsym.language.terms import (
    FACTUAL,
    Event,
    Literal,
    Symbol,
    Value,
    Variable,
    World,
    world_of,
)
from causalsym.syntax.glued import split_level, split_run, split_subscript
from causalsym.syntax.names import Names
from causalsym.syntax.source import ParseFault, Token, clipped, two_readings
from causalsym.syntax.textbook.bare_levels import Entry, assign_treatments, is_level, split_digits
from causalsym.syntax.trees import Branch, bare_event, bare_word, first_token

Settings = dict[str, Value | Variable]

MAX_DIGITS = 400
MAX_SUBSTITUTED = 1_000_000

_CAPITAL = re.compile(r"([A-Z][0-9]*)(?:_.*)?")
"""A word that looks like a variable or a counterfactual. The printer quotes such a level."""


def exact_number(word: Token) -> Fraction:
    """Return a numeral as a fraction. One with too many digits is refused."""
    exponent = word.text.lower().partition("e")[2]
    if len(word.text) > MAX_DIGITS or abs(int(exponent or 0)) > MAX_DIGITS:
        raise ParseFault(word, f"a number may have at most {MAX_DIGITS} digits")
    return Fraction(word.text)


def exact_level(word: Token) -> int | float:
    """Return a numeral as a level. One that a float would round is refused."""
    level = exact_number(word)
    if level.denominator == 1:
        return int(level)
    if level > 2**53 or Fraction(str(float(level))) != level:
        raise ParseFault(word, "this level has more digits than a float holds")
    return float(level)


class Script(NamedTuple):
    """How one potential outcome was written: its variable, and the settings that it was given."""

    outcome: str
    entries: tuple[Entry, ...]

    @property
    def word(self) -> Token:
        """The first word of the settings, whose `within` says where they stand."""
        return self.entries[0].word

    @property
    def kind(self) -> tuple[str, str, int]:
        """The variable, the sign that opened the settings, and the number of settings."""
        return self.outcome, self.word.within, len(self.entries)

    @property
    def has_level(self) -> bool:
        """Whether some setting is a known level, and not a symbol."""
        return any(isinstance(entry.value, Literal) for entry in self.entries)

    @property
    def is_digit(self) -> bool:
        """Whether the only setting is a bare whole number, as in `Y_0` and `Y(1)`."""
        first, *more = self.entries
        return not more and first.variable is None and first.word.text.isdigit()


class EventReader:
    """The base of the readers: it reads values, variables and events, and tracks bound symbols."""

    is_stated = False
    """Whether the text is an assumption or a definition, where any name may be random."""

    def __init__(
        self,
        names: Names,
        text: str,
        definitions: Branch | None,
        units: bool,
        assigned: set[tuple[str, str]],
    ) -> None:
        self.names = names
        self.text = text
        self.units = units
        self.bound: dict[tuple[str, str], Symbol] = {}
        """The indices of the enclosing sums, by their spelling."""
        self.assigned = assigned
        """Every word that follows an equals sign, or sets a treatment as the a of `Y(a)` does."""
        self.aliases: set[Symbol] = set()
        """Indices of sums that do not spell their variable."""
        self.scripts: list[Script] = []
        """The potential outcomes read so far. The interventions of a `do` are not among them."""
        self._free: dict[tuple[str, str], Symbol] = {}
        self._definitions: dict[str, Branch] = {}
        self._defined: dict[str, tuple[list[Symbol], Node] | None] = {}
        message = "named subterms expand past the limit of {} parts"
        self._substitutions = Budget(MAX_SUBSTITUTED, message)
        for definition in definitions.children if definitions else ():
            name = first_token(definition)
            if self._definitions.setdefault(name.text, definition) is not definition:
                raise ParseFault(name, f"{name.text} is defined twice")

    @property
    def is_in_unit(self) -> bool:
        """Whether a variable's name stands for its value in a unit here, as the D of `Y(D)`."""
        return False

    def symbol(self, tree: Branch) -> Symbol:
        """Read a symbol that stands alone: `x*`, or `a:X` for a value of X that is called a."""
        if tree.data == "event" and tree.children[1] is None:
            tree = tree.children[0]
        if tree.data == "typed":
            word, variable = tree.children
            return Symbol(self.names.variable(variable), word.spelled)
        word = bare_word(tree)
        if word is None:
            raise ParseFault(first_token(tree), "expected a symbol, such as x or x*")
        if word.key in self.bound:
            return self.bound[word.key]
        if word.key in self._free and not self.names.knows(word.text):
            return self._free[word.key]
        return self._remember(word, self.names.symbol(*self.names.require(word)))

    def _remember(self, word: Token, symbol: Symbol) -> Symbol:
        """Record what a marked word such as `a*` stands for, and refuse a second meaning."""
        if word.marks and symbol.name.endswith(word.marks):
            earlier = self._free.setdefault(word.key, symbol)
            if earlier is not symbol:
                both = f"{earlier.variable} and of {symbol.variable}"
                raise ParseFault(word, f"{word.spelled} cannot be a value both of {both}")
        return symbol

    def value(self, tree: Branch, variable: str | None) -> Value:
        """Read the symbol or level after `variable =`. `variable` is None where it is not known."""
        if tree.data == "typed":
            return self.symbol(tree)
        word = first_token(tree)
        if (
            word.form == "numeral"
            and not word.marks
            and (tree.data == "negative" or bare_word(tree))
        ):
            return Literal(exact_level(word) * (-1 if tree.data == "negative" else 1))
        if bare_word(tree) is None:
            raise ParseFault(
                word, "expected a value: a symbol, a number, a word or a quoted string"
            )
        if variable is None or (word.form == "quoted" and not word.marks):
            return self.symbol(tree) if word.marks else Literal(word.text)
        if bound := self.bound.get(word.key):
            if bound.variable == variable:
                return bound
            if not self._spells(word.text, variable):
                advice = f'; for the level, write "{word.text}"' * (not word.marks)
                wrong = (
                    f"{word.spelled} is summed as a value of {bound.variable}, not of {variable}"
                )
                raise ParseFault(word, wrong + advice)
        # After  treatment: T  and  levels: T = t, c  the t of T=t is the level, as in Y(t).
        is_arm = self.names.graph is None and variable in self.names.treatments and not word.marks
        if is_arm and word.text in self.names.levels.get(variable, ()):
            return Literal(word.text)
        if self._spells(word.text, variable):
            return self.names.symbol(variable, word.marks)
        if not word.marks:
            self._refuse_variable_as_level(word, variable)
            is_letter = self.is_stated and re.fullmatch("[a-z]", word.text)
            if is_letter and variable not in self.names.levels:
                one = f'{variable}="{word.text}" (one level)'
                every = f"{variable}={self.names.symbol(variable).name} (every value)"
                self.names.doubt(two_readings(word, f"{variable}={word.text}", one, every))
            return Literal(word.text)
        if word.spelled.lower().startswith(variable.lower()) and variable[-1:] in ("*", "'"):
            return self.names.symbol(variable, word.spelled[len(variable) :])
        return self._remember(word, Symbol(variable, word.spelled))

    def _refuse_variable_as_level(self, word: Token, variable: str) -> None:
        """Refuse the Z of `Y=Z` where it may be either a level of Y or the variable Z."""
        found = word.form == "bare" and _CAPITAL.fullmatch(word.text)
        if not found or word.text in self.names.levels.get(variable, ()):
            return
        if not (self.names.has(word.text) or self.names.has(found[1])):
            return
        if is_level := self.names.is_old_level(variable, word.text):
            return
        name, text = clipped(variable), clipped(word.text)
        other = f"{name}={text}_<>" if text == found[1] else f"{name}=({text})"
        level = f'{name}="{text}" (a level)'
        fault = two_readings(word, f"{name}={text}", level, f"{other} (the variable)")
        if is_level is not None:
            raise fault
        self.names.doubt(fault)

    def _spells(self, text: str, variable: str) -> bool:
        """Whether the word `text` spells `variable`, and so is a symbol for it and not a level."""
        if text in (variable, variable.lower()):
            return True
        typed_otherwise = text.lower() != variable.lower() or self.names.graph is None
        return typed_otherwise and variable in self.names.matches(text)

    def is_counterfactual(self, tree: Branch) -> bool:
        """Whether `tree` is a variable with a subscript or arguments, such as `Y_x` or `Y(1)`."""
        if tree.data != "variable":
            return False
        word = bare_word(tree)
        return word is None or split_subscript(self.names, word) is not None

    def term(self, tree: Branch, *, as_value: bool = False) -> Recursion[tuple[Variable, str]]:
        """Read a possibly counterfactual variable, and return it with its marks, such as "*".

        `as_value` says that a lower-case word is a symbol here, as the y of `P(y_<x>)` is.
        """
        if tree.data != "variable":
            raise ParseFault(first_token(tree), "expected a variable")
        word, subscript, call = tree.children
        if self.is_reference(tree):
            return (yield self.reference(tree, "named_variable")), ""
        if subscript is None and (parts := split_subscript(self.names, word)):
            word, subscript = parts[0], Branch("letter", [parts[1]])
            self._refuse_stray_superscript(*parts)
        name, marks = self.names.require(word)
        if call is not None:
            arguments = self._without_unit(call.children[0].children, subscript is not None)
            subscript = subscript or Branch("settings", arguments)
        if subscript is None:
            return Variable(name), marks
        items = self.items(subscript)
        if as_value and word.text != name:
            self._refuse_numbered_value(word, name, items)
        return Variable(name, world_of((yield self.settings(items, outcome=name)))), marks

    def _refuse_numbered_value(self, word: Token, name: str, items: list[Branch]) -> None:
        """Refuse a `y_1` that may mean one value of Y, and not the event Y(1) = y."""
        for level in filter(None, map(bare_word, items)):
            if (
                level.form == "numeral"
                and level.within in ("_", "^")
                and not self.names.knows(level.text)
            ):
                y, digits = word.text, clipped(level.text)
                value = f"{name}={digits} or {y}* (a value)"
                raise two_readings(word, f"{y}_{digits}", value, f"{name}({digits})={y}")

    def _refuse_stray_superscript(self, base: Token, index: Token) -> None:
        """Refuse `y_x^*`: LaTeX prints the star on the y, but it may be meant for the x."""
        if "^" in self.text[index.start : index.end] and self.names.require(base)[0] != base.text:
            y, x, marks = base.text, index.text, index.marks
            written = self.text[base.start : index.end]
            raise two_readings(base, written, f"{y}{marks}_<{x}>", f"{y}_<{x}{marks}>")

    def variable(self, tree: Branch, *, as_value: bool = False) -> Recursion[Variable]:
        """Read a possibly counterfactual variable. A marked value such as `y*` is refused."""
        variable, marks = yield from self.term(tree, as_value=as_value)
        if marks:
            word = first_token(tree)
            raise ParseFault(word, f"{word.spelled} is a value; the variable is {variable.name}")
        return variable

    def _without_unit(self, arguments: list[Branch], after_subscript: bool) -> list[Branch]:
        """Return a variable's arguments without a final unit `u`, as in `Y_x(u)`."""
        unit = bare_word(arguments[-1]) if arguments else None
        if unit is None or unit.spelled != "u" or (after_subscript and len(arguments) > 1):
            if after_subscript and arguments:
                advice = "a distribution function such as F_{Y(1)}(y) is written  P(Y(1) <= y)"
                message = f"only (u) may follow a subscript; {advice}"
                raise ParseFault(first_token(arguments[0]), message)
            return arguments
        if self.names.knows("u") and not after_subscript:
            if self.units:
                raise two_readings(unit, "u", "Y_<u> (U is set)", "Y_<>(u) (one unit)")
            return arguments
        if not self.units:
            raise ParseFault(unit, "(u) asks for one unit's value, which only a model can give")
        return arguments[:-1]

    def items(self, subscript: Branch) -> list[Branch]:
        """Return the items of a subscript, with runs such as `xz` and `1m` split."""
        letter = subscript.data == "letter"
        written = [bare_event(subscript.children[0])] if letter else subscript.children
        parts = [part for item in written for part in self._split_item(item)]
        for first, second in pairwise(map(first_token, parts)):
            self._refuse_product(first, second)
        return parts

    def _refuse_product(self, first: Token, second: Token) -> None:
        """Refuse `Y(2a)` and `Y(A X)`, which may have two settings or one product."""
        is_beside = self.text[first.start : second.start].strip() == first.spelled
        are_values = first.text[:1].islower() and second.text[:1].islower()
        is_nested = self.text.startswith(("(", "_<"), second.end)
        if is_beside and first.within == "(" and not (are_values or is_nested):
            a, b = clipped(first.spelled), clipped(second.spelled)
            raise two_readings(first, f"{a} {b}", f"{a}, {b}", "a plain value for the product")

    def _split_item(self, item: Branch) -> Iterator[Branch]:
        """Yield the settings that one item of a subscript runs together: x and z for `xz`."""
        if item.data != "event" or item.children[0].data != "variable":
            yield item
            return
        head, value = item.children
        word, inner, call = head.children
        if not self.is_reference(head):
            in_braces = word.within in ("_", "^")
            if level := split_level(self.names, word):
                yield bare_event(level[0])
                word = level[1]
            parts = inner is None and split_subscript(self.names, word)
            if parts and not split_run(self.names, word, in_braces=in_braces)[1:]:
                word, inner = parts[0], Branch("letter", [parts[1]])
            *run, word = split_run(self.names, word, in_braces=in_braces)
            yield from map(bare_event, run)
        yield Branch("event", [Branch("variable", [word, inner, call]), value])

    def settings(self, items: Iterable[Branch], outcome: str | None = None) -> Recursion[Settings]:
        """Read the settings in a subscript of the variable `outcome`, or with None of a `do`."""
        entries: list[Entry] = []
        for item in items:
            word = bare_word(item)
            if item.data == "negative":
                word = first_token(item)
                if outcome is None or word.within != "(":
                    raise ParseFault(
                        word, f"say which variable has this value, as in X=-{word.text}"
                    )
                entries.append(Entry(None, self.value(item, None), word))
            elif outcome and word and is_level(word, outcome, self.names):
                for level in split_digits(word, outcome, self.names):
                    value = self.value(bare_event(level).children[0], None)
                    entries.append(Entry(None, value, level))
            else:
                entries.append((yield from self._setting(item, in_do=outcome is None)))
        if outcome and entries:
            self.scripts.append(Script(outcome, tuple(entries)))
        settings: Settings = {}
        for name, held, place in assign_treatments(entries, outcome or "", self.names):
            if name in settings:
                raise ParseFault(place, f"{name} is set twice in one world")
            settings[name or ""] = held
        return settings

    def _setting(self, item: Branch, *, in_do: bool) -> Recursion[Entry]:
        """Read one setting that names its variable: `x`, `X=1` or a nested `Z_<x*>`."""
        if item.data != "event":
            raise ParseFault(first_token(item), "expected a value to set, such as x or X=1")
        head, given = item.children
        word = first_token(head)
        if given is not None:
            if bare_word(head) is None:
                raise ParseFault(word, "only a plain variable can be set")
            name = self.names.variable(word)
            if self._is_nested(given, name):
                return Entry(name, (yield self.variable(given)), word)
            return Entry(name, self.value(given, name), word)
        if self.is_counterfactual(head):
            nested = yield self.variable(head, as_value=True)
            return Entry(nested.name, nested, word)
        symbol = self.symbol(head)
        is_capital = word.spelled == symbol.variable != symbol.name and word.key not in self.bound
        if in_do and is_capital and symbol in self.names.numbered:
            readings = f"{symbol.name} (that level)", f"{symbol.name}'' (every value)"
            raise two_readings(word, f"do({word.text})", *readings)
        if not in_do and head.data == "variable":
            if is_capital and word.within in ("(", "^") and self.is_in_unit:
                return Entry(symbol.variable, Variable(symbol.variable), word)
            self._refuse_bare_variable(word, symbol)
        return Entry(symbol.variable, symbol, word)

    def _is_nested(self, tree: Branch, name: str) -> bool:
        """Whether what follows `name =` is a counterfactual, and not a value."""
        word = bare_word(tree)
        if word is None:
            return tree.data == "variable"
        return word.underscored.startswith(name + "_") and self.is_counterfactual(tree)

    def _refuse_bare_variable(self, word: Token, symbol: Symbol) -> None:
        """Refuse the Z of `Y_<x, Z>`, which may be the value z or the natural value of Z."""
        if not word.marks and word.text != word.text.lower() and word.text != symbol.name:
            name = clipped(symbol.variable)
            held, left = f"{clipped(symbol.name)} (a value)", f"{name}_<> (its natural value)"
            raise two_readings(word, f"{name} in a subscript", held, left)

    def event(self, tree: Branch) -> Recursion[Event]:
        """Read an event such as `X=1`, `x` or `y_<x>`."""
        if tree.data != "event":
            raise ParseFault(first_token(tree), "expected a value, such as x or X=1")
        head, given = tree.children
        if given is not None:
            variable = yield self.variable(head)
            if self._is_nested(given, variable.name):
                raise ParseFault(
                    first_token(given),
                    "this gives a variable a value, as in Y_<x>=y; it cannot compare variables",
                )
            return Event(variable, self.value(given, variable.name))
        if self.is_counterfactual(head):
            variable, marks = yield self.term(head, as_value=True)
            return Event(variable, self.names.symbol(variable.name, marks))
        symbol, word = self.symbol(head), first_token(head)
        is_primed_capital = word.marks == "'" and word.text == symbol.variable != word.text.lower()
        if is_primed_capital and word.key not in self.bound:
            readings = f"{word.text}=0 (the complement)", f"{symbol.name} (every value)"
            self.names.doubt(two_readings(word, word.spelled, *readings))
        return Event(Variable(symbol.variable), symbol)

    def pair(self, left: Branch, right: Branch) -> tuple[Value, Value]:
        """Read both sides of `x = x*` or `x > 0`. A symbol on either side gives their variable."""
        first, second = bare_word(left), bare_word(right)
        quoted_name = first and " " in first.text and self.names.knows(first.text)
        if (quoted_name and right.data != "typed") or self._is_symbol(left):
            symbol = self.symbol(left)
            other = self.value(right, symbol.variable)
            if second and self.names.graph and self._is_symbol(right) and type(other) is Literal:
                advice = f'a level is written "{second.text}"'
                raise ParseFault(second, f"expected a value of {symbol.variable}; {advice}")
            return symbol, other
        if self._is_symbol(right):
            symbol = self.symbol(right)
            return self.value(left, symbol.variable), symbol
        for word in (first, second):
            if word and word.form == "bare":
                raise self.names.unknown(word)
        return self.value(left, None), self.value(right, None)

    def _is_symbol(self, tree: Branch) -> bool:
        """Whether `tree` is a symbol, and not a number, a level or a counterfactual."""
        word = bare_word(tree)
        if word is None:
            return tree.data == "typed"
        if word.marks or word.form in ("quoted", "numeral"):
            return bool(word.marks)
        return word.key in self.bound or bool(self.names.matches(word.text))

    def is_reference(self, tree: Branch) -> bool:
        """Whether the variable tree `tree` is a use of a subterm that the `where` clause names."""
        word, _, call = tree.children
        return call is not None and word.text in self._definitions

    def body(self, definition: Branch) -> Recursion[Node]:
        """Read the right side of one definition in a `where` clause."""
        return self.variable(definition.children[2])

    def reference(self, tree: Branch, kind: str) -> Recursion[Any]:
        """Return the body of a named subterm such as `Q1(z, w)`, with its arguments put in.

        `kind` is the grammar rule that must have defined it: "named_number" or "named_variable".
        """
        word, _, call = tree.children
        definition = self._definitions[word.text]
        if definition.data != kind:
            wanted = "a number" if kind == "named_number" else "a variable"
            raise ParseFault(word, f"{word.text} is not defined as {wanted}")
        if word.text not in self._defined:
            self._defined[word.text] = None
            written = definition.children[1].children[0].children
            outer, self.bound = self.bound, {}
            parameters = [self.symbol(parameter) for parameter in written]
            self._defined[word.text] = parameters, (yield self.body(definition))
            self.bound = outer
        found = self._defined[word.text]
        if found is None:
            raise ParseFault(word, f"{word.text} is defined in terms of itself")
        parameters, body = found
        arguments = call.children[0].children
        if len(arguments) != len(parameters):
            raise ParseFault(
                word, f"{word.text} takes {len(parameters)} values, not {len(arguments)}"
            )
        values = {}
        for parameter, argument in zip(parameters, arguments, strict=True):
            values[parameter] = yield self.value_of(argument, parameter.variable)
        if kind == "named_number":
            values = self.with_own_values(body, values, arguments)
        if changes := {old: new for old, new in values.items() if old is not new}:
            self._substitutions.spend(sum(1 for _ in postorder(body)))
        return substitute(body, changes) if changes else body

    def with_own_values(
        self, body: Node, values: dict[Symbol, Value], arguments: Sequence[Branch]
    ) -> dict[Symbol, Value]:
        """Return the `values` to put into a named subterm, allowing for random variables."""
        return values

    def value_of(self, tree: Branch, variable: str) -> Recursion[Value]:
        """Read a value of `variable` that is written `x*`, `X=0` or just `0`."""
        word = bare_word(tree)
        if word and word.form == "numeral" and word.text != variable:
            return self.value(tree.children[0], variable)
        event: Event = yield self.event(tree)
        if event.variable is not Variable(variable):
            raise ParseFault(first_token(tree), f"expected a value of {variable}")
        return event.value

    def check_all_used(self) -> None:
        """Refuse a definition in the `where` clause that the expression never used."""
        for name, definition in self._definitions.items():
            if name not in self._defined:
                raise ParseFault(first_token(definition), f"{name} is defined and never used")


def under(world: World, variable: Variable, at: Branch) -> Variable:
    """Return `variable` with the intervention `world` of a `do` added to its own subscript.

    A subscript that is nested, or that conflicts with `world`, is refused at `at`.
    """
    if world is FACTUAL or variable.world is FACTUAL:
        return variable if world is FACTUAL else Variable(variable.name, world)
    own = variable.world.values
    if not variable.world.is_flat or any(world.values.get(v, x) is not x for v, x in own.items()):
        raise ParseFault(
            first_token(at),
            "a do beside this subscript has two readings, as it may or may not reach inside; "
            "write the whole term with subscripts",
        )
    return Variable(variable.name, world_of({**world.values, **own}))
