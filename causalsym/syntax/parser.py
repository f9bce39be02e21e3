"""The entry points that parse one query or statement, or a few together.

A text is scanned into tokens, its shorthand is spelled out, lark parses the tokens by
grammar/query.lark, and a `Reader` gives the words their meaning in the graph. Nothing here recurses
over the text, so depth is bounded only by the stated limit.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import Any, cast

from lark import Lark, UnexpectedToken

from causalsym.errors import ParseError
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import free_symbols
from causalsym.language.node import run
from causalsym.language.premises import Distribution
from causalsym.language.statements import Assumption, Comparison, Independence
from causalsym.language.terms import Expr, Level
from causalsym.syntax.coefficients import varying_parameters
from causalsym.syntax.implications import as_statement, refuse_lists
from causalsym.syntax.names import Names
from causalsym.syntax.own_values import ambiguous_variables, as_query, for_every_value, put
from causalsym.syntax.readers.arithmetic import Reader
from causalsym.syntax.readers.statements import (
    as_side_condition,
    read_comparison,
    read_distribution,
    read_independence,
    read_relations,
)
from causalsym.syntax.regressions import function_uses_in
from causalsym.syntax.scanning import EVERY_LEVEL, scan, sign_of, stray_arrow
from causalsym.syntax.score_values import at_every_score
from causalsym.syntax.source import ParseFault, Token, clipped, placing
from causalsym.syntax.textbook.arguments import (
    expand_binary_rules,
    move_powers_outside,
    with_switch_products,
)
from causalsym.syntax.textbook.connectives import expand_connectives
from causalsym.syntax.textbook.families import expand_families
from causalsym.syntax.textbook.histories import expand_histories
from causalsym.syntax.textbook.implied import Implied
from causalsym.syntax.textbook.indices import put_subscripts_first, without_unit_index
from causalsym.syntax.textbook.labels import (
    capitalize_variables,
    merge_decorated_variables,
    with_treatment_symbols,
)
from causalsym.syntax.textbook.named import declared, definition_of, merge_names
from causalsym.syntax.textbook.operators import expand_operators
from causalsym.syntax.textbook.scores import as_equation, with_consequences
from causalsym.syntax.textbook.spelling import mark_bar_accents
from causalsym.syntax.textbook.values import expand_values, refuse_shifted
from causalsym.syntax.tokens import classify
from causalsym.syntax.trees import Branch, BranchFactory

_SHOWN = (")", "]", "}", ">", ",", ";", "|", "=", "⫫", "+", "-")
"""The punctuation worth suggesting, most likely first."""
_STARTS = {"query": ("query", "equality", "statement"), "header": ("line",)}
"""For each file in grammar/, the rules that a text may start from."""
_DECLARATION = re.compile(r"(?:\\text\{)? with parameters: \}?")
"""What starts the list that may end a text outside a derivation."""

Statement = Assumption | Comparison
Levels = Mapping[str, Sequence[Level]]


def parse_expression(text: str, graph: Diagram | None = None, levels: Levels | None = None) -> Expr:
    """Parse a numeric expression such as `P(y | do(x))`, with the variables of `graph`."""
    with _parsed_together([(text, "query")], _names(graph, levels)) as [formula]:
        return formula.expression()


def parse_stored(text: str, graph: Diagram) -> Expr:
    """Parse a formula of a saved answer, where the A of `T=A` is a level even without quotes."""
    with _parsed_together([(text, "query")], Names(graph, is_old_level=lambda *_: True)) as [
        formula
    ]:
        return formula.expression()


def parse_equation(
    sides: Sequence[str],
    assumed: Sequence[str],
    graph: Diagram | None,
    levels: Levels,
    *,
    is_strict: bool = False,
    is_query: bool = False,
) -> tuple[list[Expr], list[Statement]]:
    """Parse expressions and assumptions together, so that each word has one meaning in all.

    Return the expressions for `sides` and the statements for `assumed`. `is_strict` refuses every
    doubtful reading, and `is_query` refuses an X that may or may not mean X=x.
    """
    texts = [*((text, "query") for text in sides), *((text, None) for text in assumed)]
    names, found, stated = _names(graph, levels), list[Expr](), list[Statement]()
    names.is_strict = is_strict
    with _parsed_together(texts, names) as formulas:
        for formula, (text, start) in zip(formulas, texts, strict=True):
            with placing(text):
                found += [formula.with_placeholders()] if start else []
                stated += [] if start else formula.statements(assumed=True)
    for at, fault in ambiguous_variables(found, names, sides, is_query=is_query):
        with placing(sides[at]):
            if is_query:
                raise fault
            names.doubt(fault)
    with placing(sides[0] if sides else ""):
        return at_every_score(for_every_value(found, names, stated), names, stated), stated


def parse_unit_expression(
    text: str, graph: Diagram | None = None, levels: Levels | None = None
) -> tuple[Expr, bool]:
    """Parse an expression that may ask for one unit's value, as `Y_{xz}(u)` does.

    Return the expression and whether it asks for one. A unit's value of a variable is read as its
    expectation, for the caller to take in that unit. Inside E or P, `(u)` is averaged over and so
    changes nothing.
    """
    with _parsed_together([(text, "query")], _names(graph, levels), units=True) as [formula]:
        expression, reader = formula.expression(), formula.reader
        if reader.asked_for_unit and reader.average is not None:
            advice = "one unit's value and an average cannot share a query: evaluate them apart"
            raise ParseFault(reader.average, advice)
        return expression, reader.asked_for_unit


def parse_independence(text: str, graph: Diagram | None = None) -> Independence:
    """Parse an independence such as `Y ⫫ X | W`, which covers every value of each variable."""
    with _parsed_together([(text, "statement")], Names(graph)) as [formula]:
        return cast(Independence, formula.statements(assumed=False)[0])


def parse_distribution(
    text: str, graph: Diagram | None = None, missing: Mapping[str, str] | None = None
) -> Distribution:
    """Parse an available table such as `P(X*, Y | do(Z))`.

    `missing` maps each variable that has missing values to its missingness indicator.
    """
    with _parsed_together([(text, "query")], Names(graph), implies=False) as [formula]:
        table = read_distribution(formula.reader, formula.tree.children[0], missing or {})
        formula.reader.check_all_used()
        return table


def parse_assumption(text: str, graph: Diagram | None = None) -> Statement:
    """Parse one independence, equality, inequality or side condition such as `x != x*`."""
    with _parsed_together([(text, None)], Names(graph)) as [formula]:
        first, *more = formula.statements(assumed=True)
        if more:
            raise ParseFault(0, "this is several statements; give each on its own")
        return first


@dataclass
class Formula:
    """A parsed text whose words have not been given their meaning yet."""

    tree: Branch
    reader: Reader

    def with_placeholders(self) -> Expr:
        """Return the expression, with an `Own` placeholder for each unbound random variable."""
        found = run(self.reader.expression(self.tree.children[0]))
        self.reader.check_all_used()
        refuse_shifted(free_symbols(found), self.reader.names, is_step=True)
        return put(found, numbered) if (numbered := self.reader.names.numbered) else found

    def expression(self) -> Expr:
        """Return the expression as a query, with a symbol for each unbound random variable."""
        return as_query(self.with_placeholders(), self.reader.names, self.reader.text)

    def statements(self, *, assumed: bool) -> list[Statement]:
        """Return the statement, or one for each sign of a chain such as `a <= Y <= b`.

        With `assumed`, a condition such as `X=x` in an independence may hold at that value only.
        """
        reader, tree = self.reader, self.tree
        found: list[Statement]
        if tree.data == "statement":
            found = [run(read_independence(reader, *tree.children[:2], assumed=assumed))]
        elif tree.data == "comparison":
            found = [*read_comparison(reader, tree)]
        elif reader.is_independence:
            trees = with_consequences(tree, reader.names)
            found = [s for one in trees for s in run(read_relations(reader, one))]
        else:
            found = run(read_relations(reader, tree))
        reader.check_all_used()
        refuse_shifted((s for node in found for s in free_symbols(node)), reader.names)
        return at_every_score(found, reader.names, is_assumed=assumed)


def parse_formula(
    text: str,
    names: Names,
    start: str | None,
    *,
    units: bool = False,
    stated: bool = False,
    is_step: bool = False,
    indices: Mapping[str, int] | None = None,
) -> Formula:
    """Parse `text` from the grammar rule `start`, or with None as any kind of statement.

    `units` allows `(u)`, and `stated` allows a claim about every unit. `is_step` says that the text
    is one side of a derivation's step. `indices` gives values to free indices of time, such as the
    k of `A_k`. Faults are raised as `ParseFault`.
    """
    tokens = expand_histories(scan(text, names.knows), names, indices or {})
    tokens = merge_decorated_variables(put_subscripts_first(tokens, names), names)
    tokens = move_powers_outside(expand_operators(tokens, names), names)
    tokens = capitalize_variables(without_unit_index(merge_names(tokens, names), names), names)
    tokens = expand_binary_rules(with_treatment_symbols(tokens, names), names)
    tokens = expand_families(move_powers_outside(tokens, names), names)
    tokens = expand_values(with_switch_products(tokens, names), names, is_step=is_step)
    for fault in varying_parameters(tokens, text, names, is_assumed=start is None):
        if start is None:
            raise fault
        names.doubt(fault)
    if not tokens:
        raise ParseFault(0, "the text is empty")
    for word, name in pairwise(tokens):
        if word.text == "where" and name.type in ("FUNCTION", "NAMED"):
            raise ParseFault(name, "the header defines this already; delete the where clause")
    tokens = expand_connectives(as_statement(tokens) if start is None else tokens, names)
    if arrow := next((token for token in tokens if token.type == "⇒"), None):
        raise stray_arrow(arrow)
    independence = next((token for token in tokens if token.type == "⫫"), None)
    if independence and start == "query":
        raise ParseFault(independence, "an independence is not a number; ask whether it holds")
    if further := [token for token in tokens if token.type == "⫫"][1:]:
        advice = "give each its own line; for mutual independence, state  X ⫫ Y, Z  and  Y ⫫ Z"
        raise ParseFault(further[0], f"an independence has two sides; {advice}")
    equation = as_equation(tokens) if independence and start is None else None
    tokens, independence = (equation, None) if equation else (tokens, independence)
    if start is None and not independence:
        refuse_lists(tokens)
    arithmetic = start != "statement" and independence is None
    stated |= start is None
    tokens = classify(tokens, text, names, arithmetic=arithmetic, units=units, stated=stated)
    assigned = {word.key for sign, word in pairwise(tokens) if sign.type == "="}
    arms = (word for word in tokens if word.within and names.is_treatment(word.text))
    assigned |= {
        word.key
        for word in arms
        if word.text.upper() not in names.in_lower_case and word.text.islower()
    }
    rule = start or ("statement" if independence else "equality")
    tree = parse_tokens(tokens, "query", rule, len(text.rstrip()))
    reader = Reader(names, text, tree.children[-1], units, assigned)
    reader.is_independence = bool(equation)
    reader.has_units, reader.is_stated = stated, start is None
    return Formula(as_side_condition(reader, tree) or tree, reader)


def declare_parameters(text: str, names: Names) -> None:
    """Parse a list of parameters such as `a, b, e(X, α)`, and define them in `names`."""
    tokens = mark_bar_accents(scan(text, names.knows), names, declares=not names.constants)
    tokens = declared(expand_histories(tokens, names, {}), names, None)
    key = Token("parameters", "parameters", 0, 0)
    for parameter in parse_tokens([key, *tokens], "header", "line", len(text.rstrip())).children:
        definition = definition_of(*parameter.children)
        definition.is_parameter = True
        if definition.has_bar:
            advice = "as in  parameters: h(A, X)  and  let: g(a | X) = h(a, X)"
            raise ParseFault(parameter.children[0], f"part its arguments with commas, {advice}")
        variables = [names.variable(formal) for formal in definition.formals]
        names.declared.update(variables if names.graph is None else ())
        names.define(definition, parameter.children[0])


def _names(graph: Diagram | None, levels: Levels | None) -> Names:
    return Names(graph, levels={name: tuple(own) for name, own in (levels or {}).items()})


@contextmanager
def _parsed_together(
    texts: Sequence[tuple[str, str | None]], names: Names, units: bool = False, implies: bool = True
) -> Iterator[list[Formula]]:
    """Parse `(text, start rule)` pairs with shared names, and yield their formulas.

    A fault is shown at its place in its text. One raised in the caller's block is placed in the
    first text. `implies` runs the checks of `Implied` when there is no graph.
    """
    for text, _ in texts:
        if not isinstance(text, str):
            raise ParseError(f"expected text to read, not {type(text).__name__}")
    names.survey([text for text, _ in texts])
    parts = [_DECLARATION.split(text, 1) if "parameters: " in text else [text] for text, _ in texts]
    for listed in dict.fromkeys(part for _, *rest in parts for part in rest):
        with placing(listed):
            declare_parameters(listed, names)
    formulas = []
    for (text, *_), (_, start) in zip(parts, texts, strict=True):
        with placing(text):
            for use in function_uses_in(text, names, is_assumed=True) if start is None else ():
                if use.is_function:
                    raise use.fault
            formulas.append(parse_formula(text, names, start, units=units))
    if names.graph is None and implies:
        implied = Implied([formula.tree for formula in formulas], names, whole=False)
        for formula in formulas:
            with placing(formula.reader.text):
                implied.check(formula.tree)
    with placing(texts[0][0] if texts else ""):
        yield formulas


@cache
def _parser(grammar: str) -> tuple[Lark, dict[str, str]]:
    """Return the parser for a file in grammar/, and its terminal for each punctuation mark."""
    rules = files("causalsym_grammar").joinpath(f"{grammar}.lark").read_text(encoding="utf-8")
    starts = list(_STARTS[grammar])
    parser = Lark(rules, parser="lalr", lexer="basic", start=starts, transformer=BranchFactory())
    return parser, {terminal.pattern.value: terminal.name for terminal in parser.terminals}


def parse_tokens(tokens: list[Token], grammar: str, start: str, end: int) -> Branch:
    """Return the parse tree of the tokens. `end` is the position at which their text ends."""
    parser, terminals = _parser(grammar)
    state: Any = parser.parse_interactive("", start)
    feed = state.parser_state.feed_token
    try:
        for token in [*tokens, Token("$END", "", end, end)]:
            token.type = terminals.get(token.type, token.type)
            result = feed(token, token.type == "$END")
    except UnexpectedToken:
        raise _unexpected(token, state.accepts(), terminals) from None
    return cast(Branch, result)


def _unexpected(token: Token, accepted: set[str], terminals: dict[str, str]) -> ParseFault:
    """Return the fault for a token that the grammar rejects, saying what was expected instead."""
    if token.text in ("∈", r"\in") or token.type == "notin":
        return ParseFault(token, EVERY_LEVEL)
    if token.type in ("NAMED", "FUNCTION"):
        name = clipped(token.text.rpartition("(")[0])
        return ParseFault(token, f"{name} is defined or declared above, and cannot stand here")
    if sign_of(token) == "!=" and "$END" in accepted:
        return ParseFault(token, "≠ is no step; write = to get a model in which the sides differ")
    expected = [f'"{mark}"' for mark in _SHOWN if terminals.get(mark) in accepted]
    if "PROBABILITY" in accepted:
        expected = [mark for mark in expected if mark != '"-"'] + ["a term such as P(y | x)"]
    elif "WORD" in accepted:
        expected = [mark for mark in expected if mark != '"-"'] + ["a name or a value"]
    if "RELATION" in accepted:
        expected.append('"<="')
    if "$END" in accepted:
        expected.append("the end")
    marks = {**terminals, "(": "_CALL" if "_CALL" in accepted else terminals["("]}
    expected = expected or [f'"{mark}"' for mark, name in marks.items() if name in accepted]
    choices = " or ".join(filter(None, [", ".join(expected[:-1]), *expected[-1:]]))
    found = "the text ends" if token.type == "$END" else f'found "{clipped(token.spelled)}"'
    found = "the event ends" if token.type == "_END" else found
    advice = ""
    if token.text in ("-", "+", "/") and "PROBABILITY" not in accepted:
        advice = "; a name or a level with signs in it needs double quotes"
    elif token.type == "RELATION":
        advice = "; a relation stands between the sides of a step, or in P(...) or 1[...]"
    return ParseFault(token, f"expected {choices}, but {found}{advice}")
