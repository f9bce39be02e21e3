"""The commands that need a graph alone: `holds`, `adjust`, `instruments` and the like."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from causalsym.cli import options, reading
from causalsym.cli.options import Option, at_least, command, option, repeated, switch
from causalsym.cli.output import NO, YES, Output
from causalsym.errors import QueryError
from causalsym.progress import paused

if TYPE_CHECKING:
    from causalsym.api.verdicts import AdjustmentCheck, Separation

T = TypeVar("T")

_EXPOSURE_AND_OUTCOME = (
    repeated("--exposure", "X", "By default, the graph's."),
    repeated("--outcome", "Y", "By default, the graph's."),
)


def _exposure_and_outcome(given: Namespace) -> dict[str, Any]:
    """Return `--exposure` and `--outcome` as keyword arguments, each None if it was not given."""
    named = {"exposure": given.exposure, "outcome": given.outcome}
    return {role: reading.names(names) if names else None for role, names in named.items()}


def _limit_option(default: int) -> Option:
    words = f"List at most this many; by default {default}."
    return option("--limit", "N", words, type=at_least(1), default=default)


@command(options.GRAPH, option("statement", "STATEMENT", "An independence."), *options.FORMATS)
def holds(given: Namespace, out: Output) -> int:
    """Decide whether a graph implies an independence.

    Examples:
      causalsym holds "X -> Z -> Y" "X _||_ Y | Z"
      causalsym holds "W -> X -> Y; W -> Y" "(Y _||_ X | W) in G_<out(X)>"
      causalsym holds "X -> Z -> Y; X -> Y" "Y_<x, z> _||_ Z_<x*>"
    """
    from causalsym.api import queries
    from causalsym.render.latex import LatexStyle, to_latex
    from causalsym.render.text import to_text

    graph = reading.read_graph(given)
    found = queries.holds(graph, given.statement)
    if out.json:
        asked = to_text(found.statement, graph=graph)
        out.data({"statement": asked, "holds": bool(found), "path": _open_path_data(found)})
    elif out.latex:
        claim = to_latex(found.statement, LatexStyle.of(out.style), graph)
        out.verbatim(claim if found else claim + r" \text{ is not implied}")
    else:
        out.verbatim(str(found))
    return YES if found else NO


@command(
    options.GRAPH,
    *_EXPOSURE_AND_OUTCOME,
    repeated("--check", "A,B", 'Test this set; "" is the empty one.'),
    switch("--smallest", "One set with the fewest members."),
    switch("--front-door", "A minimal front-door set."),
    repeated("--always", "A,B", "Every set must hold these."),
    repeated("--never", "A,B", "No set may hold these."),
    _limit_option(100),
    options.MARK,
    *options.PLAIN,
)
def adjust(given: Namespace, out: Output) -> int:
    """List the minimal adjustment sets, or test one.

    Examples:
      causalsym adjust study.dag
      causalsym adjust "W -> X -> Y; W -> Y" --exposure X --outcome Y --check W
    """
    is_limited = bool(given.always or given.never)
    if bool(given.check) + given.smallest + given.front_door > 1:
        raise QueryError("choose one of --check, --smallest and --front-door")
    if is_limited and (given.check or given.front_door):
        raise QueryError("--always and --never go with neither --check nor --front-door")
    graph, ends = reading.read_graph(given), _exposure_and_outcome(given)
    if given.check:
        return _print_adjustment_check(
            graph.check_adjustment(reading.names(given.check), **ends), out
        )
    limits = {"always": reading.names(given.always), "never": reading.names(given.never)}
    sets: Iterable[tuple[str, ...] | None]
    if given.front_door:
        kind, sets = "front-door", [graph.front_door_set(**ends)]
    elif given.smallest:
        kind, sets = "adjustment", [graph.smallest_adjustment_set(**ends, **limits)]
    else:
        kind, sets = "adjustment", graph.adjustment_sets(**ends, **limits)
    listed, cut_short = _take_up_to(
        (found for found in sets if found is not None), given.limit, out
    )
    if out.json:
        out.data({"sets": listed, "cut_short": cut_short})
    elif listed:
        out.lines(map(_set_text, listed))
    else:
        out.verbatim(f"No {kind} set exists{' within those limits' * is_limited}.")
    return YES if listed else NO


@command(options.GRAPH, *_EXPOSURE_AND_OUTCOME, options.MARK, *options.PLAIN)
def instruments(given: Namespace, out: Output) -> int:
    """List the instruments, each with the set to condition on.

    Examples:
      causalsym instruments study.dag
      causalsym instruments "W -> {Z Y}; Z -> X -> Y; X <-> Y" --exposure X --outcome Y
    """
    found = reading.read_graph(given).instruments(**_exposure_and_outcome(given))
    if out.json:
        out.data({"instruments": [instrument._asdict() for instrument in found]})
    else:
        out.verbatim("\n".join(map(str, found)) or "No instrument exists.")
    return YES if found else NO


def _print_adjustment_check(found: "AdjustmentCheck", out: Output) -> int:
    """Print whether an adjustment set is valid, and return the exit status."""
    if out.json:
        out.data(
            {
                "valid": bool(found),
                "forbidden": list(found.forbidden),
                "path": _open_path_data(found),
            }
        )
    else:
        out.verbatim(str(found))
    return YES if found else NO


def _open_path_data(found: "AdjustmentCheck | Separation") -> dict[str, object] | None:
    """Return a result's open path as data for JSON, or None if it has none."""
    return {"nodes": found.path.nodes, "arrows": found.path.arrows} if found.path else None


def _set_text(names: tuple[str, ...]) -> str:
    from causalsym.render.text import name_text

    return f"{{{', '.join(map(name_text, names))}}}" if names else "{} (the empty set suffices)"


def _take_up_to(items: Iterable[T], limit: int, out: Output) -> tuple[list[T], bool]:
    """Return the first `limit` items and whether there are more, which is also noted on stderr."""
    listed = list(islice(items, min(limit, sys.maxsize - 1) + 1))
    if len(listed) > limit:
        out.note(f"These are the first {limit:,}; raise --limit for more.")
    return listed[:limit], len(listed) > limit


@command(
    options.GRAPH,
    option("--per-pair", "N", "At most this many for two variables.", type=at_least(1)),
    _limit_option(1000),
    options.MARK,
    *options.PLAIN,
)
def independences(given: Namespace, out: Output) -> int:
    """List the independences that data could test.

    Example:
      causalsym independences "X -> Z -> Y"
    """
    implied = reading.read_graph(given).independences(given.per_pair)
    listed, cut_short = _take_up_to(implied, given.limit, out)
    if out.json:
        out.data({"independences": [found._asdict() for found in listed], "cut_short": cut_short})
    elif listed:
        out.lines(map(str, listed))
    else:
        out.verbatim("The graph implies no independence that data could test.")
    return YES


@command(
    options.GRAPH,
    option("--explain", "TEXT", "Mark what answers this query or independence."),
    options.AVAILABLE,
    options.MISSING,
    repeated("--cut-in", "A,B", "Cut the arrows into these."),
    repeated("--cut-out", "A,B", "Cut the arrows out of these."),
    option("-o --output", "FILE", "By default, standard output."),
    option("--format", "svg|png|pdf|tikz", "By default, the file's suffix or SVG."),
    options.FORCE,
    options.MARK,
    switch("--latex", "The same as --format tikz."),
    options.NAME,
)
def draw(given: Namespace, out: Output) -> int:
    """Draw a graph, and what explains an answer.

    Examples:
      causalsym draw study.dag -o study.pdf
      causalsym draw "X -> Y; X <-> Y" --explain "P(y | do(x))" -o hedge.svg
    """
    from causalsym.api.queries import identify
    from causalsym.files import write

    graph, names = reading.read_graph(given), out.style["names"]
    file = None if given.output == "-" else given.output
    suffix = "svg" if file is None else Path(file).suffix[1:]
    format = (given.format or "tikz" * out.latex or suffix).lower()
    is_tikz = format in ("tikz", "tex")
    if (names or out.latex) and not is_tikz:
        raise QueryError("--name and --latex are for TikZ pictures")
    if not format:
        raise QueryError(f'the name "{file}" has no suffix such as .svg, so give --format')
    if file is None and format in ("png", "pdf") and sys.stdout.isatty():
        raise QueryError(f"a terminal cannot show {format.upper()}; give --output FILE")
    into, out_of = reading.names(given.cut_in), reading.names(given.cut_out)
    subject = given.explain
    if given.available or given.missing:
        tables, gaps = given.available or None, reading.missing(given)
        # With nothing to explain, the query "1" marks only selection, populations and gaps.
        subject = identify(graph, subject or "1", available=tables, missing=gaps)
    picture = graph.draw(explain=subject, cut_in=into, cut_out=out_of)
    content = picture.tikz(names).encode() if is_tikz else picture.render(format)
    if file is None:
        with paused():
            sys.stdout.buffer.write(content)
            sys.stdout.flush()
    else:
        write(file, content, given.force)
        out.note(f"wrote {file}")
    return YES
