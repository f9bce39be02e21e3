"""The commands that check derivations and equations: `verify`, `equal` and `examples`."""

from argparse import Namespace
from pathlib import Path

from causalsym.cli import options, reading
from causalsym.cli.options import command, option
from causalsym.cli.output import EXIT_STATUS, YES, Output
from causalsym.errors import QueryError


@command(
    option("file", "FILE", "A derivation, a saved answer, or - for standard input.", nargs="?"),
    option("--example", "NAME", "Check one of `causalsym examples`."),
    *options.STYLES,
)
def verify(given: Namespace, out: Output) -> int:
    """Check each step of a derivation, or a saved answer's proof.

    Examples:
      causalsym verify homework.txt
      causalsym verify --example front-door
      causalsym identify "X -> Y; X <-> Y" "P(y | do(x))" --json | causalsym verify -
    """
    from causalsym.api import checking as verification
    from causalsym.verification import catalogue

    if (given.file is None) == (given.example is None):
        raise QueryError("give either a FILE or --example NAME")
    source: str | Path
    if given.file is None:
        source = catalogue.example(given.example).text
    else:
        source = reading.standard_input() if given.file == "-" else Path(given.file)
    report = verification.verify(source)
    out.result(report)
    return EXIT_STATUS[report.status]


@command(
    options.GRAPH,
    option("left", "LEFT", "An expression."),
    option("right", "RIGHT", "Another."),
    options.ASSUME,
    *options.PREMISES,
    *options.STYLES,
)
def equal(given: Namespace, out: Output) -> int:
    """Decide whether two expressions are equal in a graph.

    Example:
      causalsym equal "X -> Y; X <-> Y" "P(y | do(x))" "P(y | x)"
    """
    from causalsym.api import checking as verification

    graph, premises = reading.graph_or_none(given), reading.premises(given)
    report = verification.equal(graph, given.left, given.right, assume=given.assume, **premises)
    out.result(report)
    return EXIT_STATUS[report.status]


@command(option("example", "NAME", "The one to print.", nargs="?"), *options.PLAIN)
def examples(given: Namespace, out: Output) -> int:
    """List the worked derivations and common slips, or print one.

    Examples:
      causalsym examples
      causalsym examples front-door > mine.txt
    """
    from causalsym.verification import catalogue

    chosen = catalogue.examples() if given.example is None else (catalogue.example(given.example),)
    if out.json:
        out.data([{**vars(entry), "is_slip": entry.is_slip} for entry in chosen])
    elif given.example is None:
        width = max(len(entry.name) for entry in chosen)
        out.lines(f"{entry.name:{width}}  {entry.title}" for entry in chosen)
    else:
        out.verbatim(chosen[0].text.rstrip())
    return YES
