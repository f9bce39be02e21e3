"""The nodes of a formula: probabilities, expectations and arithmetic on them.

A *term* is one probability or expectation. Constructors never simplify. `do` is only a way to
print: `P(y | do(x), w)` is the node for `P(Y_<x>=y | W_<x>=w)`. A sum binds its symbols lexically,
and an inner sum may shadow.
"""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping
from fractions import Fraction
from operator import eq, ge, gt, ne
from sys import maxsize
from typing import Any, ClassVar, cast

from causalsym.errors import QueryError
from causalsym.language.node import (
    N,
    Node,
    Recursion,
    cached_field,
    postorder,
    replace_with_memo,
    run,
)
from causalsym.language.statements import Equality
from causalsym.language.terms import (
    FACTUAL,
    Event,
    Expr,
    Literal,
    Setting,
    Symbol,
    Value,
    Variable,
    World,
)


class Number(Expr, operands=()):
    """A number that is not negative and that decimals write exactly; see `number`."""

    value: Fraction


class _Conditional(Expr, operands=()):
    """The base class of `Probability` and `Expectation`."""

    @cached_field
    def variables(self) -> tuple[Variable, ...]:
        """The term's random variables, conditions last, without those nested in subscripts."""
        head, given = self.fields
        first = [head] if isinstance(head, Variable) else [event.variable for event in head]
        return tuple(first + [event.variable for event in given])

    @cached_field
    def worlds(self) -> tuple[World, ...]:
        """The distinct worlds of `variables`, in order."""
        return tuple(dict.fromkeys([variable.world for variable in self.variables]))

    @property
    def subjects(self) -> tuple[Variable, ...]:
        """The term's random variables left of the bar."""
        return self.variables[: len(self.variables) - len(cast("Term", self).given)]

    @cached_field
    def world(self) -> World | None:
        """The intervention that all the term's variables share; None if they differ or it nests."""
        world, *others = self.worlds
        return world if world.is_flat and not others else None


class Probability(_Conditional, operands=()):
    """P(events | given), with at least one event."""

    events: tuple[Event, ...]
    given: tuple[Event, ...] = ()


class Expectation(_Conditional, operands=()):
    """E[of | given]."""

    of: Variable
    given: tuple[Event, ...] = ()


Term = Probability | Expectation


class Indicator(Expr, operands=()):
    """1 if two values of one variable are equal, else 0. At least one is usually a symbol."""

    left: Value
    right: Value


class Parameter(Expr, operands=()):
    """An unknown number that each model chooses freely, or an unknown function of `arguments`."""

    name: str
    arguments: tuple[Setting, ...] = ()
    labels: tuple[str, ...] = ()
    """Parts of the name that are written among the arguments, such as the α of `e(x, α)`."""


class Operation(Expr, operands=()):
    """The base class of the nodes that apply a function, other than arithmetic, to their operands.

    The first field names the function, which must have an exact value at all rational numbers. A
    subclass is all that a new kind needs: it is then read, printed, saved, checked and evaluated.
    Algebra takes it as a whole unless its operands are constants, and what needs more than its
    values, such as a derivative, refuses it.
    """

    functions: ClassVar[Mapping[str, Callable[..., Any]]]
    """The functions by name. One whose name is a word is written `name(a, b)`."""
    arity: ClassVar[range]
    """The numbers of operands that the functions take."""
    noun: ClassVar[str]
    """What a message calls such a node."""
    is_continuous: ClassVar[bool] = False
    """Whether the functions never jump. Only then are floats from data close enough for them."""

    @property
    def name(self) -> str:
        """The name of the function, such as "max" or ">"."""
        return cast(str, self.fields[0])

    @property
    def is_well_formed(self) -> bool:
        return self.name in self.functions and len(self.operands) in self.arity

    def apply(self, values: Iterable[Any]) -> Any:
        """Return the node's value where its operands have `values`."""
        found = self.functions[self.name](*values)
        return Fraction(found) if isinstance(found, int) else found


SIGNS: Mapping[str, Callable[[Any, Any], Any]] = {">": gt, ">=": ge, "=": eq, "!=": ne}


class Relation(Operation, operands=("left", "right")):
    """1 if two numbers stand in a relation, else 0: `1[y > 0]`."""

    sign: str
    left: Expr
    right: Expr

    functions, arity, noun = SIGNS, range(2, 3), "a comparison"


class Extreme(Operation, operands=("terms",)):
    """The greatest or the least of two or more terms."""

    kind: str
    terms: tuple[Expr, ...]

    functions, arity, noun = {"max": max, "min": min}, range(2, maxsize), "a max or a min"
    is_continuous = True


def calls() -> dict[str, type[Operation]]:
    """Map each function that is written `name(a, b)` to its kind of node."""
    kinds = Operation.__subclasses__()
    return {name: kind for kind in kinds for name in kind.functions if name.isalpha()}


class Sum(Expr, operands=("body",)):
    """The sum of `body` over every level of each bound symbol's variable."""

    bound: tuple[Symbol, ...]
    body: Expr


class Product(Expr, operands=("factors",)):
    """A product of two or more factors."""

    factors: tuple[Expr, ...]


class Add(Expr, operands=("terms",)):
    """A sum of two or more terms; `a - b` is `Add((a, Negate(b)))`."""

    terms: tuple[Expr, ...]


class Negate(Expr, operands=("operand",)):
    operand: Expr


class Ratio(Expr, operands=("numerator", "denominator")):
    numerator: Expr
    denominator: Expr


class Covariance(Expr, operands=()):
    """The partial covariance of two variables, after linear regression on `given`.

    Only the formulas of linear models hold one. With `left` and `right` equal, it is a variance.
    """

    left: str
    right: str
    given: tuple[str, ...] = ()


class Effect(Expr, operands=()):
    """A named effect, such as `NDE(x, x*; Y)`. `effects.define` gives its definition."""

    kind: str
    """One of `effects.KINDS`."""
    treatment: str
    active: Value
    reference: Value
    outcome: Variable | Event
    """The outcome, in the factual world. An event asks for its probability in place of a mean."""
    mediators: tuple[str, ...] = ()
    """The mediators of NDE, NIE, IDE and IIE. If none is named, see `effects.mediators_of`."""
    held: World = World()
    """CDE: the values at which the mediators are held."""
    paths: tuple[tuple[str, ...], ...] = ()
    """The edges of SE, or the paths of PSE."""
    other_outcome: Value | None = None
    """The outcome value y* of PN, PS and PNS."""
    given: tuple[Event, ...] = ()
    """The conditions. For LATE, the first two are the events of `effects.compliers`."""


ZERO = Number(Fraction(0))
ONE = Number(Fraction(1))


def number(value: Fraction | int) -> Expr:
    """Return a rational as an expression, built from non-negative integers: -1/2 is `-(1 / 2)`."""
    if value < 0:
        return Negate(number(-value))
    top = Number(Fraction(value.numerator))
    return top if value.denominator == 1 else Ratio(top, Number(Fraction(value.denominator)))


def product(factors: Iterable[Expr]) -> Expr:
    """Return the product of any number of factors: 1 for none, and a lone factor as it is."""
    parts = tuple(factors)
    return Product(parts) if len(parts) > 1 else parts[0] if parts else ONE


def add(terms: Iterable[Expr]) -> Expr:
    """Return the sum of any number of terms: 0 for none, and a lone term as it is."""
    parts = tuple(terms)
    return Add(parts) if len(parts) > 1 else parts[0] if parts else ZERO


def subtract(left: Expr, right: Expr) -> Expr:
    return Add((left, Negate(right)))


def sum_over(bound: Iterable[Symbol], body: Expr) -> Expr:
    """Return the sum of `body` over the symbols `bound`, or `body` itself if there are none."""
    symbols = tuple(bound)
    return Sum(symbols, body) if symbols else body


def relation(left: Expr, sign: str, right: Expr) -> Relation:
    """Return the `Relation` for any sign; "<" and "<=" become ">" and ">=" with sides swapped."""
    if sign.startswith("<"):
        return Relation(sign.replace("<", ">"), right, left)
    return Relation(sign, left, right)


def factors_of(expression: Expr) -> tuple[Expr, ...]:
    """Return the factors of a product. Any other expression is its own only factor."""
    return expression.factors if isinstance(expression, Product) else (expression,)


def is_leaf(node: Node) -> bool:
    """Whether the node has no operands. Pass it as `stop` to a walk that need not enter terms."""
    return node.is_leaf


def parts_of(expression: Expr) -> Iterator[Expr]:
    """Yield each distinct subexpression once, operands first, without looking inside terms."""
    seen: set[Expr] = set()
    stack: list[Expr | None] = [expression]
    while stack:
        if (node := stack.pop()) is None:  # None marks a node whose operands are all done.
            yield stack.pop()  # type: ignore[misc]
        elif node not in seen:
            seen.add(node)
            if operands := node.operands:
                stack += node, None, *reversed(operands)
            else:
                yield node


def terms_in(expression: Expr) -> list[Term]:
    """Return the distinct probabilities and expectations in `expression`, left to right."""
    return [node for node in parts_of(expression) if isinstance(node, (Probability, Expectation))]


def variables_in(*roots: Node) -> list[Variable]:
    """Return the distinct variables in `roots`, each with its world, nested ones included."""
    parts = (part for root in roots for part in postorder(root))
    return list(dict.fromkeys([part for part in parts if isinstance(part, Variable)]))


def written_size(expression: Expr, weight: Callable[[Expr], int] = lambda _: 1) -> int:
    """Return the size of the expression written out as a tree, counting `weight` for each node."""
    sizes: dict[Expr, int] = {}
    for node in parts_of(expression):
        sizes[node] = weight(node) + sum(map(sizes.__getitem__, node.operands))
    return sizes[expression]


def count_terms(expression: Expr) -> int:
    """Count the probabilities and expectations in `expression` as printed, repeats included."""
    return written_size(expression, lambda node: isinstance(node, _Conditional))


def free_symbols(root: Node) -> Collection[Symbol]:
    """Return the symbols that no sum binds, in order of first appearance. Cached on each node."""
    if "_free" not in root.__dict__:
        for node in postorder(
            root, lambda node: "_free" in node.__dict__ or _cannot_contain_sum(node)
        ):
            if "_free" in node.__dict__:
                continue
            found: dict[Node, None] = {}
            if isinstance(node, _Conditional):
                found = _symbols_of_term(node)
            elif isinstance(node, World) and node.is_flat:
                found = {held: None for held in node.values.values() if isinstance(held, Symbol)}
            elif _cannot_contain_sum(node):
                found = {part: None for part in postorder(node) if isinstance(part, Symbol)}
            else:
                for child in node.children():
                    found.update(child.__dict__["_free"])
                for symbol in node.bound if isinstance(node, Sum) else ():
                    found.pop(symbol, None)
            node.__dict__["_free"] = found
    free: Collection[Symbol] = root.__dict__["_free"]
    return free


def _symbols_of_term(term: _Conditional) -> dict[Node, None]:
    """Return a term's symbols in order, reading each of its worlds once."""
    values: list[Node] = []
    met = {FACTUAL}
    for part in term.children():
        world = part.variable.world if type(part) is Event else cast(Variable, part).world
        if world not in met:
            met.add(world)
            values += free_symbols(world)
        if type(part) is Event and type(part.value) is not Literal:
            values.append(part.value)
    return dict.fromkeys(values)


def _cannot_contain_sum(node: Node) -> bool:
    """Whether `node` is of a kind that never has a `Sum` inside, so all its symbols are free."""
    return is_leaf(node) if isinstance(node, Expr) else isinstance(node, (Event, Variable, World))


def fresh(symbol: Symbol, *taken: Container[Symbol]) -> Symbol:
    """Return `symbol` with primes added (x, x', x'', ...) until it is in none of `taken`."""
    while any(symbol in symbols for symbols in taken):
        symbol = Symbol(symbol.variable, symbol.name + "'")
    return symbol


def substitute(root: N, values: Mapping[Symbol, Value]) -> N:
    """Replace free symbols all at once, renaming any bound symbol that would capture one."""
    if values.keys().isdisjoint(free_symbols(root)):
        return root
    return substitute_in_each([root], values)[0]


def substitute_in_each(roots: Iterable[N], values: Mapping[Symbol, Value]) -> list[N]:
    """Apply `substitute` to each of `roots`, rewriting only once an event that they share."""
    done: dict[tuple[Node, tuple[tuple[Symbol, Value], ...]], Node] = {}

    def visit(
        node: Node, values: Mapping[Symbol, Value], as_factor: bool, events: dict[Node, Node]
    ) -> Recursion[Node]:
        """`events` caches results within the nearest sum, where each symbol has one meaning."""
        if isinstance(node, Symbol):
            return (
                as_number(values[node]) if as_factor and node in values else values.get(node, node)
            )
        inner = {s: values[s] for s in free_symbols(node) if s in values}
        if not inner:
            return node
        key = (node, tuple(inner.items()))
        if key not in done and _cannot_contain_sum(node):
            events.update(inner)  # type: ignore[arg-type]
            done[key] = replace_with_memo(node, events)
        if key not in done:
            if isinstance(node, Sum):
                events = {}
                incoming = {value for value in inner.values() if isinstance(value, Symbol)}
                for symbol in [symbol for symbol in node.bound if symbol in incoming]:
                    inner[symbol] = new = fresh(symbol, incoming, free_symbols(node), node.bound)
                    incoming.add(new)
            children = {}
            for child in node.children():
                children[child] = yield visit(
                    child, inner, not node.is_leaf or type(node) is Equality, events
                )
            done[key] = node.map(children.__getitem__)
        return done[key]

    shared: dict[Node, Node] = {}
    return [cast(N, run(visit(root, values, True, shared))) for root in roots]


def as_number(value: Value) -> Expr:
    """Return a value as an expression: a numeric level becomes a number, and a symbol stays."""
    if isinstance(value, Literal):
        if isinstance(value.level, str):
            raise QueryError(f'the level "{value.level}" is not a number, so it has no mean')
        return number(Fraction(str(value.level)))
    return value
