"""Reading the header lines of a derivation, by grammar/header.lark."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, product
from math import isfinite

from causalsym.errors import LimitError, ParseError
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import Relation, free_symbols
from causalsym.language.node import Node, postorder
from causalsym.language.premises import Premises
from causalsym.language.statements import Always, Assumption, Comparison
from causalsym.language.terms import Level, Literal, Symbol, Value
from causalsym.syntax.derivations.layout.pieces import list_items, pieces
from causalsym.syntax.derivations.page import Entry
from causalsym.syntax.derivations.passages import Passage
from causalsym.syntax.names import Definition, Names
from causalsym.syntax.parser import declare_parameters, parse_tokens
from causalsym.syntax.readers.events import exact_level
from causalsym.syntax.scanning import scan
from causalsym.syntax.source import ParseFault, Token, blanked
from causalsym.syntax.textbook.histories import expand_histories
from causalsym.syntax.textbook.indices import without_unit_index
from causalsym.syntax.textbook.labels import merge_decorated_variables
from causalsym.syntax.textbook.named import declared, definition_of, merge_names
from causalsym.syntax.textbook.spelling import mark_bar_accents
from causalsym.syntax.trees import Branch, first_token

MAX_CONSTANT = 100
MAX_INSTANCES = 1_000
"""The most assumptions that one with free indices of time may stand for."""

_SHAPES = {
    "let": "a definition is written  let: K = 2,  let: e(X) = P(Z=1 | X)  or  "
    "let: P^*(.) = P(. | S=1)",
    "parameters": "list numbers and functions, as in  parameters: a, b, e(X, \\alpha)",
    "variables": "list the variables, as in  variables: U, \\epsilon",
    "levels": "levels are written X = 0, 1; Y = low, high; a level is a number, a word, or text "
    "in double quotes",
    "treatment": "list the treatments in their order, as in  treatment: Z, T",
    "mediator": "list the mediators in their order, as in  mediator: M1, M2",
    "monotone": "write X -> Y to say that Y never falls as X rises",
}
_DOT = r"\s*(?:\.|\\cdot|[·⋅•])\s*"
_OF_A_DOT = re.compile(rf"[(\[]{_DOT}[)\]]\s*$")
_CONDITIONED = re.compile(
    rf"\s*(?:P|\\?Pr|pr?|\\math[a-z]+\{{P\}})\s*[(\[]{_DOT}(?:\||\\mid\b)(.+)[)\]]\s*"
)
_AVERAGE = re.compile(r"\s*(?:\\[a-z]+\s*\{?\s*|\\)?(?:[PEℙ𝔼]|[Pp]r)\}?\s*(?:\\[a-z]*)?[(\[{]")
_RANDOM = re.compile(r"\s*[A-DF-HJ-OQ-UW-Z](?![A-Za-z]|\s*[(\[](?![0-9]))")
_INDICATOR = re.compile(r"\s*(?:\\[a-z]+\s*\{[1I]\}|[1I𝟙])\\?[(\[{][^()\[\]{}]*[)\]}]\s*")
_DEFINED = re.compile(r"\s*([A-Z])(?:_i)?\s*(?::=|≔|\\coloneq)")
_RESPELLED = re.compile(r""""(?:[^"\\]|\\.)*"|(?<!\w)'([^'"\\]*)'|(∈|\\in\b)""")


class Header:
    """What the header lines say, gathered one line at a time."""

    def __init__(self, read_graph: Callable[[str], Diagram]) -> None:
        self._read_graph = read_graph
        self.names = Names(None)
        self.levels: dict[str, tuple[Level, ...]] = {}
        self.monotone: dict[tuple[str, str], None] = {}
        self.constants: dict[str, int] = {}
        self.treatments: tuple[str, ...] = ()
        self.treatment_line: Passage | None = None
        self.assumptions: list[tuple[Passage, dict[str, int]]] = []
        """The text of each assumption, once for every value of its free indices of time."""
        self.definitions: list[tuple[Definition, Passage]] = []
        """Each definition with the text of its body, which is read together with the formulas."""
        self._written: dict[str, str] = {}
        self.lines: dict[str, Passage] = {}
        """The line that first gives each name a meaning."""

    @property
    def premises(self) -> Premises:
        """The graph, levels and monotonicity. Assumptions are read later, with the formulas."""
        return Premises(self.names.graph, self.levels, tuple(self.monotone))

    def read(self, entry: Entry) -> None:
        """Read one header line into this header, or raise `ParseFault`."""
        try:
            self._read(entry)
        finally:
            self.lines = dict.fromkeys(self.names.definitions, entry.value) | self.lines

    def _read(self, entry: Entry) -> None:
        key, text = entry.key, entry.value.text
        if key != "title" and not text.strip():
            raise ParseFault(0, f'nothing follows "{key}:" on its line')
        if key == "parameters":
            declare_parameters(text, self.names)
            return
        try:
            tokens = [Token(key, key, 0, 0), *self._tokens(key, text)]
            line = parse_tokens(tokens, "header", "line", len(text.rstrip()))
        except ParseFault as fault:
            raise ParseFault(fault.place, _SHAPES.get(key, fault.message)) from None
        match line.data:
            case "graph":
                self._graph(text)
            case "let":
                for definition in line.children:
                    self._let(definition, entry.value)
            case "variables":
                for word in line.children:
                    name = self._listed(word, text)
                    if word.text.islower() and name.isupper() and name[0] not in self.names.letters:
                        self.names.in_lower_case.update({name} & self.names.declared)
            case "levels":
                for group in line.children:
                    self._levels(*group.children)
            case "treatment":
                self._treatment(line.children)
                self.treatment_line = entry.value
            case "mediator":
                self._mediator(line.children)
            case "monotone":
                for effect in line.children:
                    self._monotone(effect)
            case "assume":
                for statement in line.children:
                    passage = entry.value.part(statement.start, statement.end)
                    if self.names.graph is None and (lead := _DEFINED.match(passage.text)):
                        self.names.declared.add(lead[1])
                    self.assumptions += [(passage, at) for at in self._times(passage.text)]

    def _tokens(self, key: str, text: str) -> Iterator[Token]:
        """Yield the tokens for grammar/header.lark of the text after `key:`."""
        if key in ("graph", "title", "assume"):
            for start, end in list_items(text) if key == "assume" else [(0, len(text))]:
                yield Token("TEXT", "", start, end)
            return
        if key == "let":
            for start, end in list_items(text, ",;"):
                yield from self._definition_tokens(blanked(text[:end], [(0, start)]))
            return
        # Python's quotes and the sign of membership become the scanner's own.
        text = _RESPELLED.sub(
            lambda m: f'"{m[1]}"' if m[1] else "=".ljust(len(m[0])) if m[2] else m[0], text
        )
        tokens = scan(text, self.names.knows)
        if key == "treatment":
            tokens = expand_histories(tokens, self.names, {})
        tokens = merge_decorated_variables(tokens, self.names, declares=key == "variables")
        tokens = without_unit_index(merge_names(tokens, Names(self.names.graph)), self.names)
        for before, token in pairwise(tokens):
            if (token.text, token.form, before.type) == ("in", "bare", "WORD"):
                token.type = "in"
            token.type = (
                "<" if token.text in ("<", r"\lt") and token.form == "other" else token.type
            )
            if key == "levels" and before.type == "WORD" and token.type in ("=", ":", "in"):
                before.type = "DECLARED"
        for token, after in zip(tokens, [*tokens[1:], None], strict=False):
            if token.type != "," or after is None or after.type != "DECLARED":
                yield token

    def _definition_tokens(self, text: str) -> Iterator[Token]:
        """Yield the tokens of one `name = body` on a `let:` line. The body is one TEXT token."""
        sign = next((piece for piece in pieces(text) if piece.is_step and piece.sign == "="), None)
        if sign is None:
            raise ParseFault(len(text.rstrip()), "")
        dot = _OF_A_DOT.search(text, 0, sign.start)
        head = scan(text[: dot.start() if dot else sign.start], self.names.knows)
        head = mark_bar_accents(head, self.names, declares=True)
        head = expand_histories(head, self.names, {}) if "bar" in text[: sign.start] else head
        body = []
        with suppress(ParseFault):
            body = [] if dot else scan(text[sign.end :], self.names.knows)
        yield from declared(head, self.names, body)
        yield from (
            Token(kind, kind, sign.start, sign.end) for kind in "(.)=" if dot or kind == "="
        )
        yield Token("TEXT", "", sign.end, len(text))

    def _let(self, tree: Branch, line: Passage) -> None:
        """Record one parsed definition: a whole number, a named distribution or a formula."""
        name, *formals, text = tree.children
        body, definition = (
            line.part(text.start, text.end),
            definition_of(name, (formals or [None])[0]),
        )
        if tree.data == "distribution":
            if not (found := _CONDITIONED.fullmatch(body.text)):
                raise ParseFault(text, _SHAPES["let"])
            given = blanked(
                line.text[: text.start + found.end(1)], [(0, text.start + found.start(1))]
            )
            definition.given = scan(given, self.names.knows)
        elif definition.shape.isalpha() and re.fullmatch("[0-9]{1,9}", number := body.text.strip()):
            if int(number) <= MAX_CONSTANT:
                self._constant(name, int(number))
                return
            if name.text.isupper() and len(name.text) == 1:
                raise ParseFault(
                    text, f"this number passes the limit of {MAX_CONSTANT}", LimitError
                )
        if definition.shape in self.constants:
            raise ParseFault(name, f"{name.text} is given two values")
        definition.is_average = bool(_AVERAGE.match(body.text))
        has_condition = re.search(r"\||\\mid|\\vert", body.text) or definition.formals
        definition.is_constant = definition.is_average and not has_condition
        definition.is_random = bool(_RANDOM.match(body.text))
        definition.is_indicator = bool(_INDICATOR.fullmatch(body.text))
        self.names.define(definition, name)
        if definition.given is None:
            self.definitions.append((definition, body))

    def _variable(self, word: Token) -> str:
        """Return the variable that `word` names. With no graph, also declare it."""
        name = self.names.variable(word)
        if self.names.graph is None:
            self.names.declared.add(name)
        return name

    def _listed(self, word: Token, line: str) -> str:
        """Declare and return a variable of a `variables:` line. A second spelling is refused."""
        if self.names.graph and not self.names.matches(word.text):
            advice = f"for an error term, add an edge such as  {word.spelled} -> Y  to the graph"
            raise ParseFault(word, f"beside a graph, every variable is one of its nodes; {advice}")
        name, written = self._variable(word), "".join(line[word.start : word.end].split())
        if (first := self._written.setdefault(name, written)) != written:
            advice = "list only one of them, or give one of them another letter"
            raise ParseFault(word, f"{first} and {written} would be one variable; {advice}")
        self.names.listed[name] = word.text
        return name

    def _graph(self, text: str) -> None:
        graph = self._read_graph(text.rstrip())
        if self.names.graph not in (None, graph):
            raise ParseFault(0, "a second graph differs from the first; give all on one line")
        if self.names.graph is None or graph.roles["exposure"]:
            self.names = Names(graph, letters=self.names.letters)

    def _constant(self, name: Token, number: int) -> None:
        """Record a whole number such as that of `let: K = 2`."""
        if self.names.knows(name.text):
            raise ParseFault(name, f"{name.text} spells a variable, so it cannot name a number")
        is_defined = any(not d.formals for d in self.names.definitions.get(name.text, ()))
        if is_defined or self.constants.setdefault(name.text, number) != number:
            raise ParseFault(name, f"{name.text} is given two values")
        self.names.constants = self.constants

    def _levels(self, others: Branch, *declarations: Branch) -> None:
        """Record declarations of levels. `others` share the first, like Z in `Z, W in [0, 1]`."""
        for declaration in declarations:
            word, *written = declaration.children
            levels = _sorted_levels(word, written)
            for sharer in [*others.children * (declaration is declarations[0]), word]:
                name = self._variable(sharer)
                if fixed := self._symbols_as_levels(name, written):
                    self.names.numbered |= fixed
                    levels = 0, 1
                if self.levels.setdefault(name, levels) != levels:
                    raise ParseFault(sharer, f"the levels of {name} are given twice, and differ")
        self.names.levels = self.levels

    def _symbols_as_levels(self, name: str, written: list[Token | Branch]) -> dict[Symbol, Value]:
        """Map x to 1 and x' to 0 for `levels: X = x', x`, where the symbols are true and false.

        The result is empty if no level is a primed or starred symbol of the variable `name`.
        """
        words = [*map(first_token, written)]
        own = [w for w in words if w.form == "bare" and name in self.names.matches(w.text)]
        if not any(word.marks for word in own):
            return {}
        plain = [word for word in own if not word.marks]
        if len(words) != 2 or len(own) != 2 or len(plain) != 1:
            advice = f"write numbers, as in  levels: {name} = 0, 1,  or put each level in quotes"
            raise ParseFault(own[0], f"{own[0].spelled} is a symbol for any value; {advice}")
        # The plain symbol is true whichever is listed first, as in Pearl's {x, x'}.
        marks = "".join(word.marks for word in own)
        return {self.names.symbol(name): Literal(1), self.names.symbol(name, marks): Literal(0)}

    def _treatment(self, words: list[Token]) -> None:
        listed = tuple(map(self._variable, words))
        if len(set(listed)) < len(listed):
            raise ParseFault(words[0], "this line lists a treatment twice")
        if self.treatments not in ((), listed):
            raise ParseFault(words[0], "list all the treatments on one line, in their order")
        self.treatments = self.names.treatments = listed

    def _mediator(self, words: list[Token]) -> None:
        names = self.names
        if not names.treatments:
            raise ParseFault(words[0], "name the treatment too, on a line such as  treatment: A")
        for word in words:
            if (name := self._variable(word)) in names.treatments:
                raise ParseFault(word, f"{name} is listed already, as a treatment or a mediator")
            names.treatments, names.mediators = (*names.treatments, name), (*names.mediators, name)

    def _monotone(self, effect: Branch) -> None:
        names = [*map(self._variable, effect.children)]
        for cause, outcome in pairwise(names if effect.data == "path" else names[::-1]):
            if cause == outcome:
                raise ParseFault(first_token(effect), f"{cause} cannot be monotone in itself")
            self.monotone[cause, outcome] = None

    def _times(self, statement: str) -> Iterator[dict[str, int]]:
        """Yield each assignment to a statement's time indices: with `K = 2`, k is 0, 1 and 2.

        A statement with no such index gives one empty assignment.
        """
        ranges = {
            index: range(last + 1)
            for name, last in self.constants.items()
            if (index := name.lower()) != name
            and not self.names.has(index)
            and re.search(rf"_\s*\{{?\s*{re.escape(index)}(?![^\W_])", statement)
        }
        for count, times in enumerate(product(*ranges.values())):
            if count == MAX_INSTANCES:
                raise ParseFault(
                    0, f"this stands for over {count:,} assumptions, the limit", LimitError
                )
            yield dict(zip(ranges, times, strict=True))


def _sorted_levels(name: Token, written: list[Token | Branch]) -> tuple[Level, ...]:
    """Return the declared levels, lowest first: numbers are sorted, and words stay as written."""
    levels: list[Level] = []
    for place, item in enumerate(written):
        word, sign = first_token(item), -1 if isinstance(item, Branch) else 1
        joins = (
            word.form == "bare"
            and word.text in ("or", "and", "to")
            and 0 < place < len(written) - 1
        )
        if word.form == "numeral" and isfinite(float(word.text)):
            levels.append(sign * exact_level(word))
        elif (
            sign < 0
            or word.form == "numeral"
            or (joins and word.start - first_token(written[place - 1]).end == 1)
        ):
            raise ParseFault(word, _SHAPES["levels"])
        else:
            levels.append(word.spelled)
    if not 2 <= len(set(levels)) == len(levels):
        raise ParseFault(name, f"list two or more different levels, as in {name.text} = 0, 1")
    return tuple(levels if any(isinstance(level, str) for level in levels) else sorted(levels))


def with_assumptions(premises: Premises, stated: Collection[Node]) -> Premises:
    """Return `premises` with the statements `stated` as its assumptions and side conditions."""
    comparisons = tuple([node for node in stated if isinstance(node, Comparison)])
    assumptions = tuple([node for node in stated if isinstance(node, Assumption)])
    for order, claim in product(comparisons, assumptions):
        _refuse_unnarrowed(order, claim)
    return replace(premises, assumptions=assumptions, comparisons=comparisons)


def _refuse_unnarrowed(order: Comparison, stated: Assumption) -> None:
    """Refuse `Y(a) >= Y(a')` beside the side condition `a > a'`, which does not restrict it."""
    pair = {order.left, order.right}
    if not (
        isinstance(stated, Always) and order.relation == ">" and pair <= {*free_symbols(stated)}
    ):
        return
    relations = [node for node in postorder(stated) if isinstance(node, Relation)]
    if any(r.sign != "=" for r in relations) and all({*r.operands} != pair for r in relations):
        raise ParseError(
            "a side condition does not narrow an assumption, which holds for every value of its "
            "symbols; write  monotone: A -> Y  or  assume: a > a' => Y(a) >= Y(a')"
        )
