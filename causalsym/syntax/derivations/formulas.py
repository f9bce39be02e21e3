"""Giving the definitions, assumptions and formulas of a derivation their meaning."""

import re
from bisect import bisect_right
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

from causalsym.errors import LimitError
from causalsym.language.expressions import (
    Parameter,
    Probability,
    Product,
)
from causalsym.language.node import Node, postorder, run
from causalsym.language.premises import Premises
from causalsym.language.statements import Always, Independence
from causalsym.language.terms import Expr, Symbol
from causalsym.syntax.derivations.citations import cited
from causalsym.syntax.derivations.doubts.guards import (
    TRIVIAL,
    declare_functions,
    events_without_level,
    is_hidden_triviality,
    letters_as_signs,
    refuse_bound_on_density,
    refuse_observed_beside_plain,
    refuse_two_fonts,
    stars_as_products,
    unused_treatments,
    with_advice,
)
from causalsym.syntax.derivations.doubts.provisos import (
    OF_A_STEP,
    lacks_premise,
    names_group,
)
from causalsym.syntax.derivations.doubts.references import (
    is_as_printed,
    marked_words,
    reference_symbols,
)
from causalsym.syntax.derivations.doubts.structural import Interventions
from causalsym.syntax.derivations.doubts.styles import Scripted, digits_in_second_style
from causalsym.syntax.derivations.header import Header, with_assumptions
from causalsym.syntax.derivations.layout.chains import formula_of
from causalsym.syntax.derivations.layout.sides import Side
from causalsym.syntax.derivations.passages import Faults, Passage
from causalsym.syntax.derivations.reasons import rules_named
from causalsym.syntax.derivations.written import Claim
from causalsym.syntax.names import Definition
from causalsym.syntax.own_values import (
    ambiguous_variables,
    for_every_unit,
    for_every_value,
    placeholders_in,
    unaveraged_in,
    with_set_capitals,
)
from causalsym.syntax.parser import Formula, parse_formula
from causalsym.syntax.score_values import at_every_score, single_strata
from causalsym.syntax.source import ParseFault, Token, two_readings
from causalsym.syntax.textbook.bare_levels import (
    doubt_level_as_symbol,
)
from causalsym.syntax.textbook.implied import Implied
from causalsym.syntax.textbook.short_lists import OpenLevel, open_levels
from causalsym.syntax.trees import Branch, first_token

MAX_DEPTH = 50
"""The longest chain of definitions that are written in terms of one another."""

_STRUCTURAL = re.compile(r":=|≔|\\coloneq")

Check = Callable[[Node, Premises], None]


@dataclass
class _Parsed:
    """The text of one formula with its parse, if it has one."""

    passage: Passage
    formula: Formula | None = None
    """The parsed formula, or None if a fault has been recorded for it."""

    @property
    def readable(self) -> Formula:
        """The parsed formula. If there is none, a silent fault ends the caller's block."""
        if self.formula is None:
            raise ParseFault(0, "")
        return self.formula


def _undeclared(name: str, at: Token) -> ParseFault:
    """Return the fault for a Greek letter that may be a defined quantity or a free parameter."""
    lines = f"let: {name} = ... (a definition)", f"parameters: {name}"
    return two_readings(at, name, *lines)


class Reading:
    """Gives the assumptions, formulas and reasons their meaning, and records their faults."""

    def __init__(self, text: str, body: Passage, header: Header, faults: Faults) -> None:
        self.body, self.header, self.names, self.faults = body, header, header.names, faults
        self.line_starts = [0, *(found.end() for found in re.finditer("\n", text))]
        self.premises = header.premises
        self.tacit: tuple[Always, ...] = ()
        self.expressions: dict[Side, Expr] = {}
        self.licences: dict[Side, list[Independence]] = {}
        self._meanings: dict[Definition, tuple[list[Symbol], Expr]] = {}
        self._spelled_out: set[Side] = set()
        self._open: list[Definition] = []
        self._trees: list[Branch] = []
        self.random: set[Side] = set()
        """The sides of the chains that have a random variable outside every mean."""
        self._stated: dict[Node, Passage] = {}
        self._marked: set[str] = set()

    def line(self, position: int) -> int:
        """Return the number, from 1, of the line that has this position of the file."""
        return bisect_right(self.line_starts, position)

    def read_formulas(self, chains: list[list[Side]], check: Check) -> None:
        """Parse every formula, then read each. With no graph, together they imply the variables."""
        header = self.header
        steps = {s: formula_of(s, self.body) for chain in chains for s in chain if s.formula}
        declare_functions(header, steps.values(), self.faults)
        lines = [*(text for text, _ in header.assumptions), *(t for _, t in header.definitions)]
        written = [*lines, *steps.values()]
        refuse_observed_beside_plain(written, self.names, self.faults)
        for passage, fault in (*stars_as_products(written), *letters_as_signs(written)):
            with self.faults.within(passage):
                self.names.doubt(fault)
        declared = set(self.names.declared)
        bodies = [self._parse(text, "query", {}) for _, text in header.definitions]
        statements = [self._parse(text, None, times) for text, times in header.assumptions]
        formulas = {s: self._parse(text, "query", {}, is_step=True) for s, text in steps.items()}
        in_steps = [*formulas.values()]
        if statements:
            every = (*bodies, *statements, *in_steps)
            self._marked = marked_words(x.formula.tree for x in every if x.formula)
            for marks in self.names.stand_ins.values():  # Manski's t is read as z*, but is plain.
                self._marked.discard(self.names.treatments[0].lower() + marks)
        if self.names.graph is None:
            self._infer_variables([*bodies, *statements, *in_steps])
        scripted = [
            Scripted(parsed.passage, parsed.formula.reader.scripts, group is in_steps)
            for group in (bodies, statements, in_steps)
            for parsed in group
            if parsed.formula
        ]
        for (definition, _), body in zip(header.definitions, bodies, strict=True):
            definition.meaning = partial(self._meaning, definition, body)
        for (definition, _), body in zip(header.definitions, bodies, strict=True):
            with self.faults.within(body.passage):
                self._meaning(definition, body)
        stated = self._stated
        trivial: list[Passage] = []
        structural: list[Node] = []
        for parsed, (_, times) in zip(statements, header.assumptions, strict=True):
            with self.faults.within(parsed.passage):
                for node in parsed.readable.statements(assumed=True):
                    if not times and is_hidden_triviality(node, parsed.passage.text):
                        trivial.append(parsed.passage)
                    check(node, self.premises)
                    stated[node] = parsed.passage
                    structural += [node] * bool(_STRUCTURAL.search(parsed.passage.text))
        with self.faults.within(statements[-1].passage if statements else self.body):
            self.premises = with_assumptions(self.premises, stated)
        for chain in chains:
            self._read_chain({side: formulas[side] for side in chain if side.formula}, check)
        for assumed, passage in stated.items():
            for fault in single_strata(assumed, self.expressions.values()):
                with self.faults.within(passage):
                    self.names.doubt(fault)
        outcomes = [script.outcome for formula in scripted for script in formula.scripts]
        self._read_under_interventions(structural, outcomes)
        # Two styles are the likeliest cause of a triviality, and their message says more.
        merged = [*digits_in_second_style(scripted, self.names)]
        for passage, fault in merged or [(passage, ParseFault(0, TRIVIAL)) for passage in trivial]:
            self.faults.add(passage, fault)
        with self.faults.within(header.treatment_line or self.body):
            doubt_level_as_symbol([*stated, *self.expressions.values()], self.names)
            for fault in unused_treatments(
                [*stated, *self.expressions.values()], declared, self.names
            ):
                if not self.faults:
                    self.names.doubt(fault)

    def open_levels(self) -> list[OpenLevel]:
        """Return the bare levels read so far that may set either of two treatments."""
        found = []
        with self.faults.within(self.header.treatment_line or self.body):
            found = open_levels(self._stated, self.expressions.values(), self.names)
        self.faults.raise_any()
        return found

    def references(self, text: str, quantified: dict[int, set[str]]) -> dict[Node, list[Symbol]]:
        """Return the symbols that each assumption of the file `text` may mean as fixed levels.

        `quantified` maps the place of each assumption to the symbols that its quantifier lists.
        """
        found = {}
        for stated, line in self._stated.items():
            steps, general = self.expressions.values(), quantified.get(line.origin(0), set())
            symbols = reference_symbols(stated, self._marked, steps, self.names.levels)
            # A quantifier lists a whole word, such as `dose`, only with a star.
            general |= {name[:-1] for name in general if re.fullmatch(r"\w\w+\*", name)}
            symbols = [symbol for symbol in symbols if symbol.name not in general]
            if symbols and not is_as_printed(line.text, text):
                found[stated] = symbols
        return found

    def _read_under_interventions(self, structural: list[Node], outcomes: list[str]) -> None:
        """Add to the premises what the `structural` equations imply, and find the tacit premises.

        `outcomes` has the variables that the text writes as potential outcomes.
        """
        premises, stated = self.premises, self.premises.assumptions
        if not (structural or (premises.graph is None and (stated or self.names.treatments))):
            return
        outcomes += [effect for _, effect in premises.monotone]
        worlds = Interventions([*self.expressions.values()], stated, outcomes, self.names)
        added = worlds.under_interventions(structural)
        self.premises = replace(premises, assumptions=tuple(dict.fromkeys([*stated, *added])))
        if premises.graph is None:
            plain = [node for node in stated if node not in structural]
            self.tacit = worlds.tacit_premises(plain, added)

    def _parse(
        self, passage: Passage, start: str | None, times: dict[str, int], *, is_step: bool = False
    ) -> _Parsed:
        """Parse `passage` from the rule `start`, recording any fault. `times` gives k its value."""
        parsed = _Parsed(passage)
        with self.faults.within(passage), with_advice(passage.text):
            parsed.formula = parse_formula(
                passage.text, self.names, start, stated=True, indices=times, is_step=is_step
            )
        return parsed

    def _infer_variables(self, every: list[_Parsed]) -> None:
        """With no graph, infer the variables from all the formulas, and refuse doubtful words."""
        for definition, _ in self.header.definitions:
            capitals = [word.text for word in definition.formals if word.text[:1].isupper()]
            self.names.declared.update(self.names.matches(text)[0] for text in capitals)
        self._trees += [x.formula.tree for x in every if x.formula]
        implied = Implied(self._trees, self.names, whole=True)
        for parsed in every:
            formula, parsed.formula = parsed.formula, None
            with self.faults.within(parsed.passage):
                if formula:
                    implied.check(formula.tree)
                parsed.formula = formula
        for name, definitions in self.names.definitions.items():
            if self.names.has(name) and any(d.shape == name for d in definitions):
                message = f"{name} names a number, and also spells a variable; rename one of them"
                self.faults.add(self.header.lines[name], ParseFault(0, message))

    def _meaning(self, definition: Definition, body: _Parsed) -> tuple[list[Symbol], Expr]:
        """Return a definition's formals and body. They are read on first use, so order is free."""
        if definition in self._open:
            names = [other.name for other in self._open[self._open.index(definition) :]]
            raise ParseFault(0, f"this definition never ends: {' uses '.join([*names, names[0]])}")
        if len(self._open) >= MAX_DEPTH:
            raise ParseFault(0, f"definitions nest past the limit of {MAX_DEPTH}", LimitError)
        if definition not in self._meanings:
            formula, body.formula = body.readable, None
            self._open.append(definition)
            with self.faults.within(body.passage):
                formula.reader.is_stated = True
                found = run(formula.reader.defined(definition.formals, formula.tree.children[0]))
                self._meanings[definition] = found
                alone = formula.reader.bare_symbols_in(formula.tree)
                definition.unlisted = [symbol for _, symbol in alone if symbol not in found[0]]
            self._open.pop()
        if definition not in self._meanings:
            raise ParseFault(0, "")
        return self._meanings[definition]

    def _read_chain(self, sides: dict[Side, _Parsed], check: Check) -> None:
        """Read the sides of one chain together, and store them in `expressions`.

        In a chain about every unit, each side is multiplied by the probability of the unit's
        values.
        """
        found: dict[Side, Expr] = {}
        sums_before = self.names.sums_written
        refuse_two_fonts([parsed.passage for parsed in sides.values()], self.faults)
        for side, parsed in sides.items():
            with self.faults.within(parsed.passage):
                known = len(self.names.numbers)
                line = parsed.readable.with_placeholders()
                self._refuse_new_name(line, parsed.readable.tree)
                for word in list(self.names.numbers.values())[known:]:
                    # The header says nothing of it, but the book surely does.
                    self.names.doubt(_undeclared(word.spelled, word))
                found[side] = line
        lines, premises = list(found.values()), self.premises
        if len(found) == len(sides):
            lines = with_set_capitals(lines, [x.readable.tree for x in sides.values()], self.names)
        loose = unaveraged_in(lines)
        self.random.update(sides if placeholders_in(*lines) else ())
        self._spelled_out.update(sides if loose or self.names.sums_written > sums_before else ())
        is_bound = any(isinstance(node, Always) and node.events for node in premises.assumptions)
        if loose and (is_bound or any(value.of.world.settings for value in loose)):
            lines, events = for_every_unit(lines, self.names, premises.comparisons)
            lines = [Product((line, Probability(events))) if events else line for line in lines]
            for side in (side for side in sides if side.sign in ("<", ">")):
                advice = "a step about every unit takes =, <= or >=, and no strict inequality"
                self.faults.add(self.body, ParseFault(side.start, advice))
        else:
            passages = [sides[side].passage for side in found]
            texts = [passage.text for passage in passages]
            for at, fault in [
                *ambiguous_variables(lines, self.names, texts),
                *events_without_level(lines, self.names),
            ]:
                with self.faults.within(passages[at]):
                    self.names.doubt(fault)
            lines = for_every_value(lines, self.names, premises.comparisons)
        with self.faults.within(next(iter(sides.values())).passage if sides else self.body):
            lines = at_every_score(lines, self.names, premises.comparisons)
        for side, line in zip(found, lines, strict=True):
            with self.faults.within(sides[side].passage):
                check(line, premises)
                self.expressions[side] = line

    def read_aside(
        self, body: Passage, chain: list[Side], faults: Faults, check: Check
    ) -> "Reading":
        """Return a copy of this reader that has read `chain` strictly, with its own `faults`."""
        inner, names = copy(self), self.names
        inner.body, inner.faults, inner._trees = body, faults, [*self._trees]
        inner.expressions, numbers, names.is_strict = {}, {**names.numbers}, True
        sides = {s: inner._parse(formula_of(s, body), "query", {}, is_step=True) for s in chain}
        if names.graph is None:
            inner._infer_variables([*sides.values()])
        inner._read_chain(sides, check)
        for side in sides:
            inner.read_reason(side, is_step=False)
        names.numbers = numbers
        return inner

    def _refuse_new_name(self, line: Expr, tree: Branch) -> None:
        """Refuse `τ = E[Y(1) - Y(0)]` with τ undeclared: it is likely meant as a definition."""
        if not (isinstance(line, Parameter) and line.name in self.names.numbers):
            return
        if not any(line in postorder(node) for node in self.premises.assumptions):
            raise _undeclared(line.name, first_token(tree))

    def check_shape(self, chain: list[Side], struck: list[int]) -> None:
        """Record a fault for an empty side, a chain with no step, or a `\\cancel` in a last side.

        `struck` has the position of each `\\cancel`, in order. A strict reading also refuses a
        chain that may be a hypothesis.
        """
        last = chain[-1]
        if last.arrow and self.names.is_strict:
            advice = "if a step, start a row with the arrow; if not, move it to an assume: line"
            message = f"what comes before {last.arrow.text} may be a step or a hypothesis; {advice}"
            self.faults.add(self.body, ParseFault(last.arrow.start, message))
        first_after = bisect_right(struck, last.start)
        for place in struck[first_after : first_after + 1] if last.formula else ():
            if place < last.formula[-1].end:
                advice = "what is struck out is still read, so end with a step that leaves it out"
                self.faults.add(self.body, ParseFault(place, advice))
        for side in chain:
            if not side.formula:
                where = "stands before" if side is chain[0] else "follows"
                self.faults.add(
                    self.body, ParseFault(side.start, f"nothing {where} this {side.sign}")
                )
        if len(chain) < 2 and chain[0].formula:
            end = chain[0].formula[-1].end
            self.faults.add(self.body, ParseFault(end, "no = follows this expression"))

    def read_reason(self, side: Side, *, is_step: bool = True) -> None:
        """Store the independences that a side's reason cites, and doubt any condition in it."""
        self.licences[side] = []
        for span in side.reason:
            with self.faults.within(stretch := self.body.part(*span)):
                licences, others = cited(stretch.text, self.names, self.premises)
                self.licences[side] += licences
                self.faults.set_aside(stretch, others)
                is_bare = not (self.premises.graph or self.premises.assumptions)
                found = OF_A_STEP.match(stretch.text)
                narrows = found and (is_bare or licences or others or not found["weak"])
                is_unstated = names_group(stretch.text) or lacks_premise(
                    stretch.text, self.premises
                )
                if narrows or (is_step and is_unstated):
                    advice = "if it is a premise, put it on an assume: line"
                    self.names.doubt(ParseFault(0, f"this condition is not read; {advice}"))

    def claims(self, chain: list[Side]) -> list[Claim]:
        """Return one claim for each step of a chain whose sides and reasons have been read."""
        claims = []
        for left, right in pairwise(chain):
            # What is written beside the first formula of a chain explains its first step.
            explained = [left, right] if left is chain[0] else [right]
            stretches = [self.body.text[slice(*span)] for side in explained for span in side.reason]
            reason = " ".join(" ".join(stretches).split())
            licences = tuple([licence for side in explained for licence in self.licences[side]])
            line = self.line(self.body.origin(right.start))
            pair = self.expressions[left], self.expressions[right]
            if right.sign != "=":
                written = " ".join(piece.text for side in (left, right) for piece in side.formula)
                with self.faults.within(self.body.part(right.start, right.start + 1)):
                    refuse_bound_on_density(*pair, written, self.names)
            rules, is_spelled_out = rules_named(reason), right in self._spelled_out
            flags = is_spelled_out, chain[-1].arrow is not None
            claims.append(Claim(line, *pair, reason, rules, licences, right.sign, *flags))
        return claims
