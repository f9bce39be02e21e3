"""Choose the role of each variable in a symbolic programme, and decide if its bounds are sharp.

A *design* is such a choice of roles. Any design gives valid bounds. They are sharp if a true model
can take the mechanisms at any point of the programme, in each stratum, and still fit the graph and
give the same tables.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

from causalsym.bounding import sharpness
from causalsym.graphs.hedges import district
from causalsym.graphs.projection import project
from causalsym.language.diagram import Diagram, reach
from causalsym.language.node import Node, postorder
from causalsym.language.premises import Question
from causalsym.language.terms import Setting, Value, Variable
from causalsym.render.prose import listed
from causalsym.rewriting.response_types import names_in


@dataclass(frozen=True)
class Design:
    """The role of each variable in one linear programme."""

    modelled: tuple[str, ...]
    """The variables whose responses are the unknowns."""
    inputs: tuple[str, ...]
    """Instruments and unconfounded treatments. Every probability in the bounds sets them all."""
    natural: tuple[str, ...]
    """The inputs whose natural values, with no intervention, the query also depends on."""
    strata: tuple[str, ...]
    """Covariates. The bounds are averaged over them."""
    context: tuple[str, ...]
    """The covariates on which the query conditions."""


TableView = tuple[tuple[str, ...], tuple[str, ...], Mapping[str, Value]]
"""A table of modelled variables: those that it sets, those that it holds, and any fixed levels."""


def subsets(names: Collection[str]) -> Iterator[tuple[str, ...]]:
    """Yield every subset of the names, the smallest first."""
    return (part for size in range(len(names) + 1) for part in combinations(names, size))


def treatments_in(*nodes: Node) -> set[str]:
    """Return the variables that some intervention in the nodes sets."""
    return {p.variable for node in nodes for p in postorder(node) if isinstance(p, Setting)}


class Designer:
    """Chooses designs for bounding some counterfactuals, given the covariates `context`."""

    def __init__(
        self, question: Question, variables: Collection[Variable], context: Collection[str]
    ) -> None:
        self._question, self._variables = question, variables
        graph, tables = question.graph, question.available
        self.named, self.treated = names_in(*variables), treatments_in(*variables)
        self._context = tuple(graph.ordered(context))
        measured = [v for t in tables or () for v in (*t.variables, *t.do, *t.given)]
        self._measured = set(graph.observed if tables is None else measured)
        self._graph = graph.with_observed(self.named.union(context, self._measured))
        self._non_covariates = reach(graph.children, self.named)

    def designs(self) -> list[Design]:
        """Return the distinct designs to try, the richest first.

        They use every variable that matters; then the query's variables with covariates and
        instruments; then the query's variables alone.
        """
        shown, plain = set(self._graph.observed), self.named.union(self._context)
        declared = shown - (self._non_covariates - self._question.levels.keys())
        full, *others = map(self._design, (declared, (shown - self._non_covariates) | plain, plain))
        return list(dict.fromkeys([full] * (not self._why_no_common_cause(full)) + others))

    def _design(self, kept: set[str]) -> Design:
        """Assign roles to the variables in the projection of the graph on `kept`."""
        graph = project(self._graph, kept)
        read = self._mechanisms_needed(graph)
        outcomes = {
            name for name in read if name in self._non_covariates and name not in self.treated
        }
        # A treatment's own value is an input only if it is measured, and alike in every world.
        affected = reach(graph.children, [c for v in self.named for c in graph.children[v]])
        affected |= self.named - self._measured
        members = district(graph, outcomes | (read & affected), graph.rank)
        modelled = members & self._non_covariates
        parents = {p for name in members for p in graph.parents[name]}
        above = reach(graph.parents, [*outcomes, *self._context], self.treated)
        early = (members | parents) - self._non_covariates
        strata = above & early
        if not sharpness.without_common_cause(graph, members):
            strata |= reach(graph.parents, members - self._non_covariates) & early
        inputs = (self.treated | (read & self._non_covariates)) - modelled
        others = {*modelled, *inputs, *strata, *self._context}
        for name in graph.ordered((members | parents).intersection(self._question.levels) - others):
            # A member of the district may be joined to it only through variables that go unused.
            seen = project(graph, {name, *others}) if name in members else graph
            if modelled.isdisjoint(seen.spouses[name]) and modelled & set(seen.children[name]):
                inputs.add(name)
        natural = self._mechanisms_needed(project(graph, modelled | inputs)) & inputs
        parts = modelled, inputs, natural, strata.difference(self._context)
        a, b, c, d = (tuple(graph.ordered(names)) for names in parts)
        return Design(a, b, c, d, self._context)

    def _mechanisms_needed(self, graph: Diagram) -> set[str]:
        """Return the variables whose mechanisms are needed to evaluate the counterfactuals."""
        found: set[str] = set()
        waiting = list(self._variables)
        for variable in waiting:
            held = variable.world.values
            own = [variable.name] * (variable.name not in held)
            found |= (reached := reach(graph.parents, own, held))
            needed = {variable.name, *(p for name in reached for p in graph.parents[name])}
            waiting += [v for name, v in held.items() if name in needed and type(v) is Variable]
        return found

    def _why_no_common_cause(self, design: Design) -> str | None:
        """Return why the modelled variables cannot share one hidden cause; None if they can."""
        graph, modelled = self._graph, design.modelled
        if not sharpness.districts_and_parents(graph, modelled[:1])[0].issuperset(modelled):
            return f"the problem is not linear: it multiplies the factors of {listed(modelled)}"
        if members := sharpness.without_common_cause(graph, modelled):
            return f"the graph does not let one hidden cause reach all of {listed(members)}"
        return None

    def doubt(
        self,
        design: Design,
        shows: Callable[[TableView], bool],
        fixes: Callable[[Collection[str]], bool],
    ) -> str | None:
        """Return why the design's bounds may not be sharp; None if they are.

        `shows` tells whether the programme's facts determine a table, and `fixes` whether they
        determine the joint distribution of all the responses of some variables.
        """
        graph, levels, modelled = self._graph, self._question.levels, set(design.modelled)
        if found := self._why_no_common_cause(design):
            return found
        members, parents = sharpness.districts_and_parents(graph, modelled)
        covariates = {*design.strata, *design.context}
        unused = graph.ordered((members - graph.hidden) - modelled - covariates)
        unused += graph.ordered(parents.difference(modelled, design.inputs, covariates, unused))
        if linked := [
            name for name in unused if name in self._non_covariates and name not in members
        ]:
            return f"the problem is not linear: it also passes through {listed(linked)}"
        if unused:
            lacking = listed([name for name in unused if name not in levels])
            advice = f"; declaring the levels of {lacking} may narrow them" if lacking else ""
            return f"{listed(unused)} went unused{advice}"
        if counted := graph.ordered(members.intersection(graph.hidden, levels)):
            return f"the declared levels of the unmeasured {listed(counted)} went unused"
        if not reach(graph.parents, covariates).isdisjoint([*modelled, *design.inputs]):
            return "a covariate is an effect of an instrument"
        if not reach(graph.parents, design.natural).isdisjoint(modelled):
            return "the problem is not linear"
        seen = project(graph, graph.observed)
        blind = [v for v in design.modelled if not covariates <= _available_to(v, seen, members)]
        if blind and not fixes(blind):
            return f"the formulas let {listed(blind)} depend on covariates that are not parents"
        tables = self._question.available
        done = graph.observed if tables is None else [v for table in tables for v in table.do]
        if covariates.intersection(members, done) or not all(map(shows, self.table_views(design))):
            return "the tables say more than the formulas use"
        return None

    def table_views(self, design: Design) -> Iterator[TableView]:
        """Yield what each available table reveals of the modelled variables.

        A table reveals the modelled variables that it holds, and those that are parents of its
        other variables or of their ancestors.
        """
        modelled, graph = design.modelled, project(self._graph, self._graph.observed)
        if self._question.available is None:
            for do in subsets(modelled):
                yield do, tuple([name for name in modelled if name not in do]), {}
        for table in self._question.available or ():
            held = {*table.variables, *table.given}
            outside = reach(graph.parents, held, table.do).difference(modelled)
            held.update(parent for name in outside for parent in graph.parents[name])
            do = tuple([name for name in modelled if name in table.do])
            seen = tuple([name for name in modelled if name in held and name not in do])
            yield do, seen, table.frozen.constants


def _available_to(name: str, graph: Diagram, members: Collection[str]) -> set[str]:
    """Return the variables on which a variable's mechanism can depend.

    They are its parents, and the `members` of its district that are functions of those parents and
    of the hidden cause.
    """
    known = set(graph.parents[name])
    for other in graph.ordered(set(members).intersection(graph.nodes)):
        if known.issuperset(graph.parents[other]):
            known.add(other)
    return known
