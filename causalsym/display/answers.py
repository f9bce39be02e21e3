"""The HTML that a notebook shows for an answer and for a witness."""

from collections.abc import Iterator

from causalsym.display import html, selection, views
from causalsym.display.highlights import of_outcome
from causalsym.explanation.linear import LinearOutcome
from causalsym.explanation.remedies.finding import find_remedies
from causalsym.explanation.sentences import assumptions, explanation, remarks
from causalsym.identification.outcome import NOT_IDENTIFIABLE, Outcome
from causalsym.language.effects import expand
from causalsym.language.expressions import Covariance, Term, parts_of
from causalsym.linear.printing import model_text

MAX_TERMS_TO_DERIVE = 40
MAX_TERMS_TO_TYPESET = 400


def answer_html(outcome: Outcome) -> str:
    graph, query = outcome.question.graph, outcome.question.query
    definition = expand(query, graph)
    read_as = views.formula(definition, graph) if definition is not query else ""
    return html.page(
        html.heading(views.math(query, graph), f" is {outcome.status}"),
        *(
            _witness_blocks(outcome)
            if outcome.status == NOT_IDENTIFIABLE
            else _estimand_blocks(outcome)
        ),
        *_remedy_blocks(outcome),
        html.folded("How the query was read", read_as),
    )


def witness_html(outcome: Outcome) -> str:
    return html.page(*_witness_blocks(outcome))


def _picture(outcome: Outcome) -> str:
    """Return the highlighted graph as HTML, or "" for a question with no graph."""
    question = outcome.question
    return views.picture(question.graph, of_outcome(outcome)) if question.has_graph else ""


def _estimand_blocks(outcome: Outcome) -> Iterator[str]:
    """Yield HTML for the estimand, graph, assumptions and derivation.

    An undefined or unknown answer gets only its reason and the graph.
    """
    graph = outcome.question.graph
    picture = _picture(outcome)
    if outcome.estimand is None:
        yield from (html.paragraph(f"Reason: {outcome.reason}."), picture)
        return
    terms = sum(isinstance(p, Term | Covariance) for p in parts_of(outcome.estimand))
    if terms > MAX_TERMS_TO_TYPESET:
        yield html.paragraph(f"Its estimand has {terms:,} different terms: print it to see them.")
    else:
        yield views.formula(outcome.estimand, graph)
    yield from (html.paragraph(" ".join(remarks(outcome))), picture)
    yield from (html.heading("Assumptions"), html.sentences(assumptions(outcome)))
    if terms > MAX_TERMS_TO_DERIVE or not selection.is_legible(graph):
        proof = html.paragraph("It is long: print(answer.derivation).")
    elif isinstance(outcome, LinearOutcome):
        proof = "".join(passages(outcome))
    else:
        proof = views.steps(outcome.question.query, selection.derivation_lines(outcome), graph)
    yield html.folded("Derivation", proof)


def passages(outcome: LinearOutcome) -> Iterator[str]:
    """Yield HTML for a linear derivation: a sentence and an equation for each step."""
    for _, sentence, equation in outcome.passages:
        yield html.paragraph(selection.with_arrows(sentence))
        yield views.formula(equation, outcome.question.graph)


def _witness_blocks(outcome: Outcome) -> Iterator[str]:
    """Yield HTML for a query that is not identifiable: the reason, the graph and the two models."""
    words = [outcome.explanation] if isinstance(outcome, LinearOutcome) else explanation(outcome)
    yield html.paragraph(selection.with_arrows(" ".join(words)))
    yield _picture(outcome)
    yield html.folded("Two models that prove it", *_two_model_blocks(outcome))


def _remedy_blocks(outcome: Outcome) -> Iterator[str]:
    """Yield HTML that lists what would make the query identifiable. A large graph gets none."""
    if outcome.status == NOT_IDENTIFIABLE and selection.is_legible(outcome.question.graph):
        remedies = find_remedies(outcome)
        lines = [*(remedy.sentence for remedy in remedies), *remedies.notes]
        yield html.folded("What would help", html.sentences(map(selection.with_arrows, lines)))


def _two_model_blocks(outcome: Outcome) -> Iterator[str]:
    """Yield HTML for the two models that prove a "no", or a sentence on why they are not shown."""
    if not selection.is_legible(outcome.question.graph):
        yield html.paragraph("They are built on request: answer.witness.models().")
    elif isinstance(outcome, LinearOutcome) and (found := outcome.finding.pair):
        texts = [model_text(model, outcome.question.graph) for model in (found.first, found.second)]
        yield from (html.paragraph(outcome.comparison), html.beside(*map(html.verbatim, texts)))
    elif (pair := outcome.pair) is None:
        yield html.paragraph("None were found within the search budget.")
    else:
        yield html.paragraph(selection.comparison(pair))
        yield html.paragraph(selection.key_to_tables(pair))
        for title, tables in selection.grouped_tables(pair).items():
            yield from (html.heading(title), views.tables(tables))
