import json
import random
from collections import Counter
from pathlib import Path

import pytest

import causalsym as cs
from causalsym.identification.engine import solve
from causalsym.language.expressions import Product, Ratio
from causalsym.rewriting.builder import start
from causalsym.verification.saved import saving
from tests.generators import random_question
from tests.kernel.test_forgeries import chain
from tests.verification.saved.tampering import check_tampering

STORED = Path(__file__).parents[2] / "stored"


def saved(*arguments, **options):
    return json.loads(cs.identify(*arguments, **options).to_json())


YES = ("X -> Z -> Y; X <-> Y", "P(y | do(x))")
NO = ("X -> Y; X <-> Y", "TE(x, x*; Y)")


@pytest.mark.parametrize("path", sorted(STORED.glob("*")), ids=lambda path: path.name)
def test_files_stored_by_earlier_releases_still_open(path):
    if path.name.startswith("model"):
        assert cs.Model.read(path).to_data() == json.loads(path.read_text(encoding="utf-8"))
    else:
        assert cs.verify(path).valid


def test_a_right_reason_is_not_blamed_for_a_separation_that_it_does_not_cite():
    path = STORED / "answer-1-separation-in-another-order.json"
    lines = json.loads(path.read_text(encoding="utf-8"))["derivation"].splitlines()
    first = lines[16].removeprefix("  = ").partition("    by ")[0]
    [step] = cs.verify("\n".join([*lines[:4], first, lines[17]])).steps
    assert step.status == "proved" and step.reason_holds is not False


def test_side_conditions_and_tables_are_saved():
    data = saved(NO[0], "ETT(x, x*; Y)", available="experiments", levels={"X": ["no", "yes"]})
    assert cs.verify(json.dumps(data)).valid
    for change in ({"conditions": []}, {"levels": {}}, {"available": ["P(X, Y)"]}):
        assert not cs.verify(json.dumps(data | change)).valid


@pytest.mark.parametrize(
    ("question", "change"),
    [
        (YES, {"estimand": "P(y | x)"}),
        (YES, {"graph": "X -> Z -> Y; X <-> Y; X -> Y"}),
        (YES, {"query": "P(y | do(z))"}),
        (YES, {"available": ["P(X, Z)"]}),
        (NO, {"graph": "X -> Y"}),
        (NO, {"available": "experiments"}),
        (NO, {"query": "E[Y | x] - E[Y | x*]"}),
    ],
)
def test_an_edited_answer_fails_the_check(question, change):
    data = saved(*question)
    assert cs.verify(json.dumps(data)).valid
    assert not cs.verify(json.dumps(data | change)).valid


@pytest.mark.parametrize("question", [YES, NO])
def test_a_malformed_field_is_an_error_and_never_a_crash(question):
    data = saved(*question)
    places = [(data, key) for key in data]
    places += [(part, key) for part in data.values() if isinstance(part, dict) for key in part]
    errors = 0
    for holder, key in places:
        kept = holder[key]
        for wrong in (None, 3, "?", [], [None], [[]], {}, {"x": []}):
            holder[key] = wrong
            try:
                cs.verify(json.dumps(data))
            except cs.CausalsymError:
                errors += 1
        holder[key] = kept
    assert errors > 50


def stored(name):
    return json.loads((STORED / name).read_text(encoding="utf-8"))


@pytest.mark.parametrize("data", [saved(*YES), stored("answer-1-identified.json")], ids=["2", "1"])
def test_every_field_that_a_reader_would_believe_is_checked(data):
    lines = data["derivation"].splitlines()
    changes = [
        {"latex": r"P(y \mid x)"},
        {"definition": "P(y | x)"},
        {"assumptions": data["assumptions"][1:]},
        {"assumptions": None},
        {"assumptions": [*data["assumptions"], "X was randomised."]},
        {"arbitrary": ["x"]},
        {"reason": "it is obvious"},
        {"witness": saved(*NO)["witness"]},
        {"approved_by": "a referee"},
        {"derivation": "\n".join(lines[:4])},
        {"derivation": "\n".join([lines[0] + "; Q", *lines[1:]])},
        {"derivation": "\n".join([*lines[:3], "  = P(y | x)  by rule 2", *lines[3:]])},
        {"derivation": data["derivation"].replace("rule 2", "rule 3", 1)},
    ]
    assert cs.verify(json.dumps(data)).valid
    for change in changes:
        assert not cs.verify(json.dumps(data | change)).valid, change


def test_another_spelling_of_the_same_claim_still_verifies():
    data = saved("W -> X -> Y; W -> Y", "P(y | do(x))")
    data["estimand"] = "sum_<w'> P(w') P(y | w', x)"
    data["latex"] = r"\sum_w \Pr(w) \Pr(y \mid x, w)"
    data["assumptions"] = [sentence.upper() for sentence in reversed(data["assumptions"])]
    data["derivation"] = "graph: W -> {X Y}; X -> Y\nP(y | do(x)) = sum_<w> P(y | x, w) P(w)"
    assert cs.verify(json.dumps(data)).valid


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "recanting witness"},
        {"variables": ["Y"]},
        {"experiments_help": False},
        {"identified_if_binary": ["X"]},
        {"explanation": "No experiment can help."},
    ],
)
def test_the_words_of_a_witness_are_checked(change):
    data = saved(*NO)
    data["witness"] |= change
    assert not cs.verify(json.dumps(data)).valid


def test_the_report_prints_the_claim_that_it_checked():
    answer = cs.identify(NO[0], "ETT(x, x*; Y)", available="experiments", levels={"X": 2})
    text = str(cs.verify(answer.to_json()))
    for part in (NO[0], "levels: X = 0, 1", "x != x*", "available: experiments", answer.estimand):
        assert str(part) in text


@pytest.mark.parametrize("question", [YES, NO])
def test_an_answer_saved_without_its_proof_is_unproved(question):
    report = cs.verify(cs.identify(*question).to_json(proof=False))
    assert report.status == "unknown" and "It was saved without" in str(report)


def test_a_proof_grows_with_its_formula():
    def size(nodes):
        chain = " -> ".join(f"V{i}" for i in range(nodes))
        districts = "; ".join(f"V{i} <-> V{i + 2}" for i in range(nodes - 2))
        answer = cs.identify(f"{chain}; {districts}", f"P(V{nodes - 1} | do(V0))")
        proof = json.loads(answer.to_json())["proof"]
        return len(json.dumps(proof)) / len(answer.estimand.to_json())

    assert size(60) < 1.5 * size(20)


def test_random_changes_never_make_a_false_claim_verify():
    counts = Counter(check_tampering(f"saved {seed}") for seed in range(100))
    assert counts["proved"] >= 15 and counts["refuted"] >= 20


def test_a_formula_may_not_dodge_the_values_at_which_the_query_fails():
    query = "E[Y_<x> | x*]"
    mean, seen, same = (cs.parse(text).tree for text in (query, "E[Y | x]", "1[x = x*]"))
    rewrite = start(mean).by("algebra", Ratio(Product((same, mean)), same))
    picked = start(Product((same, mean))).by(
        "indicator", Product((same, cs.parse("E[Y_<x> | x]").tree))
    )
    picked = picked.at([1], start(picked.end.factors[1]).by("consistency", seen))
    rewrite = rewrite.at([0], picked)
    formula = str(cs.Expression(rewrite.end))
    data = {key: value for key, value in saved(NO[0], "E[Y | x]").items() if key in KEPT}
    data |= {"query": query, "estimand": formula, "proof": saving._proof_data(rewrite)}
    report = cs.verify(json.dumps(data))
    assert report.status == "unknown" and "wherever the query has" in str(report)


def test_a_formula_may_not_dodge_the_models_in_which_the_query_fails():
    common, effect = "1[P(X=1) >= 0.01]", "P(y | do(x))"
    query = f"{effect} (1 - {common})"
    proof = chain(
        query,
        ("algebra", f"({common} ({query})) / {common}"),
        ("substitution", 0, f"{common} ({effect} (1 - 1))"),
        ("algebra", 0, "0"),
    )
    data = {key: value for key, value in saved(NO[0], "E[Y | x]").items() if key in KEPT}
    data |= {"query": query, "estimand": f"0 / {common}", "proof": saving._proof_data(proof)}
    report = cs.verify(json.dumps(data))
    assert report.status == "unknown" and "no value in some models" in str(report)


def test_a_formula_with_a_divisor_of_its_own_verifies_where_the_engine_agrees():
    query = "ETT(X=1, x; Y) / TE(X=1, x; Y)"
    data = saved(NO[0], query, available="experiments", levels={"X": 2, "Y": 2})
    assert cs.verify(json.dumps(data)).valid
    effect = "TE(X=1, X=0; Y)"
    scaled = f"E[Y | Z=1] - E[Y | Z=0] = {effect} (E[X | Z=1] - E[X | Z=0])"
    data = saved("Z -> X -> Y; X <-> Y", effect, assume=scaled, levels={"X": 2, "Z": 2})
    assert cs.verify(json.dumps(data)).valid


KEPT = ("format", "version", "status", "graph", "available", "conditions")


def test_every_answer_verifies_whatever_the_order_of_its_graph():
    assert cs.verify(json.dumps(saved("B <-> Y; A <-> Y; A -> Y; B -> Y", "P(y | do(a, b))"))).valid
    rng = random.Random("own answers")
    for _ in range(60):
        answer = cs.Answer(solve(random_question(rng)))
        assert answer.status == "unknown" or cs.verify(answer.to_json()).valid, str(answer)


def test_a_saved_remedy_needs_its_side_conditions():
    answer = cs.identify("X -> Y", "PNS(x, x*; y, y*)")
    assert sorted(answer.remedies[0].side_conditions) == ["x > x*", "y > y*"]
    data = json.loads(answer.to_json()) | {"remedies": answer.remedies.to_data()}
    assert cs.verify(json.dumps(data)).valid
    data["remedies"]["found"][0]["conditions"] = []
    assert not cs.verify(json.dumps(data)).valid


@pytest.mark.parametrize(
    ("query", "stated", "results"),
    [
        ("P(Y=1 | do(X=1))", ["P(y | x, u) = P(y | x)"], ["3/4", "1/2"]),
        ("1[P(Y_<X=1>=1, X=0) > 0]", None, ["1", "0"]),
    ],
)
def test_two_models_cannot_deny_what_positivity_of_a_latent_proves(query, stated, results):
    def model(cause, low):
        coins = [low, ["1/4", "3/4"]]
        variables = {
            "U": {"levels": [0, 1], "inputs": [], "table": [["1/2", "1/2"]]},
            "X": {"levels": [0, 1], "inputs": ["U"], "table": [0, 1]},
            "Y": {"levels": [0, 1], "inputs": cause, "table": coins},
        }
        if len(cause) == 2:  # Y never responds to X=1 in a unit that has X=0.
            variables["Y"]["table"] = [low, low, 0, coins[1]]
        return {"variables": variables}

    graph, low = "U [latent]; U -> X -> Y; U -> Y", ["3/4", "1/4"]
    assert cs.equal(graph, query, "P(Y=1 | X=1)" if stated else "1", assume=stated).valid
    models = [model(["X"], low), model(["U"] if stated else ["X", "U"], low)]
    data = {"format": saving.FORMAT, "version": 2, "status": "not identifiable", "graph": graph}
    data |= {"query": query, "available": ["P(X, Y)"], "conditions": [], "assume": stated}
    data["witness"] = {"models": models, "values": {}, "results": results}
    [step] = cs.verify(json.dumps(data)).steps
    assert step.status == "refuted" and "not strictly positive" in step.notes[0]


def test_a_saved_derivation_claims_nothing_but_its_equations():
    data = saved(*YES)
    text = data["derivation"]
    for altered in (
        text.replace("  = ", "  < ", 1),
        text.replace("  = ", "  > "),
        f"{text}\nTherefore $P(y | do(x)) = P(y)$ holds.\n",
    ):
        report = cs.verify(json.dumps(data | {"derivation": altered}))
        assert [step.status == "proved" for step in report.steps] == [True] * 5 + [False]


def test_a_saved_derivation_cites_only_what_is_granted():
    data = saved(None, "E[Y_<x>]", assume="Y_<x> ⫫ X | W")
    for cited, is_valid in (("(X ⫫ Y_<x> | W)", True), ("(Y_<x> ⫫ X)", False)):
        text = data["derivation"].replace("(Y_<x> ⫫ X | W)", cited)
        assert text != data["derivation"]
        assert cs.verify(json.dumps(data | {"derivation": text})).valid == is_valid


def test_two_models_need_positivity_whatever_is_assumed():
    def model(treated):
        cause = {"levels": [0, 1], "inputs": ["U"], "table": [0, 0]}
        outcome = {"levels": [0, 1], "inputs": ["X", "U"], "table": [0, 1, treated, treated]}
        return {"exogenous": {"U": ["1/2", "1/2"]}, "variables": {"X": cause, "Y": outcome}}

    data = {"format": saving.FORMAT, "version": 2, "status": "not identifiable", "graph": NO[0]}
    data |= {"query": "E[Y_<X=1>]", "available": ["P(X, Y)"], "conditions": []}
    data |= {"levels": {"X": [0, 1]}, "assume": ["E[X] E[Y_<X=1>] = 0"]}
    data["witness"] = {"models": [model(0), model(1)], "values": {}, "results": ["0", "1"]}
    step = cs.verify(json.dumps(data)).steps[0]
    assert step.status == "refuted" and "not strictly positive" in step.notes[0]


@pytest.mark.parametrize("levels", [{}, {"X": [0, 1]}])
def test_a_saved_proof_may_not_set_a_level_that_is_not_there(levels):
    query, never = "P(y | do(x))", "P(X_<X=5>=5) - P(X_<X=5>=5)"
    data = {key: value for key, value in saved("X -> Y", query).items() if key in KEPT}
    proof = chain(
        query, ("algebra", f"{query} + {never}"), ("algebra", query), ("rule 2", "P(y | x)")
    )
    data |= {
        "query": query,
        "levels": levels,
        "estimand": "P(y | x)",
        "proof": saving._proof_data(proof),
    }
    [step] = cs.verify(json.dumps(data)).steps
    assert step.status == "refuted" and "level" in step.notes[0]


TWO_BOWS = ("A -> Y; B -> Z; A <-> Y; B <-> Z", "P(y, z | do(a, b))")


@pytest.mark.parametrize(
    ("question", "true", "false"),
    [
        (TWO_BOWS, "confounding A <-> Y and B <-> Z", "confounding A <-> B and Y <-> Z"),
        (TWO_BOWS, "| do(A, B))", "| do(A), B)"),
        (TWO_BOWS, "| do(A, B))", "| A, do(B))"),
        (("Z -> X -> Y; X <-> Y; C -> {Z Y}", "TE(x, x*; Y)"), '["Z", "C"]', '["C", "Z"]'),
        (("Ab -> Y; AB -> Y; Ab <-> Y", "P(Y=1 | do(Ab=1))"), "sets Ab could", "sets AB could"),
    ],
)
def test_the_same_words_do_not_verify_where_they_say_something_else(question, true, false):
    answer = cs.identify(*question)
    text = json.dumps(json.loads(answer.to_json()) | {"remedies": answer.remedies.to_data()})
    altered = text.replace(true, false)
    assert altered != text
    assert cs.verify(text).valid
    assert not cs.verify(altered).valid


def test_a_remedy_listed_twice_does_not_stand_for_another():
    answer = cs.identify(*TWO_BOWS)
    remedies = answer.remedies.to_data()
    remedies["found"][1] = remedies["found"][0]
    assert not cs.verify(json.dumps(json.loads(answer.to_json()) | {"remedies": remedies})).valid
