"""The command `causalsym identify`, and how it prints an answer as text, LaTeX or JSON.

The *extras* are the sections that options ask for, by title: bounds, conditions, remedies and
influence.
"""

import json
from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from causalsym.cli import options, reading
from causalsym.cli.options import command, option, switch
from causalsym.cli.output import EXIT_STATUS, Output, coloured, wrapped
from causalsym.errors import LimitError

if TYPE_CHECKING:
    from causalsym.api.answer import Answer
    from causalsym.api.derivation import Derivation


@command(
    options.GRAPH,
    option("query", "QUERY", "By default, the effect of the exposure on the outcome.", nargs="?"),
    options.AVAILABLE,
    options.MISSING,
    *options.PREMISES,
    options.ASSUME,
    options.ADJUST,
    options.LINEAR,
    options.MARK,
    switch("--derivation", "Prove a yes, as a file that verify reads."),
    switch("--fine", "The derivation with every small step."),
    switch("--models", "Prove a no, with two models."),
    switch("--bounds", "For a no with declared levels, its bounds as formulas."),
    switch("--remedies", "What would make a no a yes."),
    switch("--conditions", "Pearl's sufficient conditions for an NDE or NIE."),
    switch("--influence", "The estimand's influence function."),
    option("--report", "FILE.tex", "Write a LaTeX appendix."),
    options.FORCE,
    switch("--no-proof", "Leave the proof out of JSON."),
    *options.STYLES,
)
def identify(given: Namespace, out: Output) -> int:
    """Derive a formula for a query, or show that there is none.

    Examples:
      causalsym identify "X -> Z -> Y; X <-> Y" "P(y | do(x))" --derivation
      causalsym identify "X -> Z -> Y; X -> Y" "NDE(x, x*; Y)" --latex
      causalsym identify "X -> Y; X <-> Y" "TE(x, x*; Y)" --models --remedies
      causalsym identify "X -> Y; X <-> Y" "ETT(x, x*; Y)" --available experiments --levels X=0,1
      causalsym identify "Z -> X -> Y; X <-> Y" "TE(X=1, X=0; Y)" --linear
      causalsym identify none "E[Y_<x>]" --assume "Y_<x> _||_ X | W"
      causalsym identify "X -> Y; X <-> Y" "TE(X=1, X=0; Y)" --levels X=0,1 --levels Y=0,1 --bounds
      causalsym identify study.dag --report appendix.tex
    """
    from causalsym.api import queries

    answer = queries.identify(
        reading.graph_or_none(given),
        given.query,
        available=given.available or None,
        missing=reading.missing(given),
        adjust=reading.names(given.adjust) if given.adjust else None,
        assume=given.assume,
        linear=given.linear,
        **reading.premises(given),
    )
    extras: dict[str, Any] = {}
    bounds = answer.bounds if given.bounds else None
    if bounds and not out.latex:
        extras["bounds"] = bounds.text(notation=out.style["notation"], ascii=out.ascii)
    if given.conditions:
        extras["conditions"] = answer.check_conditions()
    if given.remedies:
        extras["remedies"] = answer.remedies
    if given.influence and answer.estimand is not None:
        influence = answer.estimand.influence()
        extras["influence"] = influence.latex(**out.style) if out.latex else str(influence)
    if given.report is not None:
        answer.report(given.report, overwrite=given.force, **out.style)
        out.note(f"wrote {given.report}")

    if bounds and out.json:
        out.result(bounds)
    elif bounds and out.latex and not (given.derivation or given.fine):
        out.result(bounds)
        for part in (bounds.reason, *extras.values()):
            out.note(str(part))
    elif out.json:
        _print_json(answer, out, extras, proof=not given.no_proof)
    else:
        proof = (bounds or answer).derivation if given.derivation or given.fine else None
        proof = proof.fine if given.fine and proof is not None else proof
        models = given.models and _has_models(answer, out)
        (_print_latex if out.latex else _print_text)(answer, out, extras, proof, models)
    return EXIT_STATUS[answer.status]


def _print_json(answer: "Answer", out: Output, extras: dict[str, Any], *, proof: bool) -> None:
    """Print the saved answer, with any conditions and remedies from `extras` added to it."""
    saved = answer.to_json(proof=proof)
    more = {}
    if "influence" in extras:  # A saved answer holds only what `verify` rechecks.
        out.note(extras["influence"])
    if "conditions" in extras:
        more["pearl_conditions"] = extras["conditions"].to_data()
    if "remedies" in extras:
        more["remedies"] = answer.remedies.to_data()
    out.verbatim(json.dumps(json.loads(saved) | more) if more else saved)


def _print_latex(
    answer: "Answer", out: Output, extras: dict[str, Any], proof: "Derivation | None", models: bool
) -> None:
    """Print the derivation, else the two models if `models`, else the answer, as LaTeX.

    Sentences and `extras` go to stderr.
    """
    from causalsym.explanation.sentences import remarks

    witness = answer.witness if models else None
    shown = proof if proof is not None else witness or answer
    out.verbatim(shown.latex(**out.style))
    words = remarks(answer.outcome) if answer else [answer.witness or answer.reason]
    for part in (*words, *extras.values()):
        out.note(str(part))


def _print_text(
    answer: "Answer", out: Output, extras: dict[str, Any], proof: "Derivation | None", models: bool
) -> None:
    """Print the answer and `extras` as text, then the derivation or, if `models`, two models."""
    lines = list(_answer_lines(answer, out))
    for title, extra in extras.items():
        lines += [
            "",
            f"{title}:",
            *map(str if title == "bounds" else wrapped, str(extra).splitlines()),
        ]
    if proof is not None:
        # As comments, so that the whole output is a derivation file.
        out.lines(f"# {line}".rstrip() for line in "\n".join(lines).splitlines())
        out.lines(["", str(proof)])
        return
    out.text("\n".join(lines))
    if models and answer.witness:
        out.lines(["", answer.witness.tables()])


def _answer_lines(answer: "Answer", out: Output) -> Iterator[str]:
    """Yield the lines that give the query, its status, and its estimand or why it has none."""
    from causalsym.explanation.sentences import remarks

    how = {"notation": out.style["notation"], "ascii": out.ascii}
    yield f"query: {answer.query.text(**how)}"
    if answer.definition != answer.query:
        yield f"read as: {answer.definition.text(**how)}"
    if answer.estimand is None:
        line = wrapped(f"{answer.status}: {answer.witness or answer.reason}")
        yield line.replace(answer.status, coloured(answer.status), 1)
        return
    yield f"{coloured(answer.status)}: {answer.estimand.text(**how)}"
    yield from map(wrapped, remarks(answer.outcome))
    yield "assumptions:"
    yield from (wrapped(f"- {sentence}") for sentence in answer.assumptions)


def _has_models(answer: "Answer", out: Output) -> bool:
    """Whether two models prove the query not identifiable. A failed search is noted on stderr."""
    try:
        return answer.witness is not None and bool(answer.witness.results)
    except LimitError as error:
        out.note(str(error))
        return False
