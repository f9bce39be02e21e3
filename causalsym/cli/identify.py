"""`causalsym identify`."""

import json as json_format
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from causalsym.cli import options, reading
from causalsym.cli.output import EXIT_STATUS, Output, coloured, note, wrapped
from causalsym.errors import LimitError

if TYPE_CHECKING:
    from causalsym.api.answer import Answer
    from causalsym.api.derivation import Derivation


def identify(
    graph: options.GraphText,
    query: Annotated[
        str | None,
        Argument(metavar="QUERY", help="By default, the effect of the exposure on the outcome."),
    ] = None,
    available: options.Available = None,
    levels: options.Levels = None,
    monotone: options.Monotone = None,
    adjust: options.Adjust = None,
    mark: options.Marks = None,
    derivation: Annotated[
        bool, Option("--derivation", help="Prove a yes, as a file that verify reads.")
    ] = False,
    fine: Annotated[bool, Option("--fine", help="The derivation with every small step.")] = False,
    models: Annotated[bool, Option("--models", help="Prove a no, with two models.")] = False,
    remedies: Annotated[bool, Option("--remedies", help="What would make a no a yes.")] = False,
    conditions: Annotated[
        bool, Option("--conditions", help="Pearl's sufficient conditions for an NDE or NIE.")
    ] = False,
    report: Annotated[
        str | None, Option("--report", metavar="FILE.tex", help="Write a LaTeX appendix.")
    ] = None,
    force: options.Force = False,
    latex: options.Latex = False,
    json: options.Json = False,
    no_proof: Annotated[bool, Option("--no-proof", help="Leave the proof out of JSON.")] = False,
    ascii: options.Ascii = False,
    name: options.Names = None,
    notation: options.Notation = "auto",
    integrals: options.Integrals = False,
    width: options.Width = None,
) -> None:
    """Derive a formula for a query, or show that there is none.

    \b
    Examples:
      causalsym identify "X -> Z -> Y; X <-> Y" "P(y | do(x))" --derivation
      causalsym identify "X -> Z -> Y; X -> Y" "NDE(x, x*; Y)" --latex
      causalsym identify "X -> Y; X <-> Y" "TE(x, x*; Y)" --models --remedies
      causalsym identify "X -> Y; X <-> Y" "ETT(x, x*; Y)" --available experiments --levels X=0,1
      causalsym identify study.dag --report appendix.tex
    """
    from causalsym.api import queries

    read = reading.read_graph(graph, mark)
    out = Output(ascii=ascii, latex=latex, json=json).styled(read, name, notation, integrals, width)
    answer = queries.identify(
        read,
        query,
        available=available or None,
        adjust=reading.names(adjust) if adjust else None,
        **reading.premises(levels, monotone),
    )
    extras: dict[str, Any] = {}
    if conditions:
        extras["conditions"] = answer.check_conditions()
    if remedies:
        extras["remedies"] = answer.remedies
    if report is not None:
        answer.report(report, overwrite=force, **out.style)
        note(f"wrote {report}")

    proof = answer.derivation if (derivation or fine) and not json else None
    proof = proof.fine if fine and proof is not None else proof
    if json:
        _print_json(answer, out, extras, proof=not no_proof)
    elif latex:
        _print_latex(answer, out, extras, proof, models)
    else:
        _print_text(answer, out, extras, proof, models)
    raise Exit(EXIT_STATUS[answer.status])


def _print_json(answer: "Answer", out: Output, extras: dict[str, Any], *, proof: bool) -> None:
    saved = answer.to_json(proof=proof)
    more = {}
    if "conditions" in extras:
        more["pearl_conditions"] = extras["conditions"].to_data()
    if "remedies" in extras:
        found = answer.remedies
        listed = [remedy.to_data() for remedy in found]
        more["remedies"] = {"found": listed, "complete": found.complete, "notes": found.notes}
    out.verbatim(json_format.dumps(json_format.loads(saved) | more) if more else saved)


def _print_latex(
    answer: "Answer", out: Output, extras: dict[str, Any], proof: "Derivation | None", models: bool
) -> None:
    from causalsym.identification.explanations import remarks

    witness = answer.witness if models and _has_models(answer) else None
    shown = proof if proof is not None else witness or answer
    out.verbatim(shown.latex(**out.style))
    words = remarks(answer.outcome) if answer else [answer.witness or answer.reason]
    for part in (*words, *extras.values()):
        note(str(part))


def _print_text(
    answer: "Answer", out: Output, extras: dict[str, Any], proof: "Derivation | None", models: bool
) -> None:
    lines = list(_summary(answer, out))
    for title, extra in extras.items():
        lines += ["", f"{title}:", *map(wrapped, str(extra).splitlines())]
    if proof is not None:
        # As comments, so that the whole output is a derivation file.
        out.lines(f"# {line}".rstrip() for line in "\n".join(lines).splitlines())
        out.lines(["", str(proof)])
        return
    out.text("\n".join(lines))
    if models and answer.witness and _has_models(answer):
        out.lines(["", answer.witness.tables()])


def _summary(answer: "Answer", out: Output) -> Iterator[str]:
    from causalsym.identification.explanations import remarks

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


def _has_models(answer: "Answer") -> bool:
    try:
        return answer.witness is not None and bool(answer.witness.results)
    except LimitError as error:
        note(str(error))
        return False
