"""Reading a whole derivation: from the text of its file to its premises and its claims.

A chain is a run of formulas, called sides, that are joined by `=` or by inequalities. Each adjacent
pair of sides is one claim. `names` explains what a doubtful reading is.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

from causalsym.errors import LimitError, ParseError
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import (
    Indicator,
    Parameter,
    Probability,
    Product,
    Relation,
    free_symbols,
    parts_of,
)
from causalsym.language.node import Node, postorder, run
from causalsym.language.premises import Premises
from causalsym.language.statements import Always, Independence
from causalsym.language.terms import Expr, Symbol, Variable
from causalsym.syntax.derivations.citations import cited
from causalsym.syntax.derivations.doubts.causal_order import implied_order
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
)
from causalsym.syntax.derivations.doubts.prose import Prose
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
from causalsym.syntax.derivations.labels import as_chain, is_mathematical_label
from causalsym.syntax.derivations.layout.chains import formula_of, read_chains
from causalsym.syntax.derivations.layout.sides import Side
from causalsym.syntax.derivations.page import read_page
from causalsym.syntax.derivations.passages import Faults, Passage
from causalsym.syntax.derivations.reasons import rules_named
from causalsym.syntax.derivations.respelling.cases import expand_cases
from causalsym.syntax.derivations.respelling.dialects import adopt_dialect, in_usual_notation
from causalsym.syntax.derivations.respelling.first_version import FirstVersion
from causalsym.syntax.derivations.respelling.panels import without_single_period
from causalsym.syntax.derivations.respelling.ranges import quantified_in, without_ranges
from causalsym.syntax.habits import habits_of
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
from causalsym.syntax.scanning import MAX_CHARACTERS
from causalsym.syntax.source import ParseFault, Token, two_readings
from causalsym.syntax.textbook.bare_levels import (
    doubt_level_as_symbol,
    note_orders,
)
from causalsym.syntax.textbook.decoration import Label
from causalsym.syntax.textbook.implied import Implied
from causalsym.syntax.textbook.short_lists import OpenLevel, open_levels
from causalsym.syntax.trees import Branch, first_token

MAX_STEPS = 20_000
MAX_DEPTH = 50
"""The longest chain of definitions that are written in terms of one another."""

_LINE_END = re.compile("\r\n|[\r\x0b\x0c\x85\u2028\u2029]")
_STRUCTURAL = re.compile(r":=|≔|\\coloneq")

Check = Callable[[Node, Premises], None]


@dataclass(frozen=True)
class Claim:
    """One step: the two sides of an equals sign or of an inequality."""

    line: int
    left: Expr
    right: Expr
    reason: str = ""
    """The author's reason, as written."""
    rules: tuple[str, ...] = ()
    """The kernel's rules that the reason names."""
    licences: tuple[Independence, ...] = ()
    """The independences that the reason cites."""
    sign: str = "="
    """The relation between the sides: "=", "<", "<=", ">" or ">="."""
    is_spelled_out: bool = False
    """Whether the sides have sums that the author did not write, as a nested mean gives."""
    may_be_supposed: bool = False
    """Whether an arrow such as ⇒ follows the step's chain in its row, as it would a hypothesis."""
    is_label: bool = False
    """Whether the claim comes from the label of a brace, as in `\\underbrace{A}_{= B}`."""
    may_be_local: bool = False
    """For a label, whether it may be meant to hold only in its context, or not as an equation."""


@dataclass(frozen=True)
class Written:
    """A parsed derivation file: its premises, its chains of claims, and notes on its reading."""

    premises: Premises
    chains: list[list[Claim]]
    unchecked: tuple[tuple[int, str], ...] = ()
    """(Line, text) for each piece of mathematics in a title, in prose or in a reason."""
    notes: tuple[str, ...] = ()
    """Notes on words that could have been meant in another way."""
    has_doubts: bool = False
    """Whether some reading is doubtful, so that no refutation may rest on it."""
    labels: tuple[Claim, ...] = ()
    """The claims that the labels of braces make."""
    tacit: tuple[Always, ...] = ()
    """What the author may take for granted, which a refuting model must meet; see `structural`."""
    references: Mapping[Node, Sequence[Symbol]] = field(default_factory=dict)
    """The symbols that each assumption may mean as fixed levels; see `references`."""
    open_levels: Sequence[OpenLevel] = ()
    """The bare levels that may set either of two treatments; see `textbook.short_lists`."""
    order: Diagram | None = None
    """With no graph, the order that a refuting model must follow; see `causal_order`."""
    treatments: tuple[str, ...] = ()
    """The variables of the `treatment:` line, or else those that the graph marks as exposures."""


def read_derivation(
    text: str,
    read_graph: Callable[[str], Diagram],
    check: Check,
    *,
    refuted: Collection[int] = (),
    sets_first: bool = False,
) -> Written:
    """Read a derivation, or raise one error that shows every line that cannot be read.

    `check` may refuse an expression or an assumption; its error is then placed in the file too.
    `refuted` has the lines of refuted steps; a doubtful reading that bears on one is refused.
    With `sets_first`, a bare level that may set either of two treatments sets the first.
    """
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"the text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")
    text = _LINE_END.sub("\n", text.removeprefix("\ufeff"))
    faults, header = Faults(text), Header(read_graph)
    page = without_single_period(read_page(text, faults), faults)
    entries, body, struck, labels = in_usual_notation(page, faults)
    listed = re.findall(r"\w+", " ".join(e.value.text for e in entries if e.key == "variables"))
    header.names.survey([body.text, *(e.value.text for e in entries if e.key != "title")], listed)
    for entry in entries:
        with faults.within(entry.value):
            header.read(entry)
        if entry.key == "graph" and header.names.graph is None:
            faults.raise_any()  # Without the graph, no name can be judged.
    start = min((entry.value.origin(0) for entry in entries), default=0)
    header.names.is_strict, header.names.is_derivation = bool(refuted), True
    header.names.sets_first = sets_first
    header.names.habits = habits_of("\n".join([body.text, *(e.value.text for e in entries)]))
    header.names.habits.with_unit_index.update(word[0] for word in header.names.glued)
    formulas = [body, *(entry.value for entry in entries if entry.key in ("assume", "let"))]
    adopt_dialect("\n".join(passage.text for passage in formulas), header.names, faults)
    body = without_ranges(expand_cases(body, header.names, faults), header.names, faults)
    header.definitions = [(d, expand_cases(p, header.names, faults)) for d, p in header.definitions]
    header.assumptions = [(expand_cases(p, header.names, faults), t) for p, t in header.assumptions]
    quantified = {p.origin(0): quantified_in(p.text) for p, _ in header.assumptions}
    header.assumptions = [
        (without_ranges(passage, header.names, faults, is_assumed=True), times)
        for passage, times in header.assumptions
    ]
    chains = read_chains(body, header.names.is_known, start, faults)
    if (count := sum(len(chain) - 1 for chain in chains)) > MAX_STEPS:
        raise LimitError(f"the derivation has {count:,} steps; the limit is {MAX_STEPS:,}")
    note_orders([sentence.text for sentence in faults.sentences], header.names)
    old = FirstVersion(text, header.names)
    if may_be_old := old.may_be(entries, chains):
        header.names.is_old_level = old.is_level
    reading = _Reading(text, body, header, faults)
    reading.read_formulas(chains, check)
    for chain in chains:
        reading.check_shape(chain, struck)
        for side in chain:
            reading.read_reason(side)
    prose = Prose(header.names, faults, reading.premises, reading.expressions, reading.line)
    prose.doubt_prose(text)
    passed = prose.local_sentences(text, min(refuted, default=0))
    prose.doubt_provisos(text, passed)
    faults.raise_any()
    prose.doubt_wording(s for s in faults.sentences if not (s in passed and names_group(s.text)))
    prose.doubt_wording(body.at(label.words[0], words) for label, words in labels.items())
    for chain in chains:
        prose.doubt_wording(body.part(*span) for side in chain for span in side.reason)
        for left, right in pairwise(chain):
            if not refuted or reading.line(body.origin(right.start)) in refuted:
                prose.doubt_step(left, right, body)
    faults.raise_any()
    if not chains:
        raise ParseError("the derivation has no step: write an expression, = and another")
    claims = [reading.claims(chain) for chain in chains]
    faults.raise_any()
    reading.open_levels()  # Its doubts count, unlike those of the labels.
    has_doubts, numbers = header.names.doubts > 0, ", ".join(sorted(header.names.numbers))
    labelled = [c for label, words in labels.items() for c in reading.label(label, words, check)]
    unchecked = [(reading.line(at), piece) for at, piece in sorted(faults.unchecked.items())]
    notes = faults.notes + old.notes
    if numbers:
        notes.append(f"Read as parameters, each the same number in every unit: {numbers}")
    remarks = tuple(unchecked), tuple(notes), has_doubts
    # Version 1 defined its own notation to be about every value.
    references = {} if may_be_old and "_<" in text else reading.references(text, quantified)
    names, premises = header.names, reading.premises
    order = None if premises.graph else implied_order(reading.expressions.values(), premises, names)
    return Written(
        premises,
        claims,
        *remarks,
        labels=tuple(labelled),
        tacit=reading.tacit,
        references=references,
        open_levels=reading.open_levels(),
        order=order,
        treatments=tuple([name for name in names.treatments if name not in names.mediators]),
    )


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


def _variables_in(*nodes: Node) -> set[str]:
    """Return the names of the variables that the nodes mention."""
    return {part.name for node in nodes for part in postorder(node) if isinstance(part, Variable)}


def _undeclared(name: str, at: Token) -> ParseFault:
    """Return the fault for a Greek letter that may be a defined quantity or a free parameter."""
    lines = f"let: {name} = ... (a definition)", f"parameters: {name}"
    return two_readings(at, name, *lines)


class _Reading:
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
        self._random: set[Side] = set()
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
        with self.faults.within(passage):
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
        self._random.update(sides if placeholders_in(*lines) else ())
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
        for side, line in zip(found, lines, strict=True):
            with self.faults.within(sides[side].passage):
                check(line, premises)
                self.expressions[side] = line

    def label(self, label: Label, text: str, check: Check) -> list[Claim]:
        """Return the claims of a brace's label. A doubtful one is listed as not checked instead."""
        if not is_mathematical_label(text, self.names):
            return []
        start, end = label.formula
        around = [
            line
            for side, line in self.expressions.items()
            if side.formula[0].start < end and start < side.formula[-1].end
        ]
        claims = self._label_claims(label, text, around[0], check) if around else []
        if not claims:
            self.faults.unchecked[self.body.origin(label.words[0])] = " ".join(text.split())
        return claims

    def _label_claims(self, label: Label, text: str, around: Expr, check: Check) -> list[Claim]:
        """Read a label in a copy of this reader, so that its faults do not reach the page.

        `around` is the side that holds the brace. The result is empty if the label is not plainly a
        claim.
        """
        inner, faults, names = copy(self), Faults(""), self.names
        if not (chain := as_chain(label, self.body, text, names, faults)):
            return []
        inner.body, inner.faults, inner._trees = chain.body, faults, [*self._trees]
        inner.expressions, numbers, names.is_strict = {}, {**names.numbers}, True
        sides = {
            s: inner._parse(formula_of(s, chain.body), "query", {}, is_step=True)
            for s in chain.sides
        }
        if names.graph is None:
            inner._infer_variables([*sides.values()])
        inner._read_chain(sides, check)
        for side in sides:
            inner.read_reason(side, is_step=False)
        names.numbers = numbers
        if faults or faults.unchecked or len(inner.expressions) < len(sides):
            return []
        formula, *said = inner.expressions.values()
        page = _variables_in(*self.expressions.values(), *self.premises.assumptions)
        if Symbol in map(type, said) or not _variables_in(*said) <= page:
            return []  # It may give the formula a name.
        # A factor such as 1[a = 1] may narrow the values for which the label is meant.
        is_narrowed = free_symbols(formula) and any(
            isinstance(part, (Symbol, Indicator, Relation)) for part in parts_of(around)
        )
        may_be_local = bool(is_narrowed) or not chain.is_plain or chain.sides[0] in self._random
        return [
            replace(c, is_label=True, may_be_local=may_be_local) for c in inner.claims(chain.sides)
        ]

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
