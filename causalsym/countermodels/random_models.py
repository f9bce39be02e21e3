"""Random models of a derivation's premises, over the variables that one step depends on.

A `Sampler` picks a subgraph whose edges leave the assumptions true, draws a model of it, and then
adjusts the numbers to meet any assumptions that remain. The models serve as candidate
counterexamples and examples; the caller checks each against the premises.
"""

import random
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from itertools import chain, combinations, count, islice, pairwise, permutations, product
from math import ceil
from typing import NamedTuple

from causalsym.countermodels.enforcing import (
    causes_first,
    enforced,
    is_about_some_levels,
    lead_event,
)
from causalsym.countermodels.fitting import fitted
from causalsym.countermodels.mediating import with_nonmonotone_mediators
from causalsym.countermodels.rounding import rounded, without_private_noise
from causalsym.countermodels.suspects import suspect_parts
from causalsym.countermodels.thresholds import midpoints, shifted_level, thresholds
from causalsym.countermodels.tying import (
    with_cross_world_dependence,
    with_one_arm_confounding,
    with_unseen_arms_redrawn,
)
from causalsym.countermodels.unfaithful import with_cancellation
from causalsym.errors import GraphError, LimitError, ModelError
from causalsym.graphs.separation import open_path
from causalsym.graphs.size import FEW_EDGES, is_large
from causalsym.language import types
from causalsym.language.diagram import Diagram, Edge, reach, walk
from causalsym.language.effects import expand
from causalsym.language.expressions import (
    Add,
    Expectation,
    Number,
    Operation,
    Parameter,
    Relation,
    Term,
    free_symbols,
    parts_of,
    terms_in,
)
from causalsym.language.node import Node, postorder
from causalsym.language.premises import Premises
from causalsym.language.statements import Always, Assumption, Equality, Independence
from causalsym.language.terms import (
    FACTUAL,
    Expr,
    Level,
    Literal,
    Setting,
    Symbol,
    Variable,
    World,
)
from causalsym.models.finite import FiniteModel
from causalsym.models.premises import assignments, implies, meets_assumption, value_in
from causalsym.models.sampling import fair_die, random_model, rising_edges
from causalsym.rewriting.strata import is_tie

MAX_CELLS = 12_000
"""The most cells in all the tables of one model."""
MAX_EDGES = 60
MAX_ASSIGNMENTS = 32
"""Choices of the symbols' values that are tried in each model."""
FEW_VARIABLES = 8
"""With no graph and more variables than this, models of small parts are tried first."""
SUSPECT_MODELS = 24
"""How many models of small parts are drawn for a graph with more than `FEW_EDGES`."""
MODELS_OF_A_GRAPH = (2, 2, 3, 3)
"""One entry for each model to draw: how many levels an undeclared variable gets in it."""
MODELS_OF_SUBGRAPHS = (2,) * 10 + (3,) * 4
FITTED_MODELS = 6
"""How many models keep their edges, and have their numbers fitted to assumed equalities."""
SPREAD_MODELS = 12
"""How many more models test an inequality, with levels that are negative or far apart."""
STRADDLING_MODELS = 4
"""How many more have a level on each side of a number that a variable is compared with."""
TIED_MODELS = 8
"""How many variants of each binary model get dependence across worlds; see `tying`."""
ONE_SIDED_MODELS = 3
"""How many variants of each binary model get confounding in one arm; as many, in unseen arms."""
REDRAWN_MODELS = 6
"""How many binary models get new outcomes in the arms that a unit does not take."""
MEDIATED_MODELS = 48
"""How many models are monotone as declared, but not along every edge in between."""
COARSE_MODELS = 150
"""How many models get round numbers, for assumptions that hold by coincidence."""
UNFAITHFUL_MODELS = (2, 2, 2, 2, 3, 3)
"""As `MODELS_OF_A_GRAPH`, for models whose assumptions hold by cancellation; see `unfaithful`."""
UNFAITHFUL_DRAWS = 6
"""How many sets of edges are tried for each such model."""
UNFAITHFUL_ROWS = 300
"""The most rows in all the tables of such a model, which is evaluated many times."""

Link = tuple[str, Edge]
"""An edge and its kind, "->" or "<->"."""


class Sample(NamedTuple):
    """A sampled model, and whether it is general enough to count as a thorough test."""

    model: FiniteModel
    rich: bool
    """Whether the model has every allowed edge and, if from `Sampler.samples`, three levels."""


class Sampler:
    """Draws models over the variables that `roots` and the premises name, and their ancestors."""

    def __init__(
        self,
        premises: Premises,
        *roots: Expr,
        ordered: bool = False,
        causal_order: Diagram | None = None,
    ) -> None:
        """`ordered` says that the models are to test an inequality.

        With no graph, the edges that are drawn follow `causal_order`, if one is given.
        """
        self._causal_order = causal_order
        self._premises, self._rng = premises, random.Random(0)
        self.types = types.check(premises, *roots)
        graph = premises.graph
        self._causes: dict[Edge, World] = dict.fromkeys(premises.monotone, FACTUAL)
        """Pairs (X, Y) for which some subscript of Y sets X, each with that subscript's world."""
        named = dict.fromkeys(name for pair in premises.monotone for name in pair)
        nodes: dict[Node, None] = {}
        self._thresholds: dict[str, dict[Level, None]] = {}
        """The numbers that a variable is compared with, and some beside them."""
        for root in (*roots, *premises.assumptions, *premises.comparisons):
            for side in root.children() if isinstance(root, (Equality, Always)) else [root]:
                nodes.update(
                    dict.fromkeys(
                        postorder(expand(side, graph) if isinstance(side, Expr) else side)
                    )
                )
            for name, level, step in thresholds(root):
                other = shifted_level(level, -step if isinstance(root, Always) else step)
                self._thresholds.setdefault(name, {}).update(dict.fromkeys([level, other]))
            for name, level in midpoints(root):
                self._thresholds[name][level] = None
        named.update(dict.fromkeys(name for node in nodes for name in self._names_in(node)))
        self._computes_with_levels = any(Symbol in map(type, parts_of(root)) for root in roots)
        self._terms = [node for node in nodes if isinstance(node, Term)]
        self._parameters = [node for node in nodes if isinstance(node, Parameter)]
        self._is_ordered = ordered or any(isinstance(node, Operation) for node in nodes)
        self.ties = list(filter(is_tie, nodes))
        """The relations that pick out the strata of a score. They are slow to evaluate."""
        self.compares_probabilities = any(map(terms_in, self.ties))
        """Whether an expression compares probabilities with `=`, as a propensity stratum does."""
        self._largest = max((ceil(n.value) for n in nodes if isinstance(n, Number)), default=0)
        self._implied: dict[tuple[frozenset[Link], bool], bool] = {}
        """Earlier answers of `_assumptions_hold`, by set of edges and `fit_equalities`."""
        self._failures = 0
        """How many fits in a row have failed."""
        self._preferred_levels: list[float] = []
        """Levels to use before 0, 1, 2, ..., where none are declared."""
        self._unit_assumptions = [
            s for s in premises.assumptions if isinstance(s, Always) and s.events
        ]
        for stated in self._unit_assumptions:
            lead = lead_event(stated, graph).variable.name
            others = [event.variable.name for event in stated.events]
            self._causes.update({(other, lead): FACTUAL for other in others if other != lead})
        self._named = list(named)
        self._means: set[str] = set()
        """The variables whose means are in an assumption."""
        self._wide: set[str] = set()
        """The variables that get three levels: with two, a mean fixes the distribution."""
        self._spans: dict[str, int] = {}
        """For a variable whose mean is assumed to be some number, a level well beyond it."""
        for claim in (x for x in premises.assumptions if not isinstance(x, Independence)):
            sides = claim.fields if isinstance(claim, Equality) else (claim.claim,)
            parts = list(parts_of(expand(Add(sides), graph)))
            sizes = [ceil(part.value) for part in parts if isinstance(part, Number)]
            means = [part for part in parts if isinstance(part, Expectation)]
            self._means.update(mean.of.name for mean in means)
            is_centred = len(means) == 1 and bool(sizes)
            is_open = not {Parameter, Symbol}.isdisjoint(map(type, parts))
            largest = max([*sizes, is_centred, 3 * is_open])
            for mean in means if largest else ():
                self._spans[mean.of.name] = max(10 * largest, self._spans.get(mean.of.name, 0))
        self._nodes = graph.ordered(reach(graph.parents, named)) if graph else self._named

    def _names_in(self, node: Node) -> Iterable[str]:
        """Return the variables that `node` itself names, and record its subscripts in `_causes`."""
        match node:
            case Variable(name, world):
                self._causes.update(
                    {(cause, name): world for cause in world.values if cause != name}
                )
                return [name]
            case Setting(name) | Symbol(name):
                return [name]
            case Independence(cut_in=cut_in, cut_out=cut_out):
                return cut_in + cut_out
        return []

    def levels(self, name: str, size: int) -> list[Level]:
        """Return the levels for `name`: those that it must have, and others up to `size`.

        Unless the levels are declared, a size of 3 always adds at least one other.
        """
        if name in self._premises.levels:
            return list(self._premises.levels[name])
        levels: dict[Level, None] = {}
        size = max(size, 3 * (name in self._wide))
        for source in self.types.level_sources(name):
            known = self.types.known_levels(source)
            wide = [-self._spans[source], self._spans[source]] if source in self._spans else []
            first = [level for level in self._thresholds.get(source, wide) if level not in known]
            others = (
                n
                for n in chain(self._preferred_levels, count())
                if n not in known and n not in first
            )
            # The levels beside a threshold must not crowd out the negative or distant ones.
            more = bool(self._preferred_levels) and source in self._thresholds
            wanted = max(size - len(known), size - 2, len(first) + more)
            spare = () if source in self._premises.levels else islice(chain(first, others), wanted)
            levels.update(dict.fromkeys([*known, *spare]))
        return sorted(levels, key=lambda level: (isinstance(level, str), level))

    def edgeless_model(self) -> FiniteModel:
        """Return a model with no edges, in which all variables are independent."""
        return self._with_parameters(self._model([], 2))

    def extended(self, model: FiniteModel) -> FiniteModel:
        """Return `model` with a fair die for each named variable that it lacks."""
        dice = {v: fair_die(self.levels(v, 2)) for v in self._named if v not in model.mechanisms}
        if not dice:
            return model
        wider = FiniteModel(model.exogenous, model.variables | dice)
        return wider.with_parameters(model.parameters)

    def plain_models(self) -> Iterator[FiniteModel]:
        """Yield cheap models, for when any example will do: with no edges, and then with few."""
        yield self._fitted(self._model([], 2))
        if self._parameters:
            yield self._fitted(self._model([], 2), scale=0)
        links, graph = self._links(), self._premises.graph
        if graph and self._premises.monotone and is_large(self._premises):
            # With the monotone edges alone, compliers in one stratum are compliers in all.
            rising = rising_edges(graph, self._premises.monotone)
            alone = [(kind, edge) for kind, edge in links if kind == "->" and edge in rising]
            yield from (self._fitted(self._model(alone, 2)) for _ in range(3))
        yield from (sample.model for sample in self.suspect_models())
        with suppress(LimitError):
            yield self._fitted(self._model(self._subscript_paths(links), 2))
        if not self._premises.assumptions:
            for size in (2, 2, 3) if len(links) > FEW_EDGES else ():
                yield self._fitted(self._model(self._sample_paths(links, size), size))

    def models_of_size(self, size: int) -> Iterator[Sample]:
        """Yield models in which variables without declared levels get `size` levels.

        A sample is `rich` if the graph was small enough to be used whole.
        """
        links = self._links()
        whole = self._is_small_enough(links, size)
        is_fixed = self._premises.graph and not self._premises.assumptions
        if not (whole or is_fixed):  # Covariates stay isolated in this one, so it is cheap.
            paths = self._subscript_paths(links)
            if self._is_small_enough(paths, size):
                yield Sample(self._fitted(self._model(self._allowed_links(paths), size)), False)
        for _ in range(2 if whole and is_fixed else len(MODELS_OF_SUBGRAPHS)):
            links = links if is_fixed else self._links()
            allowed = self._allowed_links(links if whole else self._sample_paths(links, size))
            yield Sample(self._fitted(self._model(allowed, size)), whole)

    def suspect_models(self) -> Iterator[Sample]:
        """Yield models of the small parts of a large graph where a false step would show.

        Yields nothing unless the premises pass `is_large`, or name many variables and no graph.
        """
        graph = self._premises.graph
        if not (is_large(self._premises) if graph else len(self._named) > FEW_VARIABLES):
            return
        links = self._links() if graph else self._links_with_covariates_first()
        graph = graph or self._diagram(links)
        parts = suspect_parts(graph, self._terms, self._causes, random.Random(0))
        for part in islice(parts, SUSPECT_MODELS):
            kept = {"->": part.names, "<->": part.confounded}
            inside = [(kind, edge) for kind, edge in links if kept[kind].issuperset(edge)]
            inside = inside if self._is_small_enough(inside, 2) else self._sample_paths(links, 2)
            inside = self._allowed_links(inside)
            model = self._model(inside, 2)
            linked = {name for _, edge in inside for name in edge}
            dice = {v: fair_die(model.levels(v)) for v in model.variables if v not in linked}
            yield Sample(self._fitted(FiniteModel(model.exogenous, model.variables | dice)), False)

    def samples(self) -> Iterator[Sample]:
        """Yield random models that are meant to satisfy the premises, the ordinary kinds first.

        Later models have cross-world dependence, mediators that are not monotone, levels around
        thresholds, round numbers, or effects that cancel. The caller must check that each meets the
        premises.
        """
        fixed = self._premises.graph and not self._premises.assumptions
        caused = {name for _, name in self._causes}
        whole = fixed and self._is_small_enough(self._links(), 2)
        sizes = MODELS_OF_A_GRAPH if whole else MODELS_OF_SUBGRAPHS
        plans = [(size, False, False) for size in sizes]
        # Fitting one stratum of a score at a time is slow, and breaks the ties between scores.
        if not self.ties and any(
            isinstance(s, Equality) and s not in self._numerical_assumptions
            for s in self._premises.assumptions
        ):
            plans[2:2] = [(2, True, False)] * FITTED_MODELS
        plans += [(2, at % 2 == 0, True) for at in range(SPREAD_MODELS * self._is_ordered)]
        plain: list[tuple[FiniteModel, list[Edge]]] = []
        for at, (size, fit_equalities, spreads) in enumerate(plans):
            if at == 2 and self.ties:
                yield from (Sample(model, False) for model in self._unfaithful_models())
            self._wide = self._means if fit_equalities and at % 2 else set()
            far = 10 * self._largest + 7
            self._preferred_levels = self._rng.sample([-far, -2, -1, 3, far], 3) if spreads else []
            links = self._links()
            if not (full := self._is_small_enough(links, size)):
                links = self._sample_paths(links, size)
            allowed = self._allowed_links(links, fit_equalities)
            model = self._fitted(self._model(allowed, size), fit_equalities)
            yield Sample(model, full and size > 2)
            banned = [edge for kind, edge in links if kind == "<->" and (kind, edge) not in allowed]
            pairs = [pair for pair in banned if caused.issuperset(pair)]
            for _ in range(
                TIED_MODELS if pairs and size == 2 and not (fit_equalities or spreads) else 0
            ):
                pair = self._rng.choice(pairs)
                causes = [cause for cause, name in self._causes if name == pair[0]]
                yield Sample(with_cross_world_dependence(model, pair, causes, self._rng), False)
            plain += [(model, banned)] if size == 2 and not (fit_equalities or spreads) else []
        self._preferred_levels, self._wide = [], set()
        rng = random.Random(0)
        for is_unseen, (model, banned) in product((False, True), plain):
            pairs = [pair for arc in banned for pair in (arc, arc[::-1]) if pair[1] in caused]
            for pair in rng.choices(pairs, k=ONE_SIDED_MODELS) if pairs else ():
                causes = [cause for cause, name in self._causes if name == pair[1]]
                yield Sample(
                    with_one_arm_confounding(model, pair, causes, rng, is_unseen=is_unseen), False
                )
        yield from (
            Sample(self._fitted(model), False) for model in self._nonmonotone_mediator_models()
        )
        yield from (Sample(model, False) for model in self._models_around_thresholds())
        # 1/X has no mean where X may be 0, and X² is below X only between 0 and 1.
        if self._computes_with_levels and self._is_small_enough(links := self._links(), 3):
            self._preferred_levels = [0.5, 2, 3]
            model, self._preferred_levels = self._model(self._allowed_links(links), 3), []
            yield Sample(self._fitted(model), False)
        if (self._premises.assumptions or self.compares_probabilities) and not (
            self._parameters or self._unit_assumptions
        ):
            for _ in range(COARSE_MODELS if self._is_small_enough(self._links(), 2) else 0):
                yield Sample(self._rounded_model(), False)
        if not self.ties:
            yield from (Sample(model, False) for model in self._unfaithful_models())
        graph = self._premises.graph
        for model, _ in plain[:REDRAWN_MODELS] if self._numerical_assumptions else ():
            for edge in (x for x in self._causes if not graph or x[0] in graph.spouses[x[1]]):
                if (redrawn := with_unseen_arms_redrawn(model, edge, rng)) is not model:
                    yield Sample(redrawn, False)

    def _unfaithful_models(self) -> Iterator[FiniteModel]:
        """Yield models that meet the assumed independences and equalities by cancellation."""
        premises, rng = self._premises, self._rng
        stated = [
            node
            for node in premises.assumptions
            if (isinstance(node, Independence) and not (node.cut_in or node.cut_out))
            or (isinstance(node, Equality) and node not in self._numerical_assumptions)
        ]
        # Strata share a propensity only if the treatment does not depend on what parts them.
        apart = {
            frozenset([subject.name, event.variable.name])
            for tie in self.ties
            for term in terms_in(tie)
            for subject, event in product(term.subjects, term.given)
        }
        for size in UNFAITHFUL_MODELS if stated else ():
            for draw in range(UNFAITHFUL_DRAWS):
                # Each <-> doubles two tables, so later draws keep fewer.
                links = [x for x in self._links() if x[0] == "->" or rng.random() * draw < 1]
                links = [link for link in links if frozenset(link[1]) not in apart]
                if not self._is_small_enough(links, size, most=UNFAITHFUL_ROWS):
                    continue
                # A latent with fewer states than a treatment has levels leaves no room to cancel.
                most = max((len(self.levels(name, size)) for name in self._named), default=size)
                model = without_private_noise(self._model(links, size, min(most, 3)))
                for name, own in model.mechanisms.items():
                    model = rounded(model, name, 10) if own.is_random else model
                if found := with_cancellation(self._fitted(model), stated, premises.graph, rng):
                    yield found
                    break

    def _models_around_thresholds(self) -> Iterator[FiniteModel]:
        """Yield models with a level on each side of each threshold: -1 and 1 for `Y > 0`.

        In the other models such a Y is never below 0.
        """
        usual = self._thresholds
        marks = {name: next(iter(own)) for name, own in usual.items()}
        for _ in range(STRADDLING_MODELS if marks.keys() - self._premises.levels.keys() else 0):
            self._thresholds = {
                name: dict.fromkeys([shifted_level(mark, -1), shifted_level(mark, 1)])
                for name, mark in marks.items()
            }
            try:
                if not self._is_small_enough(links := self._links(), 2):
                    links = self._sample_paths(links, 2)
                model = self._fitted(self._model(self._allowed_links(links), 2))
            finally:
                self._thresholds = usual
            yield model

    def _nonmonotone_mediator_models(self) -> Iterator[FiniteModel]:
        """Yield models in which a monotone effect passes through non-monotone mediators."""
        monotone = self._premises.monotone
        named = {name for pair in monotone for name in pair}
        for _ in range(MEDIATED_MODELS if monotone else 0):
            links = self._links()
            is_direct = rising_edges(self._diagram(links), monotone).issubset(monotone)
            if not is_direct and self._is_small_enough(links, 2):
                links = self._allowed_links(links)
                rising = sorted(rising_edges(self._diagram(links), monotone))
                yield with_nonmonotone_mediators(self._model(links, 2), rising, named, self._rng)

    def _with_parameters(self, model: FiniteModel, scale: int = 1) -> FiniteModel:
        """Return the model with each parameter set to `scale` times a small random integer."""
        values: dict[Parameter, Fraction] = {}
        for parameter in self._parameters:
            names = [argument.variable for argument in parameter.arguments]
            for levels in islice(product(*map(model.levels, names)), MAX_CELLS):
                arguments = tuple(map(Setting, names, map(Literal, levels)))
                value = Fraction(scale * self._rng.choice([-3, -2, -1, 1, 2, 3, 4]))
                values.setdefault(Parameter(parameter.name, arguments, parameter.labels), value)
        for score, given in (tie.operands for tie in self.ties):
            # The stratum e(X) = p is empty unless p is some unit's score.
            is_plain = Parameter not in map(type, parts_of(score))
            if is_plain and isinstance(given, Parameter) and not given.arguments:
                own = value_in(model, score, next(assignments(model, free_symbols(score))))
                values[given] = values[given] if own is None else own
        return model.with_parameters(values) if values else model

    def _fitted(
        self, model: FiniteModel, fit_equalities: bool = False, scale: int = 1
    ) -> FiniteModel:
        """Return the model with values for its parameters, adjusted to the numerical assumptions.

        With `fit_equalities`, it is adjusted to every assumed equality too. `scale` multiplies the
        parameters' random starting values.
        """
        premises, model = self._premises, self._with_parameters(model, scale)
        fixed: list[Expr] = []
        numerical = [
            s
            for s in premises.assumptions
            if s in self._numerical_assumptions or (fit_equalities and type(s) is Equality)
        ]
        for stated in causes_first(self._unit_assumptions, premises.graph):
            is_bound = isinstance(stated.claim, Relation) and stated.claim.sign != "="
            if stated in numerical and not (
                is_bound and Parameter in map(type, parts_of(stated.claim))
            ):
                numerical.remove(stated)
                fixed += parts_of(stated.claim)
                kept = self.types.known_levels(lead_event(stated, premises.graph).variable.name)
                with suppress(ModelError):
                    if not meets_assumption(model, stated, premises.graph):
                        model = enforced(model, stated, premises, kept, self._rng)
                        values = self._with_parameters(model, scale).parameters
                        model = model.with_parameters({**values, **model.parameters})
        stated_numbers = [s for s in numerical if not isinstance(s, Independence)]
        if numerical:
            model, is_met = fitted(model, stated_numbers, premises, fixed, self._failures)
            self._failures = 0 if is_met else self._failures + 1
        return model

    @cached_property
    def _numerical_assumptions(self) -> list[Assumption]:
        """The assumptions met by adjusting numbers, not by removing edges: P(X=1) = 0.3, say."""
        stated = [node for node in self._premises.assumptions if type(node) is not Independence]
        unrelated = self.edgeless_model() if stated else None
        return [
            node
            for node in stated
            if isinstance(getattr(node, "claim", None), Relation)
            or is_about_some_levels(node)
            or (unrelated and not meets_assumption(unrelated, node, self._premises.graph))
        ]

    def _subscript_paths(self, links: list[Link]) -> list[Link]:
        """Return the edges of a shortest directed path from X to Y, for each Y_<x> in use."""
        graph, kept = self._diagram(links), dict[Link, None]()
        for (cause, name), world in self._causes.items():
            onward = walk([name], graph.parents, stop_at=world.values)
            while cause in onward and cause != name:
                kept["->", (cause, cause := onward[cause])] = None
        return list(kept)

    def _links(self) -> list[Link]:
        """Return the graph's edges among the sampled variables.

        With no graph, return both kinds of edge between pairs of variables in a random order.
        """
        if graph := self._premises.graph:
            inside = set(self._nodes)
            arrows = [(parent, name) for name in self._nodes for parent in graph.parents[name]]
            arcs = [edge for edge in graph.bidirected if inside.issuperset(edge)]
        else:
            order = self._rng.sample(self._nodes, len(self._nodes))
            required = self._causal_order.directed if self._causal_order else ()
            order = list(Diagram(order, required).rank)
            with suppress(GraphError):
                # Mostly, what a subscript sets comes before the variable that bears it.
                causes = self._causes if self._rng.random() < 0.8 else self._premises.monotone
                order = list(Diagram(order, [*required, *causes]).rank)
            order = [name for name in order if name in self._nodes]
            # With too many pairs to list, those of treatments and outcomes must not be left out.
            active = filter(set(chain(*self._causes)).__contains__, order)
            pairs = (islice(combinations(own, 2), 10 * MAX_EDGES) for own in (order, active))
            arrows = arcs = list(dict.fromkeys(chain(*pairs)))
        return [("->", edge) for edge in arrows] + [("<->", edge) for edge in arcs]

    def _links_with_covariates_first(self) -> list[Link]:
        """Return the edges of a guessed graph, in which covariates cause treatments and outcomes.

        A covariate is a variable that neither has a subscript nor is set by one.
        """
        active = dict.fromkeys(name for pair in self._causes for name in pair)
        covariates = [name for name in self._named if name not in active]
        among = [link for link in self._links() if active.keys() >= set(link[1])]
        return among + [("->", edge) for edge in product(covariates, active)]

    def _diagram(self, links: list[Link]) -> Diagram:
        arrows, arcs = ([edge for kind, edge in links if kind == k] for k in ("->", "<->"))
        return Diagram(self._named, arrows, arcs)

    def _is_small_enough(
        self, links: list[Link], size: int, *, paths: bool = False, most: int = MAX_CELLS
    ) -> bool:
        """Whether a model with these edges and `size` levels is within the limits on its size.

        With `paths`, the number of edges is limited only if there are assumptions to test.
        """
        if len(links) > MAX_EDGES and (self._premises.assumptions or not paths):
            return False
        cells: dict[str, int] = {}
        for kind, (a, b) in links:
            for name in (b,) if kind == "->" else (a, b):
                cells[name] = cells.get(name, 2) * (
                    len(self.levels(a, size)) if kind == "->" else 2
                )
        return sum(cells.values()) <= most + paths * 12 * len(cells)

    def _sample_paths(self, links: list[Link], size: int) -> list[Link]:
        """Return the edges of some random open paths between the named variables.

        Paths are added only while a model with `size` levels stays small enough.
        """
        graph, rng = self._diagram(links), self._rng
        named = rng.sample(self._named, min(len(self._named), 12))
        pairs = list(permutations(named, 2))
        kept: dict[Link, None] = {}
        for a, b in rng.sample(pairs, min(len(pairs), 12)):
            given = [name for name in named if name not in (a, b) and rng.random() < 0.5]
            cut_in, cut_out = rng.choice([([a], []), ([], [a]), ([], [])])
            if path := open_path(graph, [a], [b], given, cut_in=cut_in, cut_out=cut_out):
                more = kept | {
                    ("->", edge[::-1]) if arrow == "<-" else (arrow, edge): None
                    for arrow, edge in zip(path.arrows, pairwise(path.nodes), strict=True)
                }
                kept = more if self._is_small_enough(list(more), size, paths=True) else kept
        return list(kept)

    def _allowed_links(self, links: list[Link], fit_equalities: bool = False) -> list[Link]:
        """Return as many of `links` as leave the assumptions true, added in a random order."""
        if not self._premises.assumptions or self._assumptions_hold(links, fit_equalities):
            return links
        kept: list[Link] = []
        order = self._rng.sample(links, len(links))
        if self._rng.random() < 0.7:  # Mostly, a subscript should make a difference.
            order.sort(key=lambda link: link[0] != "->" or link[1] not in self._causes)
        for link in order if self._assumptions_hold([], fit_equalities) else ():
            if self._assumptions_hold([*kept, link], fit_equalities):
                kept.append(link)
        return kept

    def _assumptions_hold(self, links: list[Link], fit_equalities: bool) -> bool:
        """Whether the assumptions seem to hold in every model with these edges.

        An independence is judged by the graph, and any other assumption in one random model. Those
        that will be fitted later count as holding.
        """
        edges = frozenset(links)
        # Reuse earlier answers where checks cost most: with a score or a unit-level assumption.
        for (other, was_fitted), holds in (
            self._implied.items() if self.ties or self._unit_assumptions else ()
        ):
            if was_fitted == fit_equalities and (edges <= other if holds else edges >= other):
                return holds
        graph = self._diagram(links)
        self._implied[edges, fit_equalities] = all(
            implies(graph, stated)
            if isinstance(stated, Independence)
            else stated in self._numerical_assumptions
            or (fit_equalities and isinstance(stated, Equality))
            or meets_assumption(
                self._with_parameters(self._model(links, 2)), stated, self._premises.graph
            )
            for stated in self._premises.assumptions
        )
        return self._implied[edges, fit_equalities]

    def _model(self, links: list[Link], size: int, states: int = 0) -> FiniteModel:
        """Draw a model with these edges, and `size` levels where none are declared.

        In a small graph each latent gets `states` values, by default `size`.
        """
        graph = self._diagram(links)
        levels = {name: self.levels(name, size) for name in graph.nodes}
        # Rich latents multiply the work, so they are for small graphs.
        states = (states or size) if len(graph.bidirected) <= 3 else 2
        return random_model(
            graph, self._rng, levels, monotone=self._premises.monotone, states=states
        )

    def _rounded_model(self) -> FiniteModel:
        """Draw a model of a random subgraph, with numbers so round that coincidences occur."""
        rng, density = self._rng, self._rng.random()
        model = self._model([link for link in self._links() if rng.random() < density], 2)
        model = without_private_noise(model)
        for name in list(model.mechanisms):
            model = rounded(model, name, 4 if self.ties else rng.choice([1, 2, 4, 4]))
        return model
