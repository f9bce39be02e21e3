"""Factoring isolated variables out of terms, so that a sum over many needs no large table.

A variable is *isolated* in a model if it has no input, is the input of nothing, and has a positive
probability at each level. Setting it changes no other variable, and it is independent of them all.
So for an isolated L, `evaluation` can read P(y, l) as P(y) P(l), and P(y | l) as P(y). It also
drops any intervention that has no open path to a variable of its world.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from fractions import Fraction
from functools import reduce
from itertools import chain

from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram, walk
from causalsym.language.fold import Fold, Scope
from causalsym.language.node import N, Node, postorder, replace
from causalsym.language.statements import Independence
from causalsym.language.terms import Event, Expr, Symbol, Variable, World
from causalsym.models.finite import FiniteModel

IsolatedFactors = dict[Expr, int]
"""Factors such as P(l), each about one isolated variable, with their powers, which may be < 0."""
Split = tuple[Expr, IsolatedFactors]
"""An expression as a product: the remaining expression, and its isolated factors."""

_FEW_VARIABLES = 6
"""A model with no more than these has no large table to spare."""
_ZEROS = (e.ZERO, e.Negate(e.ZERO))


def factor_out_isolated(expression: Expr, model: FiniteModel) -> Expr:
    """Rewrite `expression` so that the model's isolated variables have factors of their own.

    The result has the same value in `model`, and is undefined exactly where `expression` is.
    """
    isolated = _isolated_in(model)
    if not isolated and len(model.variables) <= _FEW_VARIABLES:
        return expression
    return _multiply_back(*_Splitting(isolated, model.wiring)(expression))


def without_isolated_factors(expression: Expr, model: FiniteModel) -> Expr:
    """Return `expression` divided by factors that are positive in `model`, to leave few symbols."""
    return _Splitting(_isolated_in(model), model.wiring)(expression)[0]


def without_isolated_variables(stated: Independence, model: FiniteModel) -> Independence:
    """Return an independence, with fewer variables, that `model` meets just if it meets `stated`.

    One of its sides may be empty.
    """
    stated = without_idle_settings(stated, model.wiring)
    groups = stated.left, stated.right, stated.given
    variables = [*chain(*groups), *(event.variable for event in stated.at)]
    apart = _named_once(_isolated_in(model), variables, stated)
    left, right, given = (tuple([v for v in group if v.name not in apart]) for group in groups)

    def is_idle(event: Event) -> bool:
        name, value = event.variable.name, event.value
        return name in apart and (
            value.variable == name
            if isinstance(value, Symbol)
            else value.level in model.levels(name)
        )

    return Independence(left, right, given, at=tuple([x for x in stated.at if not is_idle(x)]))


def _isolated_in(model: FiniteModel) -> set[str]:
    return {
        name
        for name, own in model.variables.items()
        if not (own.inputs or model.wiring.children[name])
        and isinstance(own.table[0], tuple)
        and all(own.table[0])
    }


def _named_once(isolated: Collection[str], variables: Iterable[Variable], root: Node) -> set[str]:
    """Return the isolated variables that occur once in the `variables` of `root`, subscripts too.

    The set is empty if one of them is set by its own subscript.
    """
    nodes = list(postorder(root))
    if any(type(n) is Variable and n.name in isolated and n.name in n.world.values for n in nodes):
        return set()
    worlds = (node for node in nodes if isinstance(node, World))
    borrowed = (v for world in worlds for v in world.values.values() if isinstance(v, Variable))
    uses = Counter(variable.name for variable in (*variables, *borrowed))
    return {name for name, count in uses.items() if count == 1 and name in isolated}


def _multiply_back(rest: Expr, chances: IsolatedFactors) -> Expr:
    """Return the product of `rest` and the isolated factors `chances`."""
    factors = [p if n > 0 else e.Ratio(e.ONE, p) for p, n in chances.items() for _ in range(abs(n))]
    return e.product([*e.factors_of(rest), *factors]) if factors else rest


def _times(chances: IsolatedFactors, others: IsolatedFactors, power: int = 1) -> IsolatedFactors:
    """Return `chances` multiplied by `others` to the given power."""
    powers = {p: chances.get(p, 0) + power * others.get(p, 0) for p in chances | others}
    return {p: n for p, n in powers.items() if n}


class _Splitting(Fold[Split]):
    """Moves isolated factors out of each operation, as far as algebra allows.

    They are positive, so moving them makes no factor 0 and no value undefined.
    """

    def __init__(self, isolated: Collection[str], wiring: Diagram) -> None:
        super().__init__()
        self._isolated, self._wiring = isolated, wiring

    def number(self, value: Fraction) -> Split:
        return e.Number(value), {}

    def leaf(self, node: Expr, scope: Scope) -> Split:
        if not isinstance(node, e.Term):
            return node, {}
        return _split_term(without_idle_settings(node, self._wiring), self._isolated)

    def add(self, node: e.Add, terms: list[Split]) -> Split:
        kept = [chances for rest, chances in terms if rest not in _ZEROS]  # 0 has every factor.
        every = dict.fromkeys(chain(*kept))
        shared = {p: n for p in every if (n := min(chances.get(p, 0) for chances in kept))}
        rests = [(x, {} if x in _ZEROS else _times(chances, shared, -1)) for x, chances in terms]
        return _rebuilt(node, rests), shared

    def negate(self, node: e.Negate, operand: Split) -> Split:
        return e.Negate(operand[0]), operand[1]

    def multiply(self, node: e.Product, factors: list[Split]) -> Split:
        rests, chances = zip(*factors, strict=True)
        return e.Product(rests), reduce(_times, chances)

    def divide(self, node: e.Ratio, numerator: Split, denominator: Split) -> Split:
        return e.Ratio(numerator[0], denominator[0]), _times(numerator[1], denominator[1], -1)

    def operation(self, node: e.Operation, operands: list[Split]) -> Split:
        return _rebuilt(node, operands), {}

    def summed(self, node: e.Sum, body: Split) -> Split:
        own, (rest, chances) = set(node.bound), body
        outside = {p: n for p, n in chances.items() if own.isdisjoint(e.free_symbols(p))}
        return _rebuilt(node, [(rest, _times(chances, outside, -1))]), outside


def _rebuilt(node: Expr, operands: list[Split]) -> Expr:
    """Return `node` with new operands, each of which keeps its isolated factors."""
    return node.with_operands(_multiply_back(*operand) for operand in operands)


def without_idle_settings(root: N, wiring: Diagram) -> N:
    """Drop each intervention that reaches the variables of its world only through other ones."""
    nodes, asked = list(postorder(root)), dict[Node, list[str]]()
    for node in nodes:
        if isinstance(node, Variable):
            asked.setdefault(node.world, []).append(node.name)
    done: dict[Node, Node] = {}
    for world in (node for node in nodes if isinstance(node, World) and node.settings):
        acting = walk(asked[world], wiring.parents, stop_at=world.values)
        kept = [replace(x, done) for x in world.settings if x.variable in acting]
        done[world] = World(tuple(kept))
    return replace(root, done)


def _split_term(term: e.Term, isolated: Collection[str]) -> Split:
    """Split a probability or mean into a simpler term and the probabilities of isolated events.

    Conditions on isolated variables are dropped where they make no difference.
    """
    single = _named_once(isolated, term.variables, term)

    def is_apart(event: Event) -> bool:
        name, value = event.variable.name, event.value
        return name in single and (not isinstance(value, Symbol) or value.variable == name)

    given = tuple([event for event in term.given if not is_apart(event)])
    if isinstance(term, e.Expectation):
        return e.Expectation(term.of, given), {}
    rest = tuple([event for event in term.events if not is_apart(event)])
    # One event stays, so that an impossible condition still leaves the term without a value.
    rest = rest or term.events[: bool(given)]
    apart = [Event(Variable(x.variable.name), x.value) for x in term.events if x not in rest]
    chances = Counter[Expr](e.Probability((event,)) for event in apart)
    return e.Probability(rest, given) if rest else e.ONE, chances
