"""Decides which missing values ("gaps") a term can do without, and words the errors for others.

A gap is harmless to a term when its row is known to fail one of the term's fixed conditions, as a
censored row fails C=0 in `E[Y | C=0, l]`. The term then has one value whatever the gap hides, so
this takes no assumption about why values are missing.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from causalsym.errors import DataError
from causalsym.graphs.separation import separated
from causalsym.language.diagram import Diagram, reach
from causalsym.language.effects import expand
from causalsym.language.expressions import Expectation, Probability
from causalsym.language.node import Node, postorder, replace
from causalsym.language.premises import Premises, Question
from causalsym.language.terms import Event, Level, Literal, Setting, Variable, world_of
from causalsym.render.prose import listed
from causalsym.render.text import name_text, to_text
from causalsym.tables.association import is_missingness_associated
from causalsym.tables.counting.cells import Cells
from causalsym.tables.counting.frame import Frame
from causalsym.tables.levels import Levels, Mask
from causalsym.tables.needs import Fixed, Need


class MissingValuesError(DataError):
    """The result depends on values that are missing."""


class Gaps:
    """The missing values in the cells that were counted for one need."""

    def __init__(self, need: Need, cells: Cells, levels: Mapping[str, Levels]) -> None:
        self._need, self._cells, self._levels = need, cells, levels
        self._missing = {v: cells.missing[v] for v in need.columns if v in cells.missing}

    def harmful_cells(self) -> dict[str, Mask]:
        """Map each column to the mask of the cells where its gaps are not harmless, if any."""
        need, found = self._need, {}
        for name, missing in self._missing.items():
            spared = self._known_to_differ(need.conditions + need.events * (name in need.measured))
            if (lacking := missing & ~spared).any():
                found[name] = lacking
            elif missing.all():
                found[name] = missing
        return found

    def usable(self, dropped: Collection[str]) -> Mask:
        """Return the mask of the cells that the term may use.

        Left out are the cells that lack a column in `dropped`, and each stratum with harmless gaps.
        The whole stratum goes, since its complete rows may be unusual: counting would not read them
        anyway, but a regression would pool them with the other rows.
        """
        need, kept = self._need, np.ones(len(self._cells.weights), dtype=bool)
        gaps, no_event = ~kept, self._known_to_differ(need.events)
        for name, missing in self._missing.items():
            if name in dropped:
                kept &= ~missing
            else:
                gaps |= missing & ~no_event if name in need.measured else missing
        strata = [self._known_to_differ((pair,)) for pair in need.conditions]
        while strata and (gaps & kept).any():
            widest = np.argmax([(stratum & gaps & kept).sum() for stratum in strata])
            kept &= ~strata.pop(int(widest))
        return kept

    def _known_to_differ(self, fixed: Fixed) -> Mask:
        """Return the mask of the cells known to lack one of the levels in `fixed`."""
        cells, failing = self._cells, np.zeros(len(self._cells.weights), dtype=bool)
        for name, level in fixed:
            differs = cells.codes[name] != self._levels[name].find(level)
            failing |= differs & ~cells.missing[name] if name in cells.missing else differs
        return failing


def refuse_biased_dropping(
    name: str, needs: Sequence[Need], levels: Mapping[str, Levels], premises: Premises
) -> None:
    """Raise `MissingValuesError` if leaving out the rows that lack `name` would bias a term.

    That is so if the gaps are associated with a column on which the term depends but does not
    condition. Without those rows, the term would be about another population.
    """
    graph, frame = premises.graph, needs[0].frame
    kept = [column for need in needs if name not in need.columns for column in need.columns]
    kept += filter(frame.has, graph.observed if graph else ())
    tests = {
        (other, tuple([pair for pair in need.conditions if pair[0] != name]), need.given): None
        for need in needs
        if name in need.columns
        for other in [*dict(need.events), *kept]
        if other != name and _depends_on(need, other, graph)
    }
    for other, conditions, given in tests:
        among = [(levels[v], level) for v, level in conditions]
        adjusted = [v for v in given if v != name and v not in dict(conditions)]
        if is_missingness_associated(frame, name, other, among, adjusted):
            raise MissingValuesError(
                f"the column {name} of {frame.label} is missing in rows that differ in {other}, "
                f"so leaving them out of the terms that read {name} would bias the result: fill in "
                "the values, or delete those rows if only complete ones are of interest"
                + _missingness_advice(name)
                * isinstance(premises, Question)
            )


def refuse_biased_weight_gaps(frame: Frame, needs: Sequence[Need]) -> None:
    """Raise `MissingValuesError` if the rows with no weight differ in a column that is read."""
    weight, plain = str(frame.weight), frame.unweighted()
    if plain.rows_where(~plain.has_value(weight)):
        for other in dict.fromkeys(column for need in needs for column in need.columns):
            if is_missingness_associated(plain, weight, other):
                raise MissingValuesError(
                    f"the weight {weight} of {frame.label} is missing in rows that differ in "
                    f"{other}, so leaving them out could bias the result: fill in the weights, "
                    "with 0 for rows that are no part of the sample"
                )


def missing_error(
    frame: Frame, name: str, rows: int, needs: Sequence[Need], premises: Premises
) -> DataError:
    """Return the error, with advice, for a column `name` that has harmful gaps in `rows` rows.

    Empty `needs` means that every row must be complete, as for bounds.
    """
    graph = premises.graph
    read = list(dict.fromkeys(column for need in needs for column in need.columns))
    others = [v for v in (graph.observed if graph else read) if v != name and frame.has(v)]
    related = [other for other in others if is_missingness_associated(frame, name, other)]
    message = f"the column {name} of {frame.label} is missing in {rows:,} row{'s' * (rows > 1)}"
    if name in premises.missing:
        return MissingValuesError(f"{message}: for the table with gaps, write {name_text(name)}*")
    if not frame.is_numeric(name):
        message += " (in a file, a word such as NA is missing unless the levels declare it)"
    drop = "pass drop_missing=True (--drop-missing)"
    readers = [need for need in needs if name in need.columns]
    fixed = frame.complete_in([name]).constant(related)
    marks = {v: level for v, level in fixed.items() if _may_censor(v, level, name, premises)}
    causes = [other for other in related if other not in marks]
    harmful = [v for v in related if v in fixed or any(_depends_on(n, v, graph) for n in readers)]
    if not related:
        message += (
            f"; fill in the values or, if they are missing purely by chance, {drop} to leave "
            "those rows out"
        )
    elif not readers or not causes or set(harmful) - set(marks):
        message += (
            f". The gaps go with {listed(related)}, so leaving those rows out could bias the "
            "result; fill in the values"
        )
    else:
        drawn = [
            other
            for other in marks
            if not all(other in dict(need.conditions) for need in readers)
            and (other in read or any(_depends_on(need, other, graph) for need in readers))
        ]
        first = f"take {listed(drawn)} out of the graph and " if drawn else ""
        message += (
            f". The gaps go with {listed(related)}; fill in the values or, if the gaps depend on "
            f"nothing but {listed(causes)}, {first}{drop}"
        )
    if isinstance(premises, Question) and not fixed:
        message += _missingness_advice(name)
    is_last = graph is not None and not graph.children.get(name)
    if (needs or is_last) and isinstance(premises, Question) and fixed == marks:
        message += _censoring_advice(name, [*read, *related], marks, premises)
    elif needs and isinstance(premises, Question):
        message += _survival_advice(name, fixed, premises)
    return MissingValuesError(message)


def _missingness_advice(name: str) -> str:
    return (
        ". To say why values are missing, draw a node R with an arrow from each cause, and "
        f'pass missing={{"{name}": "R"}} (--missing {name}=R) with that graph'
    )


def _survival_advice(name: str, fixed: Mapping[str, Level], question: Question) -> str:
    """Return advice for a column that is recorded only until an event, such as a death; or "".

    `fixed` has the columns that have one level wherever `name` is known. The advice is to ask for
    the chance of staying free of the event, which reads no row after the event.
    """
    graph, query = question.graph, expand(question.query, question.graph)
    match query:
        case Expectation(last, ()) | Probability((Event(last, _),), ()):
            events = [
                Event(Variable(event, last.world), Literal(level))
                for event, level in fixed.items()
                if {name, last.name} <= set(graph.children[event])
                and event not in last.world.values
            ]
        case _:
            return ""
    if not events:
        return ""
    free = Probability((*events, Event(last, events[0].value)))
    return (
        f". If {name} does not exist after an event in {events[0].variable.name}, such as a death, "
        f"ask for the chance of no event, naming every period's outcome, as in {to_text(free)}"
    )


def is_censored(
    name: str, frames: Sequence[Frame], question: Question, levels: Mapping[str, Levels]
) -> bool:
    """Whether the outcome `name` is recorded exactly where a parent has the query's level.

    In `E[Y_<A=1, C=0>]`, Y is censored if it is missing exactly where C is not 0. Then any one
    level may fill the gaps. That changes only how the outcome responds to the parent's other
    levels, on which neither the query nor another variable depends.
    """
    graph, nodes = question.graph, postorder(question.query)
    worlds = [n.world.values for n in nodes if isinstance(n, Variable) and n.name == name]
    if not worlds or graph.children[name] or any(name in pair for pair in question.monotone):
        return False
    fixed = {
        parent: value.level
        for parent, value in worlds[0].items()
        if parent in graph.parents[name]
        and isinstance(value, Literal)
        and all(world.get(parent) is value for world in worlds)
    }

    def follows(frame: Frame, parent: str) -> bool:
        """Whether `name` is missing in exactly the rows where `parent` lacks its `fixed` level."""
        cells = frame.count([parent, name])
        places = np.append(levels[parent].places(cells.levels[parent]), -1)[cells.codes[parent]]
        return np.array_equal(places != levels[parent].find(fixed[parent]), cells.codes[name] < 0)

    return any(all(f.has(parent) and follows(f, parent) for f in frames) for parent in fixed)


def _may_censor(other: str, level: Level, name: str, premises: Premises) -> bool:
    """Whether `other`, which is at `level` wherever `name` is known, may be a censoring variable.

    It may if it has no child but `name`, and the query sets it to no other fixed level.
    """
    if not isinstance(premises, Question) or set(premises.graph.children[other]) - {name}:
        return False
    nodes = postorder(expand(premises.query, premises.graph))
    settings = [node for node in nodes if isinstance(node, Setting) and node.variable == other]
    return all(isinstance(s.value, Variable) or s.value == Literal(level) for s in settings)


def _depends_on(need: Need, other: str, graph: Diagram | None) -> bool:
    """Whether selecting rows by the column `other` could change the term that has this `need`."""
    is_drawn = graph and not need.is_cluster and {other, *need.columns} <= graph.rank.keys()
    if other in need.given or graph is None or not is_drawn:
        return other not in need.given
    return not separated(graph, need.measured, [other], need.given)


def _censoring_advice(
    name: str, others: Sequence[str], marks: Mapping[str, Level], question: Question
) -> str:
    """Return advice on drawing the gaps in `name` as censoring, with the query to ask; or "".

    `marks` maps the possible censoring variables to their uncensored levels. There is no advice if
    `name` is an ancestor of a variable in `others`.
    """
    graph = question.graph
    if name not in graph.rank or reach(graph.children, [name]).intersection(others) - {name}:
        return ""
    mark, level = next(iter(marks.items()), ("lost2" if "lost" in graph.rank else "lost", 0))
    y, lost = name_text(name), name_text(mark)
    query = expand(question.query, graph)
    uncensored: dict[Node, Node] = {
        node: Variable(name, world_of({**node.world.values, mark: Literal(level)}))
        for node in postorder(query)
        if isinstance(node, Variable) and node.name == name
    }
    steps = f"draw {lost} -> {y} and an arrow into {lost} from each cause of the loss, and "
    if not marks:
        steps = f"add a column {lost} that is 1 where {y} is missing and 0 elsewhere, {steps}"
    elif mark in graph.parents[name]:
        steps = ""
    if not steps and all(old is new for old, new in uncensored.items()):
        return ""
    return f". If {y} is censored, {steps}ask for {to_text(replace(query, uncensored))}"
