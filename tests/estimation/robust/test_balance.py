"""The user's own learners, where both ignore a confounder."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import causalsym as cs
from tests.estimation.studies import CONFOUNDED, EFFECT

NEIGHBOURS = KNeighborsRegressor(60), KNeighborsClassifier(60)
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression())


def estimate(learner, confounding=0.6, seed=0):
    """The effect is -5. Income, on its large scale, drowns age in any distance."""
    age, income, chance, noise = np.random.default_rng(seed).normal(size=(4, 1500))
    treated = 1 * (chance < confounding * age / 2)
    study = pd.DataFrame({"age": 50 + 15 * age, "income": 5e4 + 1e4 * income, "A": treated})
    study["Y"] = 8 * age - 3 * income - 5 * treated + 5 * noise
    return cs.estimate(CONFOUNDED, EFFECT, study, columns={"L": ["age", "income"]}, learner=learner)


@pytest.mark.parametrize("learner", [NEIGHBOURS, (DummyRegressor(), DummyClassifier())])
def test_a_confounder_that_both_learners_ignore_is_refused(learner):
    with pytest.raises(cs.DataError, match=r"have adjusted for age, .* bias of about [34]"):
        estimate(learner)


@pytest.mark.parametrize(
    "learner",
    [
        tuple(make_pipeline(StandardScaler(), each) for each in NEIGHBOURS),
        (LinearRegression(), DummyClassifier()),
        (DummyRegressor(), LOGISTIC),
    ],
)
def test_scaled_inputs_or_one_right_learner_are_enough(learner):
    assert estimate(learner).value == pytest.approx(-5, abs=0.7)


def test_chance_imbalance_in_a_trial_is_not_refused():
    found = [estimate((DummyRegressor(), DummyClassifier()), 0, seed).value for seed in range(10)]
    assert np.mean(found) == pytest.approx(-5, abs=0.5)
