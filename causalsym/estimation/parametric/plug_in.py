"""The plug-in estimator: fits a tree of parametric regressions, and refits it in each resample.

Design matrices are built once, and a resample only changes the rows' weights. "Slopes" are the
coefficients of a whitened design.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from causalsym.errors import DataError, LimitError
from causalsym.estimation.parametric.curves import ExtraTerms, curved_regressions, extra_terms
from causalsym.estimation.parametric.designs import Columns, Linear
from causalsym.estimation.parametric.spans import Span, WeightedSpan
from causalsym.estimation.regressions import glm
from causalsym.estimation.regressions.crossing import cross
from causalsym.estimation.regressions.nested import NestedFormulas
from causalsym.estimation.regressions.nesting import Reading, Regression
from causalsym.estimation.regressions.rows import Rows
from causalsym.estimation.regressions.study import MAX_DESIGN, Study
from causalsym.render.prose import listed
from causalsym.tables.levels import Floats, cell_text, quoted_level
from causalsym.tables.steps import Draws, as_counted

_UNITS_FOR_A_CURVE = 25.0


@dataclass(frozen=True, eq=False)
class Model:
    """A regression with its rows and design matrix: all that stays the same across resamples."""

    fit: Regression
    rows: Rows
    design: glm.Design
    factor: Floats
    """The part of the target that needs no fit."""
    inputs: tuple["Prediction", ...]
    is_logistic: bool


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's design at the rows where its predictions are used, with the reading's levels set.

    The rows are those of an outer model, or a single row for an outermost mean.
    """

    model: Model
    reading: Reading
    rows: Rows
    design: glm.Design

    def __call__(self, slopes: Mapping[Model, Floats]) -> Floats:
        """Return the predictions, with a row for each resample if the slopes have several rows."""
        linear = glm.predictions(self.design, slopes[self.model])
        return glm.expit(linear) if self.model.is_logistic else linear


class PlugIn:
    """The plug-in estimator of the formulas in `nested`, with regressions of the given `form`.

    Creating it fits the data as they are, and sets `slopes` and `means`.
    """

    def __init__(self, nested: NestedFormulas, study: Study, form: Linear, seed: int) -> None:
        self.nested, self.study, self.form, self._seed = nested, study, form, seed
        form.prepare(study, nested.readings)
        self.curved = curved_regressions(nested.readings, form)
        """The regressions that get extra products and powers of their columns."""
        self._treated = {name for each in nested.readings for name, _ in each.at + each.copied}
        self._curves = cache(self._make_curves)
        self._rows = cache(self._make_rows)
        self._prediction = cache(self._make_prediction)
        self._models: dict[tuple[Regression, Rows], tuple[Model, glm.Whitening]] = {}
        self._designs: dict[tuple[Any, ...], tuple[glm.Design, glm.Whitening]] = {}
        self._columns: dict[bytes, Floats] = {}
        self.tops = [
            self._prediction(mean, study.all_rows(mean.regression.frame).where(slice(1)))
            for mean in nested.means
        ]
        """The prediction for each outermost mean."""
        self.models = [model for model, _ in self._models.values()]
        """The fitted models, each after those whose predictions it uses."""
        self._spans = _spans([model for model in self.models if not model.is_logistic])
        self._target_transform = cache(self._find_target_transform)
        self._inverse_gram: Callable[[Model], Any] = cache(
            lambda model: np.linalg.inv(glm.gram(model.design, model.rows.weights))
        )
        self._logistic_refits: Callable[[Model], glm.LogisticRefits] = cache(
            lambda model: glm.LogisticRefits(model.design, model.rows.weights, self.slopes[model])
        )
        self.slopes: dict[Model, Floats] = {}
        fitted = self._fit({cells: as_counted(cells) for cells in study.samples})
        self.slopes = {model: slopes[0] for model, slopes in fitted.items()}
        self.means = np.array([top(self.slopes)[0] for top in self.tops])
        spans = [span for span in set(self._spans.values()) if not span.is_iterated]
        squares = sum(span.base.shape[1] ** 2 for span in spans)
        self.size = 4 * max([1, *[len(m.rows) for m in self.models]]) + 2 * squares
        """About how many numbers one resample holds at a time."""

    def run(self, draws: Draws) -> list[Floats]:
        """Refit the models to `draws`, and return each formula's value in each resample."""
        count = next(iter(draws.values())).weights.shape[1] if draws else 1
        slopes = self._fit(draws)
        means = np.reshape([top(slopes)[:, 0] for top in self.tops], (len(self.tops), count))
        return self.nested.values(means, self.study.constant, self.nested.formulas)

    def target(self, model: Model, slopes: Mapping[Model, Floats]) -> Floats:
        """Return a model's target in each row: its observed factor times the inner predictions."""
        target = model.factor
        for prediction in model.inputs:
            target = target * prediction(slopes)
        return target

    def _fit(self, draws: Draws) -> dict[Model, Floats]:
        """Fit every model, and return its slopes with a row for each resample."""
        slopes: dict[Model, Floats] = {}
        weighted: dict[Span, WeightedSpan] = {}

        @lru_cache(1)
        def weights_of(rows: Rows) -> Floats:
            weightings = draws[self.study.cells_in[rows.frame]].weights.T
            is_whole = len(rows) == weightings.shape[1] and not rows.crossed
            return weightings if is_whole else weightings.take(rows.origin, axis=1)

        for model in self.models:
            design, weightings = model.design, weights_of(model.rows)
            if model.is_logistic and model in self.slopes:
                slopes[model] = self._logistic_refits(model)(self.target(model, slopes), weightings)
                continue
            if model.is_logistic:
                target = np.ravel(self.target(model, slopes))
                slopes[model] = glm.logistic(design, target, weightings[0], None)[None]
                continue
            if (span := self._spans[id(design)]).is_iterated and model in self.slopes:
                residuals = self.target(model, slopes) - design @ self.slopes[model]
                change = glm.refit(design, weightings, residuals, self._inverse_gram(model))
                slopes[model] = self.slopes[model] + change
                continue
            if span not in weighted:
                weighted[span] = WeightedSpan(span, weightings)
            if (transform := self._target_transform(model)) is not None:
                sums = weighted[span].sums(design, slopes[model.inputs[0].model] @ transform.T)
            else:
                sums = (weightings * self.target(model, slopes)) @ design
            slopes[model] = weighted[span].solve(design, sums)
        return slopes

    def _find_target_transform(self, model: Model) -> Floats | None:
        """Return the matrix that maps the inner model's slopes to the target, in the span's base.

        None unless the target is a single linear prediction that lies in the model's span.
        """
        match model.inputs:
            case [read] if not read.model.is_logistic and (model.factor == 1).all():
                return self._spans[id(model.design)].transform_to(read.design)
        return None

    def _make_rows(self, frame: Any, crossed: tuple[str, ...], usable: bytes) -> Rows:
        """Return a frame's usable rows, crossed. `usable` is a mask as bytes, to be a cache key."""
        rows = self.study.all_rows(frame).where(np.frombuffer(usable, dtype=bool))
        is_additive = self.form.is_additive and not self.curved
        return cross(self.study, rows, crossed, self._seed, is_additive)

    def _model(self, reading: Reading) -> tuple[Model, glm.Whitening]:
        """Return a reading's model and its whitening, shared by readings that use the same rows."""
        fit, study = reading.regression, self.study
        usable = study.usable_rows(study.all_rows(fit.frame), reading)
        if not usable.any():
            at = cell_text(reading.at) or "a value of " + listed(reading.need.columns)
            raise DataError(f"no row of {fit.frame.label} has {at}")
        rows = self._rows(fit.frame, fit.crossed, usable.tobytes())
        if (fit, rows) not in self._models:
            design, whitening = self._design(fit, rows)
            factor = study.observed_target(rows, fit)
            factor = np.broadcast_to(1.0, len(rows)) if (factor == 1).all() else factor
            inputs = [self._prediction(i, rows) for i in fit.inputs if isinstance(i, Reading)]
            model = Model(fit, rows, design, factor, tuple(inputs), self.form.is_logistic(fit))
            self._models[fit, rows] = model, whitening
        return self._models[fit, rows]

    def _design(self, fit: Regression, rows: Rows) -> tuple[glm.Design, glm.Whitening]:
        """Return the whitened design and its whitening, shared by regressions with equal terms."""
        if (key := (rows, fit in self.curved and fit, *self.form.terms(fit))) not in self._designs:
            self.study.refuse_large(len(rows), fit.features)
            width = self.form.matrix(
                fit, self._observed_features(fit, rows.where(slice(1))), 1
            ).size
            if len(rows) * width > MAX_DESIGN:
                raise LimitError(
                    f"the terms of {self.form.name} take more than {MAX_DESIGN:,} rows times "
                    "columns, the limit"
                )
            design = self._matrix(fit, rows, self._observed_features(fit, rows), len(rows))
            whitening = glm.Whitening(design)
            self._designs[key] = (
                whitening.for_storage(design, self._columns, is_fitted=True),
                whitening,
            )
        return self._designs[key]

    def _make_curves(self, fit: Regression, rows: Rows) -> ExtraTerms:
        """Choose the extra terms of a curved regression, as many as `rows` can support."""
        units, study = _UNITS_FOR_A_CURVE, self.study
        if self.form.is_logistic(fit) and fit.is_innermost:
            # A rare event bears fewer terms.
            events = study.observed_target(rows, fit)
            share = np.average(events, weights=rows.weights)
            units /= max(2 * min(share, 1 - share), 1e-9)
        return extra_terms(study, fit.features, rows, self._treated, units, waves=0, cuts={})

    def _matrix(self, fit: Regression, fitted: Rows, columns: Columns, height: int) -> Floats:
        """Return the unwhitened design at `columns`, with any extra terms chosen on `fitted`."""
        design = self.form.matrix(fit, columns, height)
        if fit not in self.curved:
            return design
        return np.hstack([design, self._curves(fit, fitted)(columns, height)])

    def _make_prediction(self, reading: Reading, rows: Rows) -> Prediction:
        """Return a reading's prediction at `rows`; raise `DataError` if the data cannot give it."""
        (model, whitening), fit = self._model(reading), reading.regression
        columns = self.features_as_read(reading, rows)
        # Another table may code a column otherwise, as 1 and 2 for 0 and 1.
        carried = fit.features if rows.frame is not fit.frame else ()
        discrete = [name for name in carried if not self.study.is_continuous(name)]
        for name in [*dict(reading.at), *dict(reading.copied), *discrete]:
            self._refuse_unseen(name, columns[name], model.rows)
        design = self._matrix(fit, model.rows, columns, len(rows))
        if self._extrapolates(model, whitening, design, columns):
            raise DataError(
                f"in {fit.frame.label}, {listed(fit.features)} do not vary apart, so no "
                f"regression on them can predict at {cell_text(reading.at) or 'other values'}"
            )
        return Prediction(
            model, reading, rows, whitening.for_storage(design, self._columns, is_fitted=False)
        )

    def _extrapolates(
        self, model: Model, whitening: glm.Whitening, design: Floats, columns: Columns
    ) -> bool:
        """Whether predicting at `design` needs a slope that the model's rows do not determine.

        Extra terms of a curved regression do not count: a product that no row has gets no slope.
        """
        if (fit := model.fit) in self.curved:
            design, rows = self.form.matrix(fit, columns, len(design)), model.rows
            whitening = glm.Whitening(
                self.form.matrix(fit, self._observed_features(fit, rows), len(rows))
            )
        return whitening.extrapolates(design)

    def _observed_features(self, fit: Regression, rows: Rows) -> Columns:
        """Return the regression's features as they are observed in `rows`."""
        return {name: self.study.column(rows, name) for name in fit.features}

    def features_as_read(self, reading: Reading, rows: Rows) -> Columns:
        """Return the features at `rows`, with those that the reading sets or copies replaced."""
        study, columns = self.study, {}
        for name, level in reading.at:
            columns[name] = np.full(len(rows), study.entry(name, level))
        for name, source in reading.copied:
            entries, places = np.unique(study.column(rows, source), return_inverse=True)
            levels = [study.level(source, entry) for entry in entries.tolist()]
            columns[name] = np.array([study.entry(name, level) for level in levels])[places]
        features = reading.regression.features
        return {v: columns[v] if v in columns else study.column(rows, v) for v in features}

    def _refuse_unseen(self, name: str, wanted: Any, rows: Rows) -> None:
        """Refuse to predict at a level that no row has, or outside a measurement's range."""
        seen = self.study.column(rows, name)
        if self.study.is_continuous(name):
            if (outside := (wanted < seen.min()) | (wanted > seen.max())).any():
                raise DataError(
                    f"{name}={wanted[outside][0]:g} is outside the data, which run from "
                    f"{seen.min():g} to {seen.max():g}"
                )
        elif (absent := ~np.isin(wanted, seen)).any():
            level = self.study.level(name, wanted[absent][0])
            raise DataError(f"no row of {rows.frame.label} has {name}={quoted_level(level)}")


def _spans(models: Sequence[Model]) -> dict[int, Span]:
    """Map the `id` of each model's design to a span that holds it.

    The span is that of the widest design on the same rows if possible, and else the design's own.
    """
    designs: dict[Rows, dict[int, glm.Design]] = {}
    for model in sorted(models, key=lambda model: -model.design.shape[1]):
        designs.setdefault(model.rows, {})[id(model.design)] = model.design
    found: dict[int, Span] = {}
    for group in designs.values():
        widest, *others = group.values()
        span = Span(widest, others)
        found |= {key: span if key in span.transforms else Span(d, ()) for key, d in group.items()}
    return found
