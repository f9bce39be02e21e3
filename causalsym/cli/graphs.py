"""The commands that need a graph alone: `holds`, `adjust`, `independences` and `draw`."""

import sys
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Exit, Option

from causalsym.cli import options, reading
from causalsym.cli.options import Many, repeated
from causalsym.cli.output import NO, YES, Output, note
from causalsym.errors import QueryError

if TYPE_CHECKING:
    from causalsym.api.graph import Graph

T = TypeVar("T")

_Limit = Annotated[int, Option("--limit", metavar="N", min=1, help="List at most this many.")]


def holds(
    graph: options.GraphText,
    statement: Annotated[str, Argument(metavar="STATEMENT", help="An independence.")],
    latex: options.Latex = False,
    json: options.Json = False,
    ascii: options.Ascii = False,
    name: options.Names = None,
) -> None:
    """Decide whether a graph implies an independence.

    \b
    Examples:
      causalsym holds "X -> Z -> Y" "X _||_ Y | Z"
      causalsym holds "W -> X -> Y; W -> Y" "(Y _||_ X | W) in G_<out(X)>"
      causalsym holds "X -> Z -> Y; X -> Y" "Y_<x, z> _||_ Z_<x*>"
    """
    from causalsym.api import queries
    from causalsym.render.latex import LatexStyle, to_latex
    from causalsym.render.text import to_text

    read = reading.read_graph(graph)
    out = Output(ascii=ascii, latex=latex, json=json).styled(read, name)
    found = queries.holds(read, statement)
    if json:
        path = found.path and {"nodes": found.path.nodes, "arrows": found.path.arrows}
        asked = to_text(found.statement, graph=read)
        out.data({"statement": asked, "holds": bool(found), "path": path})
    elif latex:
        claim = to_latex(found.statement, LatexStyle.of(out.style), read)
        out.verbatim(claim if found else claim + r" \text{ is not implied}")
    else:
        out.verbatim(str(found))
    raise Exit(YES if found else NO)


def adjust(
    graph: options.GraphText,
    exposure: Annotated[Many, repeated("--exposure", "X", "By default, the graph's.")] = None,
    outcome: Annotated[Many, repeated("--outcome", "Y", "By default, the graph's.")] = None,
    check: Annotated[
        Many, repeated("--check", "A,B", 'Test this set; "" is the empty one.')
    ] = None,
    smallest: Annotated[
        bool, Option("--smallest", help="One set with the fewest members.")
    ] = False,
    front_door: Annotated[bool, Option("--front-door", help="A minimal front-door set.")] = False,
    always: Annotated[Many, repeated("--always", "A,B", "Every set must hold these.")] = None,
    never: Annotated[Many, repeated("--never", "A,B", "No set may hold these.")] = None,
    limit: _Limit = 100,
    mark: options.Marks = None,
    json: options.Json = False,
    ascii: options.Ascii = False,
) -> None:
    """List the minimal adjustment sets, or test one.

    \b
    Examples:
      causalsym adjust study.dag
      causalsym adjust "W -> X -> Y; W -> Y" --exposure X --outcome Y --check W
    """
    if bool(check) + smallest + front_door > 1:
        raise QueryError("choose one of --check, --smallest and --front-door")
    if (always or never) and (check or front_door):
        raise QueryError("--always and --never go with neither --check nor --front-door")
    read, out = reading.read_graph(graph, mark), Output(ascii=ascii, json=json)
    ends: dict[str, Any] = {
        "exposure": reading.names(exposure) if exposure else None,
        "outcome": reading.names(outcome) if outcome else None,
    }
    if check:
        raise Exit(_check(read, reading.names(check), ends, out))
    limits = {"always": reading.names(always or ()), "never": reading.names(never or ())}
    sets: Iterable[tuple[str, ...] | None]
    if front_door:
        kind, sets = "front-door", [read.front_door_set(**ends)]
    elif smallest:
        kind, sets = "adjustment", [read.smallest_adjustment_set(**ends, **limits)]
    else:
        kind, sets = "adjustment", read.adjustment_sets(**ends, **limits)
    listed, cut_short = _first((found for found in sets if found is not None), limit)
    if json:
        out.data({"sets": listed, "cut_short": cut_short})
    elif listed:
        out.lines(_set_text(found) for found in listed)
    else:
        out.verbatim(f"No {kind} set exists{' within those limits' * bool(always or never)}.")
    raise Exit(YES if listed else NO)


def _check(graph: "Graph", covariates: list[str], ends: dict[str, Any], out: Output) -> int:
    found = graph.check_adjustment(covariates, **ends)
    if out.json:
        path = found.path and {"nodes": found.path.nodes, "arrows": found.path.arrows}
        out.data({"valid": bool(found), "forbidden": list(found.forbidden), "path": path})
    else:
        out.verbatim(str(found))
    return YES if found else NO


def _set_text(names: tuple[str, ...]) -> str:
    from causalsym.render.text import name_text

    return f"{{{', '.join(map(name_text, names))}}}" if names else "{} (the empty set suffices)"


def _first(items: Iterable[T], limit: int) -> tuple[list[T], bool]:
    listed = list(islice(items, min(limit, sys.maxsize - 1) + 1))
    if len(listed) > limit:
        note(f"These are the first {limit:,}; raise --limit for more.")
    return listed[:limit], len(listed) > limit


def independences(
    graph: options.GraphText,
    per_pair: Annotated[
        int | None,
        Option("--per-pair", metavar="N", min=1, help="At most this many for two variables."),
    ] = None,
    limit: _Limit = 1000,
    mark: options.Marks = None,
    json: options.Json = False,
    ascii: options.Ascii = False,
) -> None:
    """List the independences that data could test.

    \b
    Example:
      causalsym independences "X -> Z -> Y"
    """
    read, out = reading.read_graph(graph, mark), Output(ascii=ascii)
    listed, cut_short = _first(read.independences(per_pair), limit)
    if json:
        out.data({"independences": [found._asdict() for found in listed], "cut_short": cut_short})
    else:
        out.lines(
            [*map(str, listed)] or ["The graph implies no independence that data could test."]
        )


def draw(
    graph: options.GraphText,
    explain: Annotated[
        str | None,
        Option("--explain", metavar="TEXT", help="Mark what answers this query or independence."),
    ] = None,
    cut_in: Annotated[Many, repeated("--cut-in", "A,B", "Cut the arrows into these.")] = None,
    cut_out: Annotated[Many, repeated("--cut-out", "A,B", "Cut the arrows out of these.")] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="By default, standard output.")
    ] = None,
    format: Annotated[
        str | None,
        Option(
            "--format", metavar="svg|png|pdf|tikz", help="By default, the file's suffix or SVG."
        ),
    ] = None,
    force: options.Force = False,
    mark: options.Marks = None,
    latex: Annotated[bool, Option("--latex", help="The same as --format tikz.")] = False,
    name: options.Names = None,
) -> None:
    """Draw a graph, and what explains an answer.

    \b
    Examples:
      causalsym draw study.dag -o study.pdf
      causalsym draw "X -> Y; X <-> Y" --explain "P(y | do(x))" -o hedge.svg
    """
    from causalsym.drawing.files import write

    read = reading.read_graph(graph, mark)
    names = Output().styled(read, name).style["names"]
    output = None if output == "-" else output
    format = (format or "tikz" * latex or (Path(output).suffix[1:] if output else "svg")).lower()
    is_tikz = format in ("tikz", "tex")
    if (names or latex) and not is_tikz:
        raise QueryError("--name and --latex are for TikZ pictures")
    if not format:
        raise QueryError(f"the name {output} has no suffix such as .svg, so give --format")
    if output is None and format in ("png", "pdf") and sys.stdout.isatty():
        raise QueryError(f"a terminal cannot show {format.upper()}; give --output FILE")
    into, out_of = reading.names(cut_in or ()), reading.names(cut_out or ())
    picture = read.draw(explain=explain, cut_in=into, cut_out=out_of)
    content = picture.tikz(names).encode() if is_tikz else picture.render(format)
    if output is None:
        sys.stdout.buffer.write(content)
    else:
        write(output, content, force)
        note(f"wrote {output}")
