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
from causalsym.tables.margins import Margins, Table


def refuse_unlike_arms(tables: Iterable[Table], margins: Margins, graph: Diagram) -> None:
    """Raise `DataError` if a trial's arms differ in a covariate that bears on a term of the trial.

    A covariate on which all those terms condition does no harm.
    """
    for table in tables:
        frame, held = table.frame, table.distribution
        if held is None or not held.do:
            continue
        needs = [need for need in margins.needs.get(frame, ()) if held.do[0] in need.given]
        given = list(dict.fromkeys([*held.given, *held.frozen.values]))
        for name in filter(frame.has, graph.observed):
            if all(name in need.given for need in needs) or name in (*held.do, *given):
                continue
            rest = tuple([v for v in held.variables if v != name])
            is_unchanged = separated(graph, [name], held.do, given, cut_in=held.do)
            is_idle = separated(graph, [name], rest, [*held.do, *given], cut_in=held.do)
            for treatment in held.do if is_unchanged and not is_idle else ():
                if do_arms_differ(frame, treatment, name, given):
                    within = Distribution(rest, held.do, (*held.given, name), *held.fields[3:])
                    raise DataError(
                        f"the arms of {treatment} in {frame.label} differ in {name}, which it does "
                        "not affect, so they are not samples of one population. If the chance of "
                        f'treatment depended on {name}, pass the frame as "{to_text(within)}" and '
                        f'again as "P({name})". If whole groups were randomised, name their column '
                        "with cluster= (--cluster)"
                    )
