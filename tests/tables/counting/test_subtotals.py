import numpy as np
import pandas as pd
import pytest

import causalsym as cs

SITES = {"Nord": [10, 20, 35], "Ost": [40, 50, 60, 15], "West": [7, 9]}


def rows(label, on_top=False):
    found = []
    for site, values in SITES.items():
        units, total = [(site, "u", y) for y in values], [(*label(site), sum(values))]
        found += total + units if on_top else units + total
    return found


@pytest.mark.parametrize("on_top", [False, True])
@pytest.mark.parametrize("grand", [[], [("Gesamtergebnis", "", 246)]])
@pytest.mark.parametrize(
    "label",
    [
        lambda site: (f"{site} Ergebnis", ""),
        lambda site: ("Zwischensumme", ""),
        lambda site: ("", ""),
        lambda site: (site, "yhteensä"),
    ],
)
def test_subtotals_are_refused_in_any_language(tmp_path, label, grand, on_top):
    frame = pd.DataFrame(rows(label, on_top) + grand, columns=["site", "kind", "Y"])
    frame.to_csv(path := tmp_path / "sites.csv", sep=";", index=False)
    for data in (frame, path):
        with pytest.raises(cs.DataError, match="looks like a total"):
            cs.estimate("Y", "E[Y]", data, resamples=0)


@pytest.mark.parametrize("seed", range(30))
def test_small_counts_in_runs_are_data(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"site": np.sort(rng.choice([*"abcd"], 16)), "Y": rng.poisson(1.5, 16)})
    assert cs.estimate("Y", "E[Y]", frame, resamples=0).value == pytest.approx(frame.Y.mean())


def test_levels_one_two_and_three_are_no_subtotal():
    arms, counts = [0] * 3 + [1] * 3 + [None] * 3, [30, 50, 21, 14, 40, 37, 5, 8, 9]
    table = pd.DataFrame({"X": arms, "Y": [1, 2, 3] * 3, "count": counts})
    found = cs.estimate("X -> Y; R", "E[Y | X=1]", table, weight="count", missing={"X": "R"})
    assert found.value == pytest.approx((14 + 2 * 40 + 3 * 37) / 91)
