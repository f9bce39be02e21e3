"""Refusing a trial whose arms differ in a variable that the treatment cannot have changed.

A table under `do(A)` says that every arm is a sample of one population. That fails if the chance of
treatment differed between sites or phases, and the arms' crude means are then confounded.
"""

from collections.abc import Iterable

from causalsym.errors import DataError
from causalsym.graphs.separation import separated
from causalsym.language.diagram import Diagram
from causalsym.language.premises import Distribution
from causalsym.render.text import to_text
from causalsym.tables.association import do_arms_differ
from causalsym.tables.margins import Table


def refuse_unlike_arms(tables: Iterable[Table], graph: Diagram) -> None:
    """Raise `DataError` if a trial's arms differ in a covariate that bears on what it measures."""
    for table in tables:
        frame, held = table.frame, table.distribution
        if held is None or not held.do:
            continue
        given = list(dict.fromkeys([*held.given, *held.frozen.values]))
        for name in [v for v in graph.observed if frame.has(v) and v not in (*held.do, *given)]:
            rest = tuple([v for v in held.variables if v != name])
            is_unchanged = separated(graph, [name], held.do, given, cut_in=held.do)
            if not is_unchanged or separated(
                graph, [name], rest, [*held.do, *given], cut_in=held.do
            ):
                continue
            for treatment in held.do:
                if do_arms_differ(frame, treatment, name, given):
                    within = Distribution(
                        rest, held.do, (*held.given, name), held.frozen, held.gaps
                    )
                    raise DataError(
                        f"the arms of {treatment} in {frame.label} differ in {name}, which "
                        f"{treatment} does not affect, so they are not samples of one population. "
                        f"If the chance of treatment depended on {name}, pass the frame as "
                        f'"{to_text(within)}" and again as "P({name})". If whole groups were '
                        "randomised, name their column with cluster= (--cluster)"
                    )
