"""Parses the `learner=` argument, and gives every learner of nuisance models one interface.

A learner's `fit` takes a `Task` and returns a `Predictor`, which maps rows to predictions.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from causalsym.errors import DataError, MissingExtraError, QueryError
from causalsym.estimation.parametric.designs import Formulas, Linear
from causalsym.estimation.regressions.rows import Rows
from causalsym.estimation.regressions.study import Study
from causalsym.estimation.robust.flexible import fit_flexible
from causalsym.render.prose import listed
from causalsym.tables.levels import Codes, Floats, Mask

Predictor = Callable[[Rows], Floats]


@dataclass(frozen=True)
class Task:
    """The training data for one nuisance model.

    `parts` has one set of rows, or two if the model is to tell those sets apart.
    """

    study: Study
    parts: Sequence[Rows]
    features: Sequence[str]
    target: Floats
    is_chance: bool
    """Whether the target is from 0 to 1, and stands for a probability."""

    @property
    def weights(self) -> Floats:
        """The rows' weights, scaled to a mean of 1."""
        weights = np.concatenate([rows.weights for rows in self.parts])
        return np.asarray(weights / weights.mean())

    @property
    def clusters(self) -> Codes | None:
        """The cluster of each row. None if some rows have none, or the cluster is a feature."""
        study = self.study
        for name in study.labels.difference(self.features):
            if all(name in study.cells_in[rows.frame].codes for rows in self.parts):
                codes = np.concatenate([study.column(rows, name) for rows in self.parts])
                return np.unique(codes, return_inverse=True)[1]
        return None

    def where(self, kept: Mask) -> "Task":
        masks = np.split(kept, np.cumsum([len(rows) for rows in self.parts[:-1]], dtype=int))
        parts = [rows.where(mask) for rows, mask in zip(self.parts, masks, strict=True)]
        return replace(self, parts=parts, target=self.target[kept])

    def without_rows(self) -> "Task":
        """Return a copy with no rows, so that a predictor does not keep the training data alive."""
        return replace(self, parts=(), target=np.empty(0))

    def matrix(self, *parts: Rows) -> Floats:
        """Return the design matrix of the features in `parts`, with categories as indicators."""
        study, widths = self.study, [self.study.width(name) for name in self.features]
        matrix = np.empty((sum(map(len, parts)), sum(widths)), order="F")
        for name, end, width in zip(self.features, np.cumsum(widths), widths, strict=True):
            column = np.concatenate([study.column(rows, name) for rows in parts])
            matrix[:, end - width : end] = study.coded(name, column)
        return matrix


class Flexible:
    """The built-in learner, `learner="flexible"`, which fits by `fit_flexible`."""

    name = '"flexible"'
    sentence = (
        'The learner "flexible" is a ridge regression, linear or logistic, on the columns, their '
        "splines, their products and any steps, cycle or surface, followed by boosted trees on "
        "its residuals."
    )
    takes_weights = True

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def fit(self, task: Task) -> Predictor:
        design = task.matrix(*task.parts)
        predict = fit_flexible(
            design, task.target, task.weights, task.clusters, task.is_chance, self._seed
        )
        task = task.without_rows()
        return lambda rows: predict(task.matrix(rows))


class Estimator:
    """The user's scikit-learn estimator. A fresh copy is fitted each time."""

    def __init__(self, estimator: Any, seed: int) -> None:
        from sklearn.base import clone, is_classifier
        from sklearn.pipeline import Pipeline
        from sklearn.utils.validation import has_fit_parameter

        if isinstance(estimator, type):
            name = estimator.__name__
            raise QueryError(f"learner must be an estimator, not its class: pass {name}()")
        # Asked of the class, since some estimators have no `predict` until they are fitted.
        if not all(hasattr(type(estimator), method) for method in ("fit", "predict", "get_params")):
            raise QueryError(f"{_CHOICES}, not {estimator!r:.80}")
        self._estimator = clone(estimator)
        self.name = " ".join(repr(estimator).split())
        self.is_classifier = bool(is_classifier(estimator))
        for name, value in self._estimator.get_params().items():
            if name.endswith("random_state") and value is None:
                self._estimator.set_params(**{name: seed % 2**32})
            if name.endswith("class_weight") and value is not None:
                raise QueryError(
                    f"with class_weight, the predictions of {self.name} are not probabilities: "
                    "leave it out"
                )
        last, self._weight_name = estimator, "sample_weight"
        while isinstance(last, Pipeline):
            name, last = last.steps[-1]
            self._weight_name = self._weight_name.replace("sample_weight", f"{name}__sample_weight")
        self.takes_weights = bool(has_fit_parameter(last, "sample_weight"))
        self._cv_parameters = dict(_cv_parameters(self._estimator))
        kinds = {type(part).__name__ for part in _nested_estimators(self._estimator)}
        self._needs_column_names = "Pipeline" in kinds
        self._picks_columns = "ColumnTransformer" in kinds
        self._encodes = any(kind.endswith("Encoder") for kind in kinds)

    def fit(self, task: Task) -> Predictor:
        from sklearn.base import clone

        model, weights = clone(self._estimator), task.weights
        # Validating on the clusters that it trained on would tune a learner to overfit them.
        for name, count in self._cv_parameters.items():
            if (clusters := task.clusters) is not None:
                model.set_params(**{name: _cluster_splits(clusters, task.target, count) or count})
        options = {self._weight_name: weights} if np.ptp(weights) > 1e-9 else {}
        if options and not self.takes_weights:
            raise QueryError(
                f"the learner {self.name} takes no sample_weight, so the weights must be counts"
            )
        self._call_or_refuse(
            lambda: model.fit(self._input_table(task, *task.parts), task.target, **options)
        )
        if self._picks_columns:
            self._refuse_dropped_columns(model, task)
        task = task.without_rows()

        def predict(rows: Rows) -> Floats:
            table = self._input_table(task, rows)
            if self.is_classifier:
                return np.asarray(
                    self._call_or_refuse(lambda: model.predict_proba(table))[:, -1], float
                )
            return np.ravel(self._call_or_refuse(lambda: model.predict(table))).astype(float)

        return predict

    def _input_table(self, task: Task, *parts: Rows) -> Any:
        """Return the estimator's input for `parts`: a matrix, or a pandas frame for a pipeline.

        Categories become indicators, unless the pipeline has an encoder of its own.
        """
        if not self._needs_column_names:
            return task.matrix(*parts)
        import pandas as pd

        study, table, height = task.study, {}, sum(map(len, parts))
        # One pipeline serves every fit, so a column that it may name is there, but constant.
        for name in study.features if self._picks_columns else task.features:
            column = np.zeros(height, dtype=np.intp if study.is_categorical(name) else float)
            if name in task.features:
                column = np.concatenate([study.column(rows, name) for rows in parts])
            elif not study.is_categorical(name):
                column += 1
            if not study.is_categorical(name) or name in study.treated:
                table[name] = column
            elif self._encodes:
                table[name] = pd.Categorical.from_codes(column, study.levels[name].all)
            else:
                levels = study.levels[name].all[1:]
                names = [f"{name}[{level}]" for level in levels] if len(levels) > 1 else [name]
                table.update(zip(names, study.coded(name, column).T, strict=True))
        return pd.DataFrame(table)

    def _refuse_dropped_columns(self, model: Any, task: Task) -> None:
        """Refuse a ColumnTransformer that drops a column which the estimand needs."""
        import pandas as pd
        from sklearn.utils import _safe_indexing

        picker = next((p for p in _nested_estimators(model) if hasattr(p, "transformers_")), None)
        if picker is None or not hasattr(picker, "feature_names_in_"):
            return
        names = pd.DataFrame(columns=picker.feature_names_in_)
        used = [columns for _, step, columns in picker.transformers_ if step != "drop"]
        taken = [pd.DataFrame(_safe_indexing(names, columns, axis=1)) for columns in used]
        dropped = [name for name in names if not any(name in each for each in taken)]
        if lost := [v for v in task.features if any(c.partition("[")[0] == v for c in dropped)]:
            raise QueryError(
                f"the learner's ColumnTransformer drops {listed(lost)}, which the estimand needs: "
                'name every column, or pass it remainder="passthrough"'
            )

    def _call_or_refuse(self, call: Callable[[], Any]) -> Any:
        """Return `call()`, turning the estimator's errors into a `DataError` that names it."""
        try:
            return call()
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise DataError(f"the learner {self.name} failed: {error}") from error


def _cv_parameters(estimator: Any, prefix: str = "") -> Iterator[tuple[str, int]]:
    """Yield (parameter name, number of folds) for each `cv` that cluster folds may replace.

    These are the `cv` of the estimator and its pipeline steps that are None, a number or a
    `GroupKFold`.
    """
    for name, step in getattr(estimator, "steps", ()):
        yield from _cv_parameters(step, f"{prefix}{name}__")
    # An encoder's `cv` may take only a number.
    params = estimator.get_params() if hasattr(type(estimator), "predict") else {}
    folds = params.get("cv", "")
    if "GroupKFold" in type(folds).__name__:  # Its groups are the clusters.
        folds = folds.n_splits
    # The results that `RidgeCV` stores are those of its own leave-one-out.
    if (folds is None or isinstance(folds, Integral)) and not params.get("store_cv_results"):
        yield f"{prefix}cv", int(folds or 5)


def _cluster_splits(clusters: Codes, target: Floats, count: int) -> list[tuple[Codes, Codes]]:
    """Return up to `count` (train, test) splits that keep clusters whole; [] if under two exist.

    Clusters are dealt to folds in the order of their means, so that each fold has both classes.
    """
    means = np.bincount(clusters, target) / np.bincount(clusters)
    count = min(count, int(np.sum(means > target.min())), int(np.sum(means < target.max())))
    if count < 2:
        return []
    folds = means.argsort(kind="stable").argsort()[clusters] % count
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(count)]


def _nested_estimators(estimator: Any) -> Iterator[Any]:
    """Yield an estimator, or the best one of a fitted search, and the estimators nested in it."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    yield estimator
    yield from (part for part in estimator.get_params().values() if hasattr(part, "fit"))


Learner = Flexible | Estimator


@dataclass(frozen=True)
class Learners:
    """Which learner makes each kind of fit in the one-step estimator."""

    numbers: Learner | None
    """The learner for a numeric outcome. None if the user gave a classifier alone."""
    events: Learner
    """The learner for an outcome that is 0 or 1."""
    predictions: Learner
    """The learner for a regression of another regression's predictions."""
    chances: Learner
    """The learner for the probabilities in the weights."""
    weights: Learner
    """The learner for a regression of a weight."""


_CHOICES = (
    'learner must be "flexible", "linear", a model formula or a list of them, a scikit-learn '
    "estimator, or a regressor and a classifier as a pair"
)


def as_learner(learner: Any, seed: int) -> Linear | Learners:
    """Parse `learner=` into a parametric form for the plug-in, or `Learners` for the one-step."""
    given = list(learner) if isinstance(learner, (list, tuple)) else [learner]
    given = [each.strip() if isinstance(each, str) else each for each in given]
    words = [each.lower() for each in given if isinstance(each, str)]
    if words == ["linear"] and len(given) == 1:
        return Linear()
    if given and len(words) == len(given) and all("~" in word for word in words):
        return Formulas(given)
    if set(words) - {"flexible"} or len(given) not in (1, 2):
        raise QueryError(f"{_CHOICES}, not {learner!r:.80}")
    try:
        import sklearn  # noqa: F401
    except ImportError:
        raise MissingExtraError(f"the learner {learner!r:.80}", "learn") from None
    ours = Flexible(seed)
    own = [Estimator(each, seed) for each in given if not isinstance(each, str)]
    regressor, classifier = (
        next((each for each in own if each.is_classifier is kind), None) for kind in (False, True)
    )
    if len(own) == 2 and not (regressor and classifier):
        raise QueryError("a pair of learners must be one regressor and one classifier")
    if len(given) == 1 and classifier:  # One estimator is for the outcome, and not the weights.
        return Learners(None, classifier, ours, ours, ours)
    means = regressor or ours
    events = classifier if regressor and classifier else means
    return Learners(means, events, means, classifier or ours, means if classifier else ours)
