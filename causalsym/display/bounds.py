"""The appendix's section on bounds, for a query that has no formula."""

from collections.abc import Iterator
from typing import Any

from causalsym.bounding.formulas.derivations import chains_of, latex_rows, reason_for
from causalsym.bounding.formulas.proofs import prove_bounds
from causalsym.errors import QueryError
from causalsym.explanation.linear import LinearOutcome
from causalsym.explanation.sentences import bound_assumption_sentences
from causalsym.language.expressions import Relation
from causalsym.language.statements import Always


def section(writer: Any) -> Iterator[str]:
    """Yield the paragraphs on bounds and their derivation, for an `appendix.Writer`.

    Yield nothing if the query is identified, undefined or linear, or if no bound is found, as when
    no levels are declared.
    """
    outcome = writer.outcome
    question = outcome.question
    if outcome.theorem or outcome.zero or isinstance(outcome, LinearOutcome):
        return
    try:
        proved = prove_bounds(question) if question.levels else None
    except QueryError:
        return
    if not (proved and (proved.lower or proved.upper)):
        return
    yield r"\subsection*{Bounds}"
    for words, end in (("at least", proved.lower), ("at most", proved.upper)):
        if end:
            yield f"Under these assumptions the query is {words}\n{writer.formula(end.right)}"
    for sentence in bound_assumption_sentences(question, proved.theorems):
        yield writer.text(f"They rest on one more assumption. {sentence}")
    yield writer.text(reason_for(proved))
    if proved.conditions:
        claims = [Always(Relation(">=", each.right, each.left)) for each in proved.conditions]
        rows = [row for claim in claims for row in writer.rows(claim)]
        yield f"The data must meet these inequalities.\n{writer.display(rows)}"
    yield r"\subsection*{Derivation of the bounds}"
    yield (
        "A response type says what each variable would be at every level of its parents. At each "
        "inequality, the difference between the sides is a sum of the chances of such types, "
        "with no negative coefficient."
    )
    for chain in chains_of(proved):
        yield writer.display(latex_rows([chain], proved, writer.style))
