"""The base class of the text and LaTeX printers: what is written where, and in which brackets.

Whatever is printed parses back to the same node. Parts are printed before the whole, in a loop.

A *symbol*, such as `x*`, stands for a value of a variable, and its *marks* are its stars and
primes. A *level* is a literal value. A *setting* is one assignment of an intervention. A *named
subterm* is printed as `Q1(...)` and defined after "where".
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from heapq import merge
from typing import ClassVar

from causalsym.errors import QueryError
from causalsym.language.diagram import Diagram
from causalsym.language.effects import KINDS, instrument_of
from causalsym.language.expressions import (
    Add,
    Covariance,
    Effect,
    Expectation,
    Indicator,
    Negate,
    Number,
    Operation,
    Parameter,
    Probability,
    Product,
    Ratio,
    Relation,
    Sum,
    variables_in,
)
from causalsym.language.node import Node
from causalsym.language.premises import Distribution
from causalsym.language.statements import Always, Comparison, Equality, Independence
from causalsym.language.terms import (
    FACTUAL,
    Event,
    Level,
    Literal,
    Setting,
    Symbol,
    Value,
    Variable,
    World,
)
from causalsym.render.sharing import outline

_HEADS = ("P", "p", "Pr", "pr", "E", "f", "F", *KINDS)
"""Names that would be read as the start of a term if a subscript followed."""
_KEYWORDS = re.compile(r"where|(?i:var|cov|max|min)|(?:[Ss]um|Σ)(?:_.*)?")
_LIKE_A_VARIABLE = re.compile(r"[A-Z][0-9]*(?:_.*)?")


def check_notation(notation: str) -> None:
    if notation not in ("auto", "do", "subscript"):
        raise QueryError(f'notation is "auto", "do" or "subscript", not {notation!r}')


def merged_cuts(cut_in: Sequence[str], cut_out: Sequence[str]) -> Iterable[tuple[str, str]]:
    """Merge the cut nodes of a mutilated graph into one sequence of (name, "in" or "out").

    Each list keeps its own order, and the result is sorted as far as that allows.
    """
    return merge([(name, "in") for name in cut_in], [(name, "out") for name in cut_out])


class Printer(ABC):
    """Prints the formula or statement `root`. Subclasses spell the names and signs."""

    max_height: ClassVar[int]
    max_subscripts: ClassVar[int]
    signs: dict[str, str]
    """This printer's spelling of each sign, by its spelling in plain text."""

    def __init__(self, root: Node, notation: str, graph: Diagram | None) -> None:
        check_notation(notation)
        self.root = root
        self.graph = graph
        self.outline = outline(root, self.max_height, self.max_subscripts)
        terms = [
            node for node in self.outline.order if isinstance(node, (Probability, Expectation))
        ]
        self.uses_do = notation == "do" or (
            notation == "auto" and all(term.world is not None for term in terms)
        )
        self.named = self.outline.named
        self.printed: dict[Node, str] = {}
        self._symbols: dict[Symbol, str] = {}
        self._subscripts: dict[World, tuple[str, ...]] = {}
        self._marked_names: set[str] = set()
        self._unit_values = (
            {e.value: e.variable for e in root.events} if isinstance(root, Always) else {}
        )
        """In a claim about every unit, maps each symbol to the variable whose value it is."""

    @abstractmethod
    def word(self, text: str, *, quoted: bool = False) -> str:
        """Return a name or level as a word, quoted if `quoted` or if it would be misread bare."""

    @abstractmethod
    def is_plain(self, text: str) -> bool:
        """Whether `text` reads back as one word without quotes."""

    @abstractmethod
    def marked(self, word: str, marks: str) -> str:
        """Return a printed word followed by its stars and primes, `marks`."""

    @abstractmethod
    def subscripted(self, base: str, items: Sequence[str]) -> str:
        """Return `base` with the printed `items` as its subscript."""

    @abstractmethod
    def summed(self, indices: Sequence[str], node: Sum) -> str:
        """Return the sum `node` with its body. `indices` are its bound symbols, printed."""

    @abstractmethod
    def cut_graph(self, cut_in: Sequence[str], cut_out: Sequence[str]) -> str:
        """Return the suffix of an independence that names the mutilated graph in which it holds."""

    def name(self, variable: str, spelling: str | None = None, *, quoted: bool = False) -> str:
        """The name of a variable or, given its `spelling`, of a symbol for its value."""
        if variable[-1:] in ("*", "'"):
            self._marked_names.add(variable.lower())
        return self.word(variable if spelling is None else spelling, quoted=quoted)

    def parameter(self, name: str) -> str:
        """The name of a parameter, which may have marks and scripts, as `τ*_{1,0}^dr` has."""
        return name

    def bracketed(self, text: str) -> str:
        return f"({text})"

    def formula(self) -> tuple[str, list[str]]:
        """The printed expression, and the printed definitions of its named subterms."""
        result = self._print_all()
        if self._marked_names:
            # A variable named like X* was met, so print again with any symbol x* in quotes.
            self._symbols.clear()
            self._subscripts.clear()
            result = self._print_all()
        return result

    def _print_all(self) -> tuple[str, list[str]]:
        """Print every part, innermost first. Return the formula and its subterms' definitions."""
        order, printed = self.outline.order, self.printed
        waiting = Counter([part for parts in order.values() for part in parts])
        definitions: list[str] = []
        for node, parts in order.items():
            printed[node] = self._print_node(node)
            if node in self.named:
                label = self.word(f"{self._subterm_letter}{len(definitions) + 1}")
                symbols = self.named[node]
                listed = self.listed(map(self.symbol, symbols or ()))
                reference = f"{label}({self.signs['...'] if symbols is None else listed})"
                sign = self.signs[":=" if isinstance(node, Variable) else " = "]
                definitions.append(reference + sign + printed[node])
                printed[node] = reference
            for part in parts:
                waiting[part] -= 1
                if not waiting[part]:
                    del printed[part]
        return printed.pop(self.root), definitions

    @cached_property
    def _subterm_letter(self) -> str:
        """The letter that names subterms, as in Q1. If possible, no variable starts with it."""
        taken = {variable.name[:1] for variable in variables_in(self.root)}
        taken.update(letter for letter in "QRSTFGH" if self.graph and letter in self.graph.rank)
        return next((letter for letter in "QRSTFGH" if letter not in taken), "Q")

    @cached_property
    def _summed_names(self) -> set[str]:
        """The names of the symbols that some sum in the formula binds."""
        sums = [node for node in self.outline.order if isinstance(node, Sum)]
        return {symbol.name for node in sums for symbol in node.bound}

    def listed(self, items: Iterable[str]) -> str:
        return self.signs[","].join(items)

    def alternatives(self, terms: Sequence[str]) -> str:
        """Join the printed terms of a max or a min."""
        return self.listed(terms)

    def _print_node(self, node: Node) -> str:
        """Return the text of one node, whose parts are already in `printed`."""
        signs = self.signs
        match node:
            case Probability(events, given):
                world = node.world if self.uses_do else None
                shown = self.listed([self.event(event, world) for event in events])
                return f"{signs['P']}({shown}{self._conditions(given, world)})"
            case Expectation(of, given):
                world = node.world if self.uses_do else None
                return f"{signs['E']}[{self.variable(of, world)}{self._conditions(given, world)}]"
            case Covariance(left, right, given):
                ends = self.listed(map(self.name, dict.fromkeys((left, right))))
                head = self.word("P" * bool(given) + ("Var" if left == right else "Cov"))
                return f"{head}({ends}{self._after_bar([*map(self.name, given)])})"
            case Product(factors):
                return self._product(factors)
            case Sum(bound):
                return self.summed([self.symbol(symbol) for symbol in bound], node)
            case Add(terms):
                return self.operand(terms[0], Add) + "".join(map(self._signed_term, terms[1:]))
            case Negate(operand):
                return signs["-"] + self.operand(operand, Add, Negate)
            case Ratio():
                return self.ratio(node)
            case Number(value):
                places = value.denominator.bit_length()
                digits = f"{value.numerator * 10**places // value.denominator}e-{places}"
                return f"{Decimal(digits):f}".rstrip("0").rstrip(".")
            case Symbol():
                return self._symbol_as_number(node)
            case Indicator(left, right):
                return self._indicator(node, self._compared_values(left, signs["=="], right))
            case Relation(sign, left, right):
                # Between two plain values, 1[y = 0] would read as the indicator of a level.
                plain = sign in ("=", "!=") and _is_value(left) and _is_value(right)
                first = self.bracketed(self.printed[left]) if plain else self.printed[left]
                between = signs["==" if sign == "=" else sign]
                return self._indicator(node, first + between + self.printed[right])
            case Operation():
                inside = self.alternatives([self.printed[operand] for operand in node.operands])
                return f"{signs.get(node.name) or self.word(node.name)}({inside})"
            case Parameter(name, arguments, labels):
                inside = self.listed([*map(self.setting, arguments), *map(self.parameter, labels)])
                return self.parameter(name) + (f"({inside})" if inside else "")
            case Effect():
                return self._effect(node)
        return self._print_non_expression(node)

    def _indicator(self, node: Node, claim: str) -> str:
        """Return `1[claim]`, or the bare claim if `node` is what the root states of every unit."""
        is_stated = isinstance(self.root, Always) and node is self.root.claim
        return claim if is_stated else f"{self.signs['1']}[{claim}]"

    def _print_non_expression(self, node: Node) -> str:
        """Return the text of a node that is no number: a variable, statement or distribution."""
        signs = self.signs
        match node:
            case Variable(name, world):
                return self._counterfactual(self.name(name), world)
            case Event():
                return self.event(node)
            case Setting():
                return self.setting(node)
            case World(settings):
                return self.listed(map(self.setting, settings))
            case Literal(level):
                return self.level(level)
            case Equality(left, right):
                return self.printed[left] + signs[" = "] + self.printed[right]
            case Always(claim):
                return self.printed[claim]
            case Comparison(left, relation, right):
                return self._compared_values(left, signs[relation], right)
            case Distribution(variables, do, given, frozen, gaps):
                texts = {name: self.name(name) for name in variables + do + given}
                texts |= {name: self.symbol(Symbol(name, f"{name}*")) for name, _ in gaps}
                texts |= {held.variable: self.setting(held) for held in frozen.settings}
                spell = texts.__getitem__
                conditions = [self._do(map(spell, do))] * bool(do) + [*map(spell, given)]
                shown = self.listed(map(spell, variables))
                return f"{signs['P']}({shown}{self._after_bar(conditions)})"
            case Independence(left, right, given, cut_in, cut_out, at):
                sides = [self.listed(map(self.variable, side)) for side in (left, right)]
                fixed = [self._event_in_full(event) for event in at]
                text = signs["⫫"].join(sides) + self._after_bar(
                    [*fixed, *map(self.variable, given)]
                )
                return f"({text}){self.cut_graph(cut_in, cut_out)}" if cut_in or cut_out else text
        raise QueryError(f"a {type(node).__name__} cannot be printed as a formula")

    def is_a(self, node: Node, *kinds: type) -> bool:
        """Whether `node` is of a class in `kinds`, and is not printed as a named subterm."""
        return isinstance(node, kinds) and node not in self.named

    def operand(self, node: Node, *loose: type) -> str:
        """Return the text of `node`, in brackets if it is of one of the `loose` node classes."""
        text = self.printed[node]
        return self.bracketed(text) if self.is_a(node, *loose) and self.is_loose(node) else text

    def is_loose(self, node: Node) -> bool:
        """Whether `node` can need brackets at all. A built-up fraction never does."""
        return True

    def reaches_right(self, factor: Node) -> bool:
        """Whether `factor` takes in all that follows it, as a sum does.

        Such a factor needs no brackets when it is the last of a product.
        """
        return isinstance(factor, Sum)

    def ratio(self, node: Ratio) -> str:
        numerator, denominator = node.numerator, node.denominator
        ends_in_sum = isinstance(numerator, Product) and self.is_a(numerator.factors[-1], Sum)
        top = self.operand(numerator, Add, Negate, Ratio, Sum, *[Product] * ends_in_sum)
        return top + self.signs["/"] + self.operand(denominator, Add, Negate, Ratio, Sum, Product)

    def _signed_term(self, term: Node) -> str:
        """Return a later term of an addition, with the + or - before it."""
        if self.is_a(term, Negate):
            return self.signs[" - "] + self.printed[term].removeprefix(self.signs["-"])
        return self.signs["+"] + self.operand(term, Add)

    def _product(self, factors: Sequence[Node]) -> str:
        pieces = []
        for at, factor in enumerate(factors):
            text = self.printed[factor]
            if at + 1 < len(factors) or not self.reaches_right(factor):
                text = self.operand(factor, Add, Negate, Ratio, Product, Sum)
            if at:
                # Without a sign, 2 3 looks like 23, and y (a + b) like a function.
                is_name = isinstance(factors[at - 1], (Symbol, Parameter))
                applied = is_name and text is not self.printed[factor]
                numeric = isinstance(factor, Number) or (
                    isinstance(factors[at - 1], Number) and not self.is_loose(factor)
                )
                pieces.append(self.signs["*" if applied or numeric else " "])
            pieces.append(text)
        return "".join(pieces)

    def _after_bar(self, conditions: Sequence[str]) -> str:
        """Return the printed conditions after a conditioning bar, or "" if there are none."""
        return self.signs["|"] + self.listed(conditions) if conditions else ""

    def _do(self, items: Iterable[str]) -> str:
        return f"{self.signs['do']}({self.listed(items)})"

    def _conditions(self, given: Iterable[Event], world: World | None) -> str:
        """Return the part of a term from its bar on: `do(...)` for `world`, and then `given`."""
        conditions = [self.event(event, world) for event in given]
        if world is not None and world is not FACTUAL:
            conditions.insert(0, self._do(map(self.setting, world.settings)))
        return self._after_bar(conditions)

    def _counterfactual(self, base: str, world: World) -> str:
        """Return the printed `base` with the settings of `world` as its subscript, if any."""
        if (settings := self._subscripts.get(world)) is None:
            settings = tuple(map(self.in_subscript, world.settings))
            if world.is_flat:  # Many variables may share it, and it holds no long text.
                self._subscripts[world] = settings
        return self.subscripted(base, settings) if settings else base

    def in_subscript(self, setting: Setting) -> str:
        """Return a setting as it is written in a counterfactual's subscript."""
        return self.setting(setting)

    def variable(self, variable: Variable, implied: World | None = None) -> str:
        """Return a variable with its subscript, unless its world is `implied` by a `do`."""
        if variable.world is FACTUAL or variable.world is implied:
            return self.name(variable.name)
        if variable.world.is_flat:
            return self._counterfactual(self.name(variable.name), variable.world)
        return self.printed[variable]

    def event(self, event: Event, implied: World | None = None) -> str:
        """Return an event, as short as reads back: `y`, `y_<x>` or `Y_<x>=1`.

        `implied` is the world that a `do` already shows, which needs no subscript.
        """
        variable, value = event.variable, event.value
        if variable.world is FACTUAL or variable.world is implied:
            return self._assignment(variable.name, value)
        if self._unit_values.get(value) is variable:
            return self.variable(variable)
        if self._is_named_after(value, variable.name) and variable.world.is_flat:
            assert isinstance(value, Symbol)
            if not self._reads_as_symbol(value):
                return self._counterfactual(self.symbol(value), variable.world)
        return self._event_in_full(event)

    def _event_in_full(self, event: Event) -> str:
        """Return an event as `variable=value`, never as the symbol alone."""
        variable = event.variable
        return self.variable(variable) + self.signs["="] + self._value(event.value, variable.name)

    def setting(self, setting: Setting) -> str:
        """Return one assignment of an intervention: `x`, `X=1`, or a nested `Z_<x*>`."""
        name, value = setting.variable, setting.value
        if not isinstance(value, Variable):
            return self._assignment(name, value)
        text = self.variable(value)
        text = self.subscripted(text, []) if value.world is FACTUAL else text
        short = value.name == name and value not in self.named
        return text if short else self.name(name) + self.signs["="] + text

    def _assignment(self, name: str, value: Value) -> str:
        """Return `X=value` for the variable `name`, or a symbol alone if that shows X."""
        if isinstance(value, Symbol) and self._is_named_after(value, name):
            return self.symbol(value)
        return self.name(name) + self.signs["="] + self._value(value, name)

    def _value(self, value: Value, variable: str) -> str:
        """The text of a symbol or a level that stands after `variable =`."""
        if isinstance(value, Literal):
            return self.level(value.level, variable)
        if self._is_named_after(value, variable):
            return (
                self.symbol(value)
                if self._reads_as_symbol(value)
                else self._symbol_with_variable(value)
            )
        base, marks = _word_and_marks(value)
        free = value.variable == variable and marks and value.name not in self._summed_names
        return self.marked(self.word(base), marks) if free else self._symbol_with_variable(value)

    def level(self, level: Level, variable: str | None = None) -> str:
        """Return a level's text, quoted if after `variable =` it could be read as a name."""
        if not isinstance(level, str):
            return repr(level)
        spelled, own = level.lower(), (variable or "").lower()
        like_symbol = variable is not None and (
            spelled.replace("_", "") == own.replace("_", "")
            or spelled.startswith(own + "_")
            or level in self._summed_names
            or not (level + own).isascii()
        )
        like_variable = variable is not None and bool(_LIKE_A_VARIABLE.fullmatch(level))
        return self.level_word(level, quoted=like_symbol or like_variable)

    def level_word(self, level: str, *, quoted: bool) -> str:
        """Return a level that is a string as one word, in quotes if `quoted`."""
        return self.word(level, quoted=quoted)

    def _is_named_after(self, value: Value, variable: str) -> bool:
        """Whether `value` is a symbol whose own name shows its variable, as x* shows X."""
        return (
            isinstance(value, Symbol)
            and value.variable == variable
            and _word_and_marks(value)[0] in (variable, variable.lower())
        )

    def _reads_as_symbol(self, symbol: Symbol) -> bool:
        """Whether the symbol, after an equals sign, reads back as a symbol and not as a level."""
        base, marks = _word_and_marks(symbol)
        return bool(marks) or self.is_plain(base)

    def symbol(self, symbol: Symbol) -> str:
        """Return a symbol's text: `x*` if its name shows its variable, and otherwise `a:X`."""
        if symbol in self._unit_values:
            return self._in_one_unit(self._unit_values[symbol])
        if symbol not in self._symbols:
            base, marks = _word_and_marks(symbol)
            if base in (symbol.variable, symbol.variable.lower()):
                names = self.graph.by_lower_case if self.graph else ()
                longer = [base.lower() + marks[:n] for n in range(1, min(len(marks), 3) + 1)]
                clashes = any(name in names or name in self._marked_names for name in longer)
                text = self.marked(self.name(symbol.variable, base, quoted=clashes), marks)
            else:
                text = self._symbol_with_variable(symbol)
            self._symbols[symbol] = text
        return self._symbols[symbol]

    def _in_one_unit(self, variable: Variable) -> str:
        """Return a variable as it is written in a claim about every unit, such as `Y_<x>`.

        A factual variable gets an empty subscript if it could be read as a level or a symbol.
        """
        name, world = variable.name, variable.world
        text = self.name(name, quoted=bool(_KEYWORDS.fullmatch(name)) or name in _HEADS)
        if world is FACTUAL and not (self.is_plain(name) and name != name.lower()):
            return self.subscripted(text, [])
        return self._counterfactual(text, world)

    def _symbol_as_number(self, symbol: Symbol) -> str:
        """Return a symbol that is used as a number, quoted if it is a keyword such as `max`."""
        base, marks = _word_and_marks(symbol)
        is_word = _KEYWORDS.fullmatch(base) and symbol not in self._unit_values
        if is_word and self._is_named_after(symbol, symbol.variable):
            return self.marked(self.name(symbol.variable, base, quoted=True), marks)
        return self.symbol(symbol)

    def _symbol_with_variable(self, symbol: Symbol) -> str:
        """Return a symbol followed by its variable, as in `a:X`."""
        base, marks = _word_and_marks(symbol)
        return self.marked(self.word(base), marks) + self.signs[":"] + self.name(symbol.variable)

    def _compared_values(self, left: Value, sign: str, right: Value) -> str:
        """Return `left sign right` for two values with no variable beside them, as in `x != x*`."""

        def side(value: Value, *, typed: bool) -> str:
            if isinstance(value, Symbol) and value in self._unit_values:
                return self.symbol(value)
            if isinstance(value, Symbol):
                clear = self._is_named_after(value, value.variable) and self._reads_as_symbol(value)
                return (
                    self.symbol(value) if clear and not typed else self._symbol_with_variable(value)
                )
            level = value.level
            return self.level_word(level, quoted=True) if isinstance(level, str) else repr(level)

        if isinstance(left, Literal):
            misleading = isinstance(left.level, str)
        else:
            misleading = isinstance(right, Symbol) and right.variable != left.variable
        return side(left, typed=False) + sign + side(right, typed=misleading)

    def _effect(self, effect: Effect) -> str:
        """Return a named effect, such as `NDE(x, x*; Y; Z)`."""
        outcome, treatment = effect.outcome, effect.treatment
        groups = [[self._assignment(treatment, x) for x in (effect.active, effect.reference)]]
        if isinstance(outcome, Variable):
            groups.append([self.name(outcome.name)])
        elif effect.other_outcome is None:
            name = outcome.variable.name
            groups.append([self.name(name) + self.signs["="] + self._value(outcome.value, name)])
        else:
            values = outcome.value, effect.other_outcome
            groups.append([self._assignment(outcome.variable.name, y) for y in values])
        paths = [self.signs["->"].join(map(self.name, path)) for path in effect.paths]
        groups.append(
            [*map(self.name, effect.mediators), *map(self.setting, effect.held.settings), *paths]
        )
        given = effect.given
        if effect.kind == "LATE":
            (name, *doses), given = instrument_of(effect), given[2:]
            groups.append([self._assignment(name, dose) for dose in doses])
        arguments = self.signs[";"].join([self.listed(group) for group in groups if group])
        return f"{self.word(effect.kind)}({arguments}{self._conditions(given, None)})"


def _is_value(node: Node) -> bool:
    """Whether `node` is a single symbol, number or parameter, perhaps negated."""
    return isinstance(
        node.operand if isinstance(node, Negate) else node, (Symbol, Number, Parameter)
    )


def _word_and_marks(symbol: Symbol) -> tuple[str, str]:
    """Split a symbol's name into its word and its stars and primes: `x*` gives ("x", "*").

    A star or a prime that ends the variable's own name stays in the word.
    """
    name = symbol.name
    for base in (symbol.variable.lower(), symbol.variable):
        if name.startswith(base) and not name[len(base) :].strip("*'"):
            return base, name[len(base) :]
    base = name.rstrip("*'")
    return base, name[len(base) :]
