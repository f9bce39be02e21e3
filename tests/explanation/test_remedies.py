import json
import random
import re
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import combinations

import pytest

import causalsym as cs
from causalsym.countermodels.pairs import search as pair_search
from causalsym.explanation import trials
from causalsym.explanation.remedies.finding import find_remedies
from causalsym.explanation.remedies.screening import Screen
from causalsym.explanation.smallest_sets import MOST_SETS, Smallest, smallest_sets
from causalsym.explanation.trials import BUDGET, RUN_COST
from causalsym.identification.cancelling.normal_form import NormalForm
from causalsym.identification.engine import solve
from causalsym.language.diagram import Diagram
from causalsym.language.expressions import ZERO
from causalsym.language.premises import Distribution, Question, observation
from causalsym.linear.kernel.queries import LinearQuestion
from tests.generators import TERM_KINDS, random_graph, random_query
from tests.identification.oracle import check_identified
from tests.linear.oracle import Model as LinearModel


def subsets(items):
    return [set(s) for size in range(len(items) + 1) for s in combinations(items, size)]


def said(graph, query, **options):
    remedies = cs.identify(graph, query, **options).remedies
    assert remedies.complete
    return [*map(str, remedies), *remedies.notes]


def test_smallest_sets_agree_with_trying_every_set():
    for seed in range(300):
        rng = random.Random(seed)
        enough = [set(rng.sample(range(8), rng.randint(1, 5))) for _ in range(rng.randrange(9))]

        def passes(chosen, enough=enough):
            return any(group <= set(chosen) for group in enough)

        found = smallest_sets(range(8), passes)
        least = min(map(len, enough), default=0)
        best = {frozenset(group) for group in enough if len(group) == least}
        assert found.finished and set(map(frozenset, found.sets)) <= best
        assert len(found.sets) == min(MOST_SETS, len(best))


def changed(problem, gone):
    graph = problem.graph
    arcs = [edge for edge in graph.bidirected if edge not in gone]
    latent = [name for name in graph.latent if name not in gone]
    graph = Diagram(graph.nodes, graph.directed, arcs, {"latent": latent})
    return Question(graph=graph, query=problem.query, available=observation(graph))


def with_experiments(problem, names):
    observed = problem.graph.observed
    designs = [do for do in subsets(sorted(names)) if len(do) < len(observed)]
    tables = [Distribution(tuple(v for v in observed if v not in do), tuple(do)) for do in designs]
    return replace(problem, available=tuple(tables))


def test_remedies_work_and_none_is_smaller():
    seen = Counter()
    for seed in range(150):
        rng = random.Random(seed)
        graph = random_graph(rng, rng.randint(3, 5), bidirected=0.3)
        kind = rng.choice(["do", "do", "conditional", "NDE", "NIE", "PSE", "TE", *TERM_KINDS])
        problem = Question(
            graph=graph, query=random_query(rng, graph, kind), available=observation(graph)
        )
        if solve(problem).status != "not identifiable":
            continue
        remedies = find_remedies(solve(problem))
        for remedy in remedies:
            if isinstance(remedy.problem, LinearQuestion):
                model = LinearModel.random(random.Random(seed), graph)
                assert model.value(remedy.estimand) == model.value(remedy.problem.query)
                continue
            outcome = solve(remedy.problem)
            assert outcome.estimand is remedy.estimand
            check_identified(outcome, rng, draws=1)
            json.dumps(remedy.to_data())
            seen[remedy.kind] += 1
        for kind, items, apply in (
            ("measure", graph.latent, changed),
            ("rule out", graph.bidirected, changed),
            ("experiment", graph.observed, with_experiments),
        ):
            working = (s for s in subsets(items) if solve(apply(problem, s)).estimand)
            least = [len(s) for s in [next(working, None)] if s is not None]
            sizes = {len(r.variables + r.edges) for r in remedies if r.kind == kind}
            assert sizes == set(least) or not remedies.complete, (seed, kind)
        seen["cut"] += not remedies.complete
    assert seen.pop("cut") <= 2 and len(seen) == 5, seen


def test_hidden_confounding():
    assert said("X -> Y; X <-> Y", "P(y | do(x))") == [
        "Rule out the confounding X <-> Y.",
        "Run an experiment that sets X, recording every observed variable.",
    ]
    graph = "X -> Y; U [latent]; V [latent]; W [latent]; U -> {X V}; V -> Y; W -> Y"
    assert said(graph, "TE(x, x*; Y)")[:2] == ["Measure U.", "Measure V."]


def test_a_recanting_witness_has_only_other_questions():
    found = said("X -> L -> Z -> Y; L -> Y; X -> {Z Y}", "NIE(X=1, X=0; Y; Z)")
    assert [sentence.split(": ")[-1] for sentence in found] == [
        "CDE(X=1, X=0; Y; z).",
        "NIE(X=1, X=0; Y; L, Z).",
        "IDE(X=1, X=0; Y; Z).",
        "IIE(X=1, X=0; Y; Z).",
        "TE(X=1, X=0; Y).",
        "No experiment can identify it.",
    ]


def test_two_experiments_where_one_cannot_do():
    graph = "X -> Z -> Y; X <-> Z; X <-> Y; W -> Y; W <-> Y; W -> X; Z <-> Y"
    remedies = cs.identify(graph, "P(y | do(x, w)) - P(x | do(w)) P(y | do(z))").remedies
    designs = [remedy.experiments for remedy in remedies if remedy.kind == "experiment"]
    assert designs and all(len(tables) > 1 for tables in designs)


@pytest.mark.parametrize(
    ("graph", "query", "options"),
    [
        ("X -> Y; X <-> Y", "ETT(X=1, X=0; Y)", {"levels": {"X": [0, 1]}}),
        ("X -> Y; X <-> Y; Y -> W", "P(w | do(x))", {"available": ["P(X, Y, W)", "P(X | do(W))"]}),
    ],
)
def test_experiments_that_the_obstacle_does_not_suggest(graph, query, options):
    remedies = cs.identify(graph, query, **options).remedies
    assert ("X",) in [remedy.variables for remedy in remedies if remedy.kind == "experiment"]


def test_a_cut_search_says_so_and_an_answered_query_needs_nothing():
    problem = cs.identify("X -> Y; X <-> Y; X -> Z -> Y; X <-> Z", "TE(x, x*; Y)").problem
    remedies = find_remedies(solve(problem), budget=RUN_COST)
    assert not remedies.complete and "a set may exist" in str(remedies)
    assert "not enough" not in str(remedies) and "No experiment" not in str(remedies)
    assert said("X -> Y", "TE(x, x*; Y)") == []


def test_a_small_obstacle_in_a_large_graph():
    chain = " -> ".join(f"V{i}" for i in range(1000))
    arcs = "; ".join(f"V{i} <-> V{i + 2}" for i in range(0, 990, 4))
    assert said(f"{chain} -> X -> Y; X <-> Y; {arcs}", "P(y | do(x))") == [
        "Rule out the confounding X <-> Y.",
        "Run an experiment that sets X, recording every observed variable.",
    ]


COMPLIERS = (
    ", or ask for the compliers' effect, LATE(X=1, X=0; Y; Z=1, Z=0), if X is binary and falls in "
    "no unit as Z rises."
)


@pytest.mark.parametrize(
    ("more", "query", "options", "sentence"),
    [
        ("", "ETT(x, x*; Y)", {}, "Z is an instrument: assume a linear model" + COMPLIERS),
        ("", "TE(X=1, X=0; Y)", {"levels": {"X": 3}}, "Z is an instrument: assume a linear model."),
        (
            "W -> {Z Y}",
            "P(y | do(x))",
            {},
            "Z is an instrument given W: assume a linear model and ask for TE(X=1, X=0; Y)"
            + COMPLIERS,
        ),
        ("Z -> Y", "TE(x, x*; Y)", {}, None),
        ("", "TE(X=high, X=low; Y)", {}, None),
        ("", "TE(x, x*; Y)", {"available": "P(X, Y)"}, None),
        ("X -> M -> Y; M <-> Y", "NDE(x, x*; Y)", {}, None),
    ],
)
def test_an_instrument_is_offered_where_a_linear_model_helps(more, query, options, sentence):
    remedies = cs.identify(f"Z -> X -> Y; X <-> Y; {more}", query, **options).remedies
    found = [remedy for remedy in remedies if remedy.kind == "instrument"]
    first_offers = [re.sub(", or take the bounds.*", ".", remedy.sentence) for remedy in found]
    assert first_offers == ([sentence] if sentence else [])
    assert all("Cov(Z, Y" in remedy.to_data()["estimand"] for remedy in found)


def test_no_linear_model_is_offered_against_the_assumptions():
    graph, query = "Z -> X -> Y; X <-> Y", "TE(X=1, X=0; Y)"
    assert "linear" in repr(cs.identify(graph, query).remedies)
    assert "linear" not in repr(cs.identify(graph, query, assume="X_<z> = X").remedies)


def test_a_promise_about_two_levels_states_the_level_that_it_guessed():
    graph, query = "X -> Y; X <-> Y", "E[Y_<X=1>] - 4 P(Y_<X=1>=5)"
    assert cs.identify(graph, query, levels={"Y": [1, 5]})
    assert cs.identify(graph, query, levels={"Y": [0, 5]}).status == "not identifiable"
    answer, guess = cs.identify(graph, query), "This takes the levels of Y to be 1 and 5."
    [remedy] = [remedy for remedy in answer.remedies if remedy.kind == "assume"]
    assert str(answer).endswith(guess) and remedy.sentence.endswith(guess)
    assert cs.verify(answer.to_json())
    assert not cs.verify(answer.to_json().replace(f" {guess}", ""))


def test_the_smallest_table_may_hold_a_variable_that_the_estimand_lacks():
    graph = "X -> M -> Y; {C D} -> {X M}"
    remedies = cs.identify(graph, "P(y | do(x))", available="P(X, C, D, M)").remedies
    assert [set(remedy.variables) for remedy in remedies] == [{"M", "Y"}] and remedies.complete


def test_a_latent_that_only_an_assumption_names_is_not_passed_over():
    graph = "W [latent]; X -> Y; X <-> Y; X <-> W; W <-> Y"
    remedies = cs.identify(graph, "P(y | do(x))", assume="Y_<x> ⫫ X | W").remedies
    assert any("latents to measure: a set may exist" in note for note in remedies.notes)


def test_the_fewest_variables_to_set_are_found_behind_a_clash_of_worlds():
    graph = "W -> A -> Y; W -> B -> Z; W <-> {A B Y Z}"
    query = "E[Y_<A=1> | A=0] + E[Z_<B=1> | B=0]"
    remedies = cs.identify(graph, query, levels={"A": [0, 1], "B": [0, 1]}).remedies
    assert [remedy.variables for remedy in remedies if remedy.kind == "experiment"] == [("W",)]


def test_changes_that_leave_the_query_undefined_say_nothing_of_fewer():
    graph, query = "X -> Y; X <-> Y; Z <-> W", "P(y | do(x)) / (P(w | z) - P(w | do(z)))"
    tables = ["P(X, Y)", "P(Z, W)"]
    assert cs.identify("X -> Y; Z <-> W", query, available=tables).status == "identified"
    remedies = cs.identify(graph, query, available=tables).remedies
    assert not remedies.complete or any(remedy.kind == "rule out" for remedy in remedies)


def test_the_screen_agrees_with_the_general_algorithm():
    verdicts = Counter()
    for seed in range(150):
        rng = random.Random(seed)
        graph = random_graph(rng, rng.randint(3, 7))
        if len(graph.observed) < 2:
            continue
        x, y = graph.ordered(rng.sample(graph.observed, 2))
        problem = cs.identify(graph, f"P({y}=1 | do({x}=1))").problem
        candidates = [*graph.latent, *graph.bidirected]
        gone = [change for change in candidates if rng.random() < 0.2]
        verdict = Screen(problem, candidates, BUDGET).suffice(gone)
        assert verdict == (solve(changed(problem, gone)).status == "identified"), seed
        verdicts[verdict] += 1
    assert min(verdicts[True], verdicts[False]) >= 10


def test_many_hidden_causes_take_few_runs_of_the_engine(monkeypatch):
    runs, searches, find = [], [], pair_search.find_pair
    for name in ("solve", "Attempt"):
        real = getattr(trials, name)
        monkeypatch.setattr(trials, name, lambda *a, f=real, **k: runs.append(k) or f(*a, **k))
    # Two chains of hidden causes join X to M, among many others that do not matter.
    arcs = "X <-> A1 <-> A2 <-> A3 <-> M; X <-> B1 <-> B2 <-> B3 <-> M"
    others = " <-> ".join(f"C{i}" for i in range(20))
    graph = f"X -> M -> Y; {{A1 A2 A3 B1 B2 B3}} -> Y; {arcs}; {others}; {others.replace('<', '')}"
    answer = cs.identify(f"{graph} -> Y", "TE(X=1, X=0; Y)")
    monkeypatch.setattr(pair_search, "find_pair", lambda q: searches.append(q) or find(q))
    remedies = answer.remedies
    assert remedies.complete
    assert [len(r.edges) for r in remedies if r.kind == "rule out"] == [2] * MOST_SETS
    assert len(runs) <= 20
    assert len(searches) == 2


def test_only_the_cores_that_bound_the_size_are_decisive():
    cores = [[0, 1, 2], [0, 1], [1, 2, 3], [2, 3]]
    failures = Smallest([[0, 2]], True, cores).decisive_failures(range(5))
    assert sorted(failures) == [[0, 1, 4], [2, 3, 4]]


def test_a_set_that_never_failed_is_not_proved_to_fail():
    assert not trials.Trials(BUDGET).failures_are_proved([["U"]])


def test_a_verdict_passes_to_larger_or_smaller_sets_unless_a_limit_gave_it():
    failure = cs.identify("X -> Y; X <-> Y", "TE(X=1, X=0; Y)").outcome
    runs = trials.Trials(BUDGET)
    runs.successes.append(frozenset("ab"))
    runs.failures[frozenset("ac")] = failure
    runs.failures[frozenset("de")] = replace(failure, steps=trials.STEPS_FOR_A_RUN)
    verdicts = [runs.implied(frozenset(names)) for names in ("abc", "c", "bc", "d")]
    assert verdicts == [True, False, None, None]


@pytest.mark.parametrize(
    ("graph", "options"),
    [
        ("X -> Y -> M", {"available": ["P(X)", "P(M | do(Y))"]}),
        ("M -> X -> Y; M -> Y; X <-> Y", {"levels": {"X": 2}}),
    ],
)
def test_a_quick_run_still_finds_an_indirect_effect_with_no_path_to_be_zero(graph, options):
    problem = cs.identify(graph, "IIE(X=1, X=0; Y; M)", **options).problem
    assert trials.solve_for_a_yes(problem).estimand is ZERO


def test_no_levels_are_written_out_where_only_partial_tables_stop_an_effect(monkeypatch):
    tables, levels = ["P(X, M)", "P(M, Y)"], {"M": 3, "Y": 3}
    answer = cs.identify("X -> M -> Y; X -> Y", "TE(X=1, X=0; Y)", available=tables, levels=levels)
    monkeypatch.setattr(NormalForm, "__init__", None)
    assert [r.variables for r in answer.remedies if r.kind == "table"] == [("X", "Y")]


def test_a_monotone_mediator_of_many_levels_leaves_the_remedies_complete():
    graph, query = "X -> W -> M -> Y; X -> {M Y}; W -> Y; W <-> Y", "NDE(X=1, X=0; Y; M)"
    notes = said(graph, query, levels={"M": 12}, monotone=[("X", "M")])
    assert "Ruling out every <-> edge is not enough." in notes


def test_the_noise_of_a_monotone_variable_does_not_grow_with_its_cause():
    def states(count):
        options = {"levels": {"X": count}, "monotone": [("X", "Y")]}
        pair = cs.identify("X -> Y; X <-> Y", "TE(X=1, X=0; Y)", **options).outcome.pair
        return max(map(len, pair.first.exogenous.values()))

    assert states(40) <= states(10)


@pytest.mark.parametrize("level", [7, 12, 19])
def test_a_monotone_cause_of_many_levels_has_two_models_at_any_level(level):
    options = {"levels": {"X": 20}, "monotone": [("X", "Y")]}
    answer = cs.identify("X -> Y; X <-> Y", f"E[Y | do(X={level})]", **options)
    assert answer.status == "not identifiable"


def test_a_clash_that_needs_a_third_level_is_refuted_at_once(monkeypatch):
    tried, real = [], pair_search.draw_design
    monkeypatch.setattr(pair_search, "draw_design", lambda *a: tried.append(a) or real(*a))
    graph = "A -> B -> X -> M -> Y; C -> Y; X <-> C <-> A <-> M"
    assert cs.identify(graph, "ETT(X=1, X=0; Y)").status == "not identifiable"
    assert sum(bool(scene.instance.sizes) for scene, *_ in tried) == 1


def test_the_screen_sees_a_hedge_in_a_district_with_no_child_of_the_treatment():
    answer = cs.identify("W -> X -> M -> Y; M <-> W <-> Y <-> X", "P(y | do(x))")
    arcs = answer.problem.graph.bidirected
    screen = Screen(answer.problem, arcs, BUDGET)
    assert answer.status == "not identifiable"
    assert not screen.suffice([])
    assert all(screen.suffice([arc]) for arc in arcs)


def test_no_levels_are_written_out_against_a_hedge(monkeypatch):
    graph, query = "X -> M -> Y; X -> Y; X <-> M; M <-> Y", "IDE(X=1, X=0; Y; M)"
    expected = said(graph, query)
    answer = cs.identify(graph, query, levels={"M": 3, "Y": 3})
    monkeypatch.setattr(NormalForm, "__init__", None)
    assert [*map(str, answer.remedies), *answer.remedies.notes] == expected


def test_earlier_models_refute_just_the_graphs_that_they_fit():
    problem = cs.identify("W -> X -> Y; X <-> Y; W <-> Y", "TE(X=1, X=0; Y)").problem
    runs = trials.Trials(BUDGET)
    first = replace(problem, graph=cs.Graph("W -> X -> Y; X <-> Y"))
    runs.failures[frozenset()] = runs.run("first", lambda: first)
    assert runs.failures_are_proved([()])
    for graph, status in (
        (problem.graph, "not identifiable"),
        ("W -> X -> Y; W <-> Y", "identified"),
    ):
        ask = partial(replace, problem, graph=cs.Graph(graph))
        runs.try_earlier_models(graph, ask)
        assert runs.run(graph, ask).status == status


def test_two_models_spare_the_remedies_from_writing_out_every_level(monkeypatch):
    written, real = [], NormalForm.__init__

    def recorded(form, solver, premises, listings, *rest):
        written.append(len(listings))
        real(form, solver, premises, listings, *rest)

    monkeypatch.setattr(NormalForm, "__init__", recorded)
    graph = "X -> L -> M -> Y; X -> M; L -> Y; X -> Y; C -> X; C -> Y; M <-> Y"
    assert said(graph, "NDE(x, x*; Y; M)", levels=dict.fromkeys("XLMYC", 4)) == [
        "Ask instead for the total effect: TE(x, x*; Y).",
        "Ruling out every <-> edge is not enough.",
        "No experiment can identify it.",
    ]
    assert not written
