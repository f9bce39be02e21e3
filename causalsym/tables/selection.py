"""Refuses a sample that shows only one level of one of the graph's variables.

Such rows were most likely selected on that variable. They are then a sample of P(V | S=s), and a
formula for P(V) can be far off, even though it never reads S.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from causalsym.errors import DataError
from causalsym.graphs.separation import separated
from causalsym.language.diagram import Diagram
from causalsym.language.effects import expand
from causalsym.language.expressions import Term, terms_in
from causalsym.language.node import postorder
from causalsym.language.one_world import as_probability
from causalsym.language.premises import Distribution, Question
from causalsym.language.terms import Level, Literal, Setting, Variable, world_of
from causalsym.render.text import name_text, to_text
from causalsym.tables.counting.frame import Frame
from causalsym.tables.levels import quoted_level
from causalsym.tables.margins import Table, table_for
from causalsym.tables.markers import in_columns


def refuse_selected(terms: Iterable[Term], tables: Sequence[Table], question: Question) -> None:
    """Refuse a sample selected on a variable, unless the graph shows that no term is affected."""
    constants: dict[tuple[Table, tuple[str, ...]], tuple[Table, dict[str, Level]]] = {}
    for term in terms:
        table = table_for(term, tables)
        heads = [event.variable.name for event in as_probability(term).events]
        do = term.variables[0].world.values
        given = [*do, *[event.variable.name for event in term.given]]
        gaps = tuple([name for name in table.frame.incomplete if name in (*heads, *given)])
        if (table, gaps) not in constants:
            rows = replace(table, frame=table.frame.complete_in(gaps)) if gaps else table
            constants[table, gaps] = rows, constant_variables(rows, question)
        rows, found = constants[table, gaps]
        for name, level in found.items():
            # Separation from each of several variables is separation from all of them.
            if not separated(question.graph, heads, [name], given, cut_in=do):
                raise selection_error(rows, name, level, question)


def constant_variables(table: Table, question: Question) -> dict[str, Level]:
    """Map each variable that is constant in the table, and so suggests selection, to its level.

    Variables that the table's distribution sets, fixes or conditions on do not count. Nor does one
    with declared levels, if the table holds probabilities, or has a name and the query is about the
    variable: its other levels then have probability 0. A column that the distribution omits does
    count, unless the graph separates it from the distribution's variables.
    """
    graph, frame, held, fixed = (
        question.graph,
        table.frame,
        table.distribution,
        _design_variables(table),
    )

    def is_accounted_for(name: str) -> bool:
        if held and not table.has(name):
            return separated(graph, held.variables, [name], held.do + held.given, cut_in=held.do)
        return (
            name in question.levels
            and (frame.holds_shares or (bool(held) and name in _outcomes_and_treatments(question)))
            and not _is_made_constant(frame, name)
        )

    found = frame.constant([v for v in graph.observed if frame.has(v) and v not in fixed])
    return {name: level for name, level in found.items() if not is_accounted_for(name)}


def selection_error(table: Table, name: str, level: Level, question: Question) -> DataError:
    """Return the error, with remedies, for a table in which `name` is always at `level`."""
    graph, frame = question.graph, table.frame
    if _is_made_constant(frame, name):
        return DataError(
            f"{name} is {quoted_level(level)} in every complete row of {frame.label}, so leaving "
            f"out the others would select on {name}: fill in the missing values"
        )
    fault = f"{name} is {quoted_level(level)} in every row of {frame.label}"
    fault += ", which goes against positivity"
    if frame.count([name]).missing:
        fault += " (its empty cells aside: fill them in if they stand for another level)"
    node = _node_of(table, name)
    is_part = len(table.columns.get(node, ())) > 1
    if not table.has(name):
        otherwise = f"If no unit was left out for its {name}, delete that column from the frame"
    elif name in _outcomes_and_treatments(question):
        otherwise = f"If no unit was left out for its {name}, declare the levels of {node}"
        if table.distribution is None:  # People declare levels for other reasons too.
            whole = _name_of(table, Distribution(_seen(table, graph, ())))
            otherwise += f', and say so by passing the frame as {{"{whole}": frame}}'
    else:
        removal = f"{name} out of columns" if is_part else f"{node} out of the graph"
        if is_root(graph, name):
            otherwise = f"If only such units are of interest, take {removal}"
        else:
            otherwise = f"If no unit was left out for its {name}, take {removal}"
    if is_part:
        selected = f"If the rows were selected on {name}, give it a node of its own. "
    else:
        selected = _how_to_declare(table, name, level, graph)
    return DataError(f"{fault}. {selected}{otherwise}")


def _how_to_declare(table: Table, name: str, level: Level, graph: Diagram) -> str:
    """Return a sentence on how to declare that the frame was selected on `name`.

    It is empty if the declared table would have no other variable.
    """
    fixed, held = _design_variables(table), table.distribution
    seen = _seen(table, graph, (*fixed, name))
    levels = world_of({**(held.frozen.values if held else {}), name: Literal(level)})
    do, known, gaps = (held.do, held.given, held.gaps) if held else ((), (), ())
    seen += tuple([v for v in fixed if held and v in held.measured])
    if not seen:
        return ""
    given = _name_of(table, Distribution(seen, do, (*known, name), levels, gaps))
    text = f'If the rows were selected on {name}, pass the frame as {{"{given}": frame}} '
    text += f'("{given}=FILE")'
    if level == 1 and held is None:  # A table's name overrules the mark.
        text += f", or mark {name_text(_node_of(table, name))} [selected] in the graph"
    return f"{text}. "


def _seen(table: Table, graph: Diagram, but: Collection[str]) -> tuple[str, ...]:
    """Return the graph's variables that the table has, other than those in `but`."""
    return tuple([v for v in graph.observed if table.has(v) and v not in but])


def _node_of(table: Table, column: str) -> str:
    """Return the node that stands for a column in the user's graph."""
    return next((node for node, names in table.columns.items() if column in names), column)


def _name_of(table: Table, distribution: Distribution) -> str:
    """Return a distribution over columns as the user would write it, with their nodes' names."""
    nodes = {column: [node] for node, names in table.columns.items() for column in names}
    return to_text(in_columns(distribution, nodes))


def is_root(graph: Diagram, name: str) -> bool:
    """Whether `name` has no parent or confounder, so that selecting on it equals setting it."""
    return not graph.parents[name] and not graph.spouses[name]


def _is_made_constant(frame: Frame, name: str) -> bool:
    """Whether a constant column varied until incomplete rows were left out."""
    return frame.as_given is not None and not frame.as_given.constant([name])


def _design_variables(table: Table) -> Collection[str]:
    """Return the variables that a table sets, conditions on or fixes, and its gap indicators."""
    held = table.distribution
    if held is None:
        return ()
    return dict.fromkeys([*held.do, *held.given, *held.frozen.values, *dict(held.gaps).values()])


def _outcomes_and_treatments(question: Question) -> Mapping[str, None]:
    """Return the query's outcomes and treatments, but not variables that it only conditions on."""
    return {
        node.name if isinstance(node, Variable) else node.variable: None
        for term in terms_in(expand(question.query, question.graph))
        for event in as_probability(term).events
        for node in postorder(event)
        if isinstance(node, (Variable, Setting))
    }
