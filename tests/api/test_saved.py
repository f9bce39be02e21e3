import json
from pathlib import Path

import pytest

import causalsym as cs

STORED = Path(__file__).parents[1] / "stored"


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
