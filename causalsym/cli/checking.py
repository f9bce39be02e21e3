"""`causalsym verify`, `equal` and `examples`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from causalsym.cli import options, reading
from causalsym.cli.output import EXIT_STATUS, Output
from causalsym.errors import QueryError


def verify(
    file: Annotated[
        str | None,
        Argument(metavar="FILE", help="A derivation, a saved answer, or - for standard input."),
    ] = None,
    example: Annotated[
        str | None, Option("--example", metavar="NAME", help="Check one of `causalsym examples`.")
    ] = None,
    latex: options.Latex = False,
    json: options.Json = False,
    ascii: options.Ascii = False,
    name: options.Names = None,
    notation: options.Notation = "auto",
    integrals: options.Integrals = False,
    width: options.Width = None,
) -> None:
    """Check each step of a derivation, or a saved answer's proof.

    \b
    Examples:
      causalsym verify homework.txt
      causalsym verify --example front-door
      causalsym identify "X -> Y; X <-> Y" "P(y | do(x))" --json | causalsym verify -
    """
    from causalsym.verification import catalogue
    from causalsym.verification import verify as verification

    out = Output(ascii=ascii, latex=latex, json=json).styled(None, name, notation, integrals, width)
    if file is not None and example is None:
        report = verification.verify(reading.standard_input() if file == "-" else Path(file))
    elif example is not None and file is None:
        report = verification.verify(catalogue.example(example).text)
    else:
        raise QueryError("give either a FILE or --example NAME")
    out.result(report)
    raise Exit(EXIT_STATUS[report.status])


def equal(
    graph: options.GraphText,
    left: Annotated[str, Argument(metavar="LEFT", help="An expression.")],
    right: Annotated[str, Argument(metavar="RIGHT", help="Another.")],
    assume: Annotated[
        options.Many, options.repeated("--assume", "STATEMENT", "An independence or an equation.")
    ] = None,
    levels: options.Levels = None,
    monotone: options.Monotone = None,
    latex: options.Latex = False,
    json: options.Json = False,
    ascii: options.Ascii = False,
) -> None:
    """Decide whether two expressions are equal in a graph.

    \b
    Example:
      causalsym equal "X -> Y; X <-> Y" "P(y | do(x))" "P(y | x)"
    """
    from causalsym.verification import verify as verification

    out = Output(ascii=ascii, latex=latex, json=json)
    stated = reading.premises(levels, monotone)
    report = verification.equal(
        reading.read_graph(graph), left, right, assume=assume or (), **stated
    )
    out.result(report)
    raise Exit(EXIT_STATUS[report.status])


def examples(
    name: Annotated[str | None, Argument(metavar="NAME", help="The one to print.")] = None,
    json: options.Json = False,
    ascii: options.Ascii = False,
) -> None:
    """List the worked derivations and common slips, or print one.

    \b
    Examples:
      causalsym examples
      causalsym examples front-door > mine.txt
    """
    from causalsym.verification import catalogue

    out = Output(ascii=ascii)
    chosen = catalogue.examples() if name is None else (catalogue.example(name),)
    if json:
        out.data([{**vars(entry), "is_slip": entry.is_slip} for entry in chosen])
    elif name is None:
        width = max(len(entry.name) for entry in chosen)
        out.lines(f"{entry.name:{width}}  {entry.title}" for entry in chosen)
    else:
        out.verbatim(chosen[0].text.rstrip())
