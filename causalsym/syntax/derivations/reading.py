"""Reading a whole derivation: from the text of its file to its premises and its claims.

A chain is a run of formulas, called sides, that are joined by `=` or by inequalities. Each adjacent
pair of sides is one claim. `names` explains what a doubtful reading is.
"""

import re
from collections.abc import Callable, Collection
from itertools import pairwise

from causalsym.errors import LimitError, ParseError
from causalsym.language.diagram import Diagram
from causalsym.syntax.derivations.doubts.causal_order import implied_order
from causalsym.syntax.derivations.doubts.prose import Prose
from causalsym.syntax.derivations.doubts.provisos import (
    names_group,
)
from causalsym.syntax.derivations.formulas import Check, Reading
from causalsym.syntax.derivations.header import Header
from causalsym.syntax.derivations.labels import label_claims
from causalsym.syntax.derivations.layout.chains import read_chains
from causalsym.syntax.derivations.page import read_page
from causalsym.syntax.derivations.passages import Faults
from causalsym.syntax.derivations.respelling.cases import expand_cases
from causalsym.syntax.derivations.respelling.dialects import adopt_dialect, in_usual_notation
from causalsym.syntax.derivations.respelling.first_version import FirstVersion
from causalsym.syntax.derivations.respelling.panels import without_single_period
from causalsym.syntax.derivations.respelling.ranges import quantified_in, without_ranges
from causalsym.syntax.derivations.written import Written
from causalsym.syntax.habits import habits_of
from causalsym.syntax.scanning import MAX_CHARACTERS
from causalsym.syntax.textbook.bare_levels import (
    note_orders,
)

MAX_STEPS = 20_000

_LINE_END = re.compile("\r\n|[\r\x0b\x0c\x85\u2028\u2029]")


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
    formulas = [body, *(entry.value for entry in entries if entry.key in ("assume", "let"))]
    written = "\n".join(passage.text for passage in formulas)
    header.names.habits = habits_of(
        "\n".join([body.text, *(e.value.text for e in entries)]), written
    )
    header.names.habits.with_unit_index.update(word[0] for word in header.names.glued)
    adopt_dialect(written, header.names, faults)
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
    reading = Reading(text, body, header, faults)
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
    labelled = [c for pair in labels.items() for c in label_claims(reading, *pair, check)]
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
