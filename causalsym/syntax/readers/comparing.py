"""Spelling out comparisons such as `Y > low`, and treatment rules, over declared levels.

Both become indicators of cases, so that later stages see only plain events and interventions.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product
from math import prod

from causalsym.errors import GraphError, QueryError
from causalsym.language import expressions as e
from causalsym.language.diagram import Diagram
from causalsym.language.fold import Fold, Scope
from causalsym.language.node import replace
from causalsym.language.terms import Expr, Level, Literal, Symbol, Value, Variable, World, world_of
from causalsym.syntax.names import Names
from causalsym.syntax.own_values import own, placeholders_in, put
from causalsym.syntax.readers.means import as_event
from causalsym.syntax.source import ParseFault, Token

MAX_CASES = 256
"""The most combinations of levels that are tried for one event or one treatment rule."""

Levels = Mapping[str, Sequence[Level]]


class _Constant(Fold[Fraction]):
    """A fold that evaluates arithmetic on numbers, and raises `QueryError` at anything else."""

    def number(self, value: Fraction) -> Fraction:
        return value

    def leaf(self, node: Expr, scope: Scope) -> Fraction:
        if isinstance(node, e.Indicator) and not e.free_symbols(node):
            return Fraction(node.left is node.right)
        raise self.refusal(node)

    def add(self, node: e.Add, terms: list[Fraction]) -> Fraction:
        return sum(terms, Fraction(0))

    def negate(self, node: e.Negate, operand: Fraction) -> Fraction:
        return -operand

    def multiply(self, node: e.Product, factors: list[Fraction]) -> Fraction:
        return prod(factors, start=Fraction(1))

    def divide(self, node: e.Ratio, numerator: Fraction, denominator: Fraction) -> Fraction:
        if not denominator:
            raise self.refusal(node)
        return numerator / denominator

    def operation(self, node: e.Operation, operands: list[Fraction]) -> Fraction:
        return Fraction(node.apply(operands))


def complement_of(indicator: Expr) -> Expr:
    """Return `1 - indicator`."""
    return e.subtract(e.ONE, indicator)


def is_indicator(node: Expr) -> bool:
    """Whether `node` is a product of indicators and relations, or 1 minus such a product."""
    match node:
        case e.Add((e.ONE, e.Negate(inner))):
            node = inner
    return all(isinstance(factor, (e.Indicator, e.Relation)) for factor in e.factors_of(node))


def _level_combinations(values: Sequence[Symbol], levels: Levels) -> list[dict[Symbol, Value]]:
    """Return every assignment of declared levels to the symbols `values`.

    The list is empty if some symbol has no declared levels, or if there are too many assignments.
    """
    own_levels = [levels.get(value.variable, ()) for value in values]
    if prod(map(len, own_levels)) > MAX_CASES:
        return []
    return [dict(zip(values, map(Literal, cell), strict=True)) for cell in product(*own_levels)]


def _indicator_of(cell: Mapping[Symbol, Value]) -> Expr:
    """Return the indicator that each symbol of `cell` has its value there."""
    return e.product(e.Indicator(*pair) for pair in cell.items())


def as_levels(indicator: Expr, levels: Levels) -> Expr:
    """Rewrite a comparison as equalities where the levels allow: `D(1) > D(0)` as `D(1)=1, D(0)=0`.

    Any other indicator is returned unchanged.
    """
    values = placeholders_in(indicator)
    if not values or all(map(as_event, e.factors_of(indicator))):
        return indicator
    try:
        cells = [
            c
            for c in _level_combinations(values, levels)
            if _Constant()(e.substitute(indicator, c))
        ]
    except QueryError:
        return indicator
    fixed: dict[Symbol, Value] = {
        v: cells[0][v] for v in values if len({cell[v] for cell in cells}) == 1
    }
    free = prod(len(levels[value.variable]) for value in values if value not in fixed and cells)
    return _indicator_of(fixed) if fixed and len(cells) == free else indicator


def compare_word_levels(left: Value, sign: str, right: Value, levels: Levels, at: Token) -> Expr:
    """Return the indicator of a comparison such as `Y > low`, whose levels are ordered words.

    The result is a sum with one indicator for each combination of levels that satisfies it.
    """
    symbols = [value for value in dict.fromkeys([left, right]) if isinstance(value, Symbol)]
    name = symbols[0].variable
    order = list(levels.get(name, ()))
    words = [value.level for value in (left, right) if isinstance(value, Literal)]
    alike = all(list(levels.get(symbol.variable, ())) == order for symbol in symbols)
    if not (alike and set(words) <= set(order) and (cells := _level_combinations(symbols, levels))):
        advice = (
            f"declare them lowest first, as in  levels: {name} = low, high  in a derivation, "
            f'or levels={{"{name}": ["low", "high"]}} (--levels)'
        )
        raise ParseFault(at, f"this needs the order of the levels of {name}; {advice}")

    def place(value: Value, cell: Mapping[Symbol, Value]) -> Expr:
        level = cell[value] if isinstance(value, Symbol) else value
        assert isinstance(level, Literal)
        return e.number(order.index(level.level))

    holds = (c for c in cells if _Constant()(e.relation(place(left, c), sign, place(right, c))))
    return e.add(map(_indicator_of, holds))


def cases_of_rules(
    rules: Mapping[str, Expr], fixed: Mapping[str, Value | Variable], names: Names, at: Token
) -> list[tuple[Expr, World]]:
    """Return (indicator of the case, intervention) for each case of the treatment rules.

    `rules` maps each treatment to its rule, and `fixed` has the settings that need no rule.
    """
    _check_order(rules, fixed, names, at)
    cases: list[tuple[list[Expr], dict[str, Value | Variable]]] = [([], dict(fixed))]
    for name, rule in rules.items():
        longer = []
        for when, settings in cases:
            held: dict[Symbol, Value] = {
                own(Variable(v)): x for v, x in settings.items() if not isinstance(x, Variable)
            }
            for indicator, level in _cases_of_rule(put(rule, held), names.levels, at):
                longer.append(([*when, *e.factors_of(indicator)], {**settings, name: level}))
        if len(cases := longer) > MAX_CASES:
            raise ParseFault(at, f"these rules have more than {MAX_CASES} cases, the limit")
    return [(e.product(when), world_of(settings)) for when, settings in cases]


def _cases_of_rule(rule: Expr, levels: Levels, at: Token) -> Iterator[tuple[Expr, Literal]]:
    """Yield (indicator of the case, level assigned) for each case of one treatment rule."""

    def is_test(node: object) -> bool:
        return isinstance(node, (e.Indicator, e.Relation))

    tests = [part for part in e.parts_of(rule) if is_test(part) and e.free_symbols(part)]
    tests = [test for test in tests if replace(rule, {test: e.ZERO}, is_test) is not rule]
    values = placeholders_in(replace(rule, dict.fromkeys(tests, e.ZERO)))
    advice = (
        "a treatment rule is arithmetic on numbers, on indicators and on variables whose levels "
        "are declared, as in do(A=1[L > 0])"
    )
    if not (cells := _level_combinations(values, levels)) or len(cells) << len(tests) > MAX_CASES:
        raise ParseFault(at, f"{advice}, with at most {MAX_CASES} cases")
    for cell, results in product(cells, product((e.ONE, e.ZERO), repeat=len(tests))):
        chosen = dict(zip(tests, results, strict=True))
        try:
            value = _Constant()(e.substitute(replace(rule, chosen), cell))
        except QueryError:
            raise ParseFault(at, advice) from None
        when = [test if result is e.ONE else _opposite(test) for test, result in chosen.items()]
        level = int(value) if value.denominator == 1 else float(value)
        yield e.product([*e.factors_of(_indicator_of(cell)), *when]), Literal(level)


def _opposite(test: Expr) -> Expr:
    """Return the indicator that `test` fails, as a reversed inequality where possible."""
    if isinstance(test, e.Relation) and test.sign in (">", ">="):
        return e.Relation(">" if test.sign == ">=" else ">=", test.right, test.left)
    return complement_of(test)


def _check_order(
    rules: Mapping[str, Expr], fixed: Mapping[str, object], names: Names, at: Token
) -> None:
    """Refuse a treatment rule that reads a variable which it affects."""
    graph, held = names.graph, {*rules, *fixed}
    if graph is None:
        raise ParseFault(
            at, "a treatment rule needs a graph, to show that it reads what comes before"
        )
    reads = [(value.of, name) for name, rule in rules.items() for value in placeholders_in(rule)]
    if any(variable.world.settings for variable, _ in reads):
        raise ParseFault(at, "a treatment rule reads plain variables, with no subscript")
    arrows = [edge for edge in graph.directed if edge[1] not in held]
    try:
        Diagram(graph.nodes, arrows + [(variable.name, name) for variable, name in reads])
    except GraphError as error:
        cycle = str(error).rpartition(": ")[2]
        raise ParseFault(at, f"this rule reads a variable that it affects: {cycle}") from None
