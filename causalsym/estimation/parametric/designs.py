"""Chooses the terms of parametric regressions, and builds their design matrices.

The terms are main effects for `learner="linear"`, or come from the user's model formulas.
"""

import re
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from causalsym.errors import DataError, MissingExtraError, QueryError
from causalsym.estimation.regressions.nesting import Reading, Regression
from causalsym.estimation.regressions.study import Study
from causalsym.render.prose import listed
from causalsym.tables.levels import Floats

Columns = Mapping[str, Any]
"""Columns by name, as `Study.column` gives them."""
_CURVES = "with as many products and powers of the columns as the rows can bear"


@dataclass(frozen=True, eq=False)
class Block:
    """A factor of a model formula, such as `age`, `I(age**2)` or `C(education)`."""

    text: str
    variables: tuple[str, ...]
    matrix: Callable[[Columns], Floats]


Term = tuple[Block, ...]
"""A product of blocks."""


class Linear:
    """The form of the regressions for `learner="linear"`: least squares on the main effects.

    A subgroup's modifiers also interact with the treatments, and an estimand that holds only
    comparisons, such as P(Y > 0), gets logistic regressions.
    """

    name = '"linear"'
    is_additive = True
    modelled: Sequence[str] = ()
    """The variables that have a model formula."""
    categories: Sequence[str] = ()
    """The columns that a model formula wraps in `C()`."""

    def prepare(self, study: Study, readings: Sequence[Reading]) -> None:
        """Set the form up for these data and regressions. Call before any other method."""
        self.study = study
        self.main_effect = cache(self._main_effect)
        # The chance that a measurement passes a threshold is far from straight.
        self._only_compares = not any(r.regression.outcome or r.regression.events for r in readings)

    def _main_effect(self, name: str) -> Term:
        return (Block(name, (name,), lambda columns: self.study.coded(name, columns[name])),)

    def terms(self, fit: Regression) -> Sequence[Term]:
        main = self.main_effect
        return [*map(main, fit.features), *[main(a) + main(b) for a, b in self._interactions(fit)]]

    def _interactions(self, fit: Regression) -> list[tuple[str, str]]:
        """Return the (treatment, effect modifier) pairs of features that get an interaction."""
        study = self.study
        picking = [v for v in fit.features if v in study.modifiers]
        return [(a, b) for b in picking for a in fit.features if a in study.treated and a != b]

    def is_logistic(self, fit: Regression) -> bool:
        return self._only_compares and bool(fit.features) and self.study.is_chance(fit)

    def averages_a_curve(self, fit: Regression) -> bool:
        """Whether `fit` averages a nonlinear term of an inner model, such as `I(m**2)`.

        The mean of such a term does not follow from the mean of m. Always False for main effects.
        """
        return False

    def description(self, fit: Regression, is_curved: bool) -> str:
        """Return the phrase that describes the regression's form in the report."""
        link = "logistic" if self.is_logistic(fit) else "linear"
        if is_curved:
            return f"{link} in those, {_CURVES}"
        products = [f"{a}:{b}" for a, b in self._interactions(fit)]
        return "linear, with no interactions" + f" but {listed(products)}" * bool(products)

    def matrix(self, fit: Regression, columns: Columns, height: int) -> Floats:
        """Return the design matrix, with no intercept, for `columns` of `height` rows."""
        value = cache(lambda block: block.matrix(columns))
        parts = [np.empty((height, 0))]
        for first, *others in self.terms(fit):
            part = value(first)
            for block in others:
                part = (part[:, :, None] * value(block)[:, None, :]).reshape(height, -1)
            parts.append(part)
        return np.vstack([part.T for part in parts]).T  # Laid out by column, as it is read.


class Formulas(Linear):
    """The form of the regressions when the user gives model formulas, such as "y ~ a * age".

    A formula applies to the regressions that average over its left side. A regression of a
    prediction also gets the terms that the prediction's own model calls for.
    """

    is_additive = False

    def __init__(self, texts: Sequence[str]) -> None:
        try:
            import formulaic
        except ImportError:
            raise MissingExtraError("a model formula", "learn") from None
        self._library = formulaic
        self.name = listed([f'"{text}"' for text in texts])
        self._written: dict[str, tuple[str, list[Any]]] = {}
        for text in texts:
            if re.search(r"[~+(]\s*\.\s*($|[-+*:)])", text):
                raise QueryError(f'in the model formula "{text}", name the columns in place of "."')
            outside = re.sub(r"\(.*\)|\{.*\}|`.*`", "()", text)
            if power := re.search(r"(\w+)\s*(?:\^|\*\*)\s*(\d+)", outside):
                raise QueryError(
                    f'in the model formula "{text}", a power of one column is just that column: '
                    f"write I({power[1]}**{power[2]})"
                )
            formula = _call_or_refuse(text, partial(formulaic.Formula, text))
            left, right = getattr(formula, "lhs", None), getattr(formula, "rhs", None)
            if not all(isinstance(side, formulaic.SimpleFormula) for side in (left, right)):
                raise QueryError(f'a model formula is written "y ~ a + age", not "{text}"')
            factors = [factor for term in left or () for factor in term.factors]
            if len(factors) != 1 or factors[0].eval_method.value != "lookup":
                raise QueryError(
                    f'the left side of "{text}" must be one column as it is, since the query is '
                    "about that column's own mean"
                )
            if all(term.degree for term in right or ()):
                raise QueryError(f'the model formula "{text}" needs its intercept')
            if factors[0].expr in self._written:
                raise QueryError(f"{factors[0].expr} has two model formulas")
            self._written[factors[0].expr] = text, [term for term in right or () if term.degree]
        self.modelled = list(self._written)
        self.categories = re.findall(r"\bC\(\s*`?(.+?)`?\s*[,)]", self.name)

    def has_product(self, outcome: str, first: Set[str], second: Set[str]) -> bool:
        """Whether a term of the formula for `outcome` has a column from each of the two sets."""
        terms = self._written.get(outcome, ("", []))[1]
        named = [set(map(str, self._library.SimpleFormula([t]).required_variables)) for t in terms]
        return any(names & first and names & second for names in named)

    def prepare(self, study: Study, readings: Sequence[Reading]) -> None:
        super().prepare(study, readings)
        if not readings:
            return
        names = {name: None for reading in readings for name in reading.regression.features}
        pooled = {name: self._pooled_column(name, readings) for name in names}
        height = max(map(len, pooled.values()), default=1)
        sample = {name: np.resize(column, height) for name, column in pooled.items()}
        block = cache(partial(self._block, sample))
        self._stated = {
            left: [tuple([block(text, f) for f in term.factors]) for term in terms]
            for left, (text, terms) in self._written.items()
        }
        for left in self._stated:
            self._refuse_wrong_columns(left, readings)
        self._terms: dict[Regression, Sequence[Term]] = {}
        for reading in readings:
            self._terms[reading.regression] = self._find_terms(reading.regression)

    def _pooled_column(self, name: str, readings: Sequence[Reading]) -> Any:
        """Return a column's values in all the frames from which `readings` need it, end to end."""
        frames = dict.fromkeys(r.regression.frame for r in readings if name in r.need.columns)
        return np.concatenate([self.study.column(self.study.all_rows(f), name) for f in frames])

    def _as_pandas(self, columns: Columns) -> Any:
        """Return `columns` as a pandas frame for formulaic, with codes turned into categories."""
        import pandas as pd

        study = self.study
        return pd.DataFrame(
            {
                name: pd.Categorical.from_codes(column.astype(int), study.levels[name].all)
                if study.is_categorical(name)
                else column
                for name, column in columns.items()
            }
        )

    def _block(self, sample: Columns, text: str, factor: Any) -> Block:
        """Return the `Block` for one `factor` of the model formula `text`, or refuse the factor.

        Knots, centres and levels are fixed on `sample`, which holds all the rows.
        """
        from formulaic.parser.types import Term as Product

        alone = self._library.SimpleFormula([Product([factor])])
        # A column called C must not hide the function C.
        called = re.findall(r"(\w+)\(", factor.expr)
        named = {factor.expr} if factor.eval_method.value == "lookup" else alone.required_variables
        # A name in quotes, as in Q("my age"), is not among the required ones.
        own = [name for name in sample if name in named or name in factor.expr]
        data = self._as_pandas({name: sample[name] for name in own if name not in called})
        if unknown := sorted(map(str, named - set(data))):
            if unknown[0] in [*called, *re.findall(r"(\w+)\.\w+\(", factor.expr)]:
                raise QueryError(
                    f'the model formula "{text}" calls {unknown[0]}, which is not known; for '
                    "categories, write C(), and for bands, make a column of them first"
                )
            raise QueryError(
                f'the model formula "{text}" has {unknown[0]}, which no regression of the estimand '
                f"has: those are on {listed(sample) or 'nothing'}. Take it out or, if it is a "
                "covariate in the graph, name it in adjust= (--adjust)"
            )
        options = {"output": "numpy", "na_action": "ignore"}
        spec = _call_or_refuse(text, lambda: alone.get_model_matrix(data, **options)).model_spec
        read = spec.variables_by_source.get("data", ())
        variables = tuple([name for name in data if name in read])
        if not variables and (hidden := [name for name in called if name in sample]):
            raise QueryError(
                f'in the model formula "{text}", {hidden[0]} is both a function and a column: '
                "rename the column"
            )

        def values_at(columns: Columns) -> Floats:
            rows = self._as_pandas({name: columns[name] for name in variables})
            return np.asarray(
                _call_or_refuse(text, lambda: spec.get_model_matrix(rows)), dtype=float
            )

        def matrix(columns: Columns) -> Floats:
            if not np.isfinite(values := values_at(columns)).all():
                raise DataError(f'{factor.expr} in "{text}" is not a finite number in every row')
            return values

        if factor.eval_method.value != "lookup" and variables:
            whole = values_at(sample)
            name = variables[0]
            if np.ptp(sample[name]) and not np.ptp(whole, axis=0).any():
                levels = self.study.levels.get(name)
                known = f"; {name} has the levels {levels}" if levels else ""
                raise DataError(f'{factor.expr} in "{text}" is the same in every row{known}')
            for at in {end(sample[name]) for name in variables for end in (np.argmin, np.argmax)}:
                alone = values_at({name: sample[name][[at]] for name in variables})
                if not np.allclose(alone, whole[[at]], equal_nan=True):
                    raise QueryError(
                        f'{factor.expr} in "{text}" depends on the other rows, which change when a '
                        "variable is set: write center(), scale(), or the number itself"
                    )
        return Block(factor.expr, variables, matrix)

    def _refuse_wrong_columns(self, left: str, readings: Sequence[Reading]) -> None:
        """Refuse the formula for `left` unless it has just the columns that the estimand needs."""
        text, stated = self._written[left][0], _variables(self._stated[left])
        own = [reading for reading in readings if left in reading.regression.summed]
        if not own:
            modelled = {v: None for r in readings if r.regression.features for v in r.need.measured}
            raise QueryError(
                f'"{text}" models {left}, but the estimand\'s regressions are of '
                f"{listed(modelled) or 'nothing'}"
            )
        faults = []
        for reading in own:
            features, rows = (
                reading.regression.features,
                self.study.all_rows(reading.regression.frame),
            )
            rows = rows.where(self.study.usable_rows(rows, reading))
            lacking = [
                v for v in features if v not in stated and np.ptp(self.study.column(rows, v))
            ]
            faults.append((lacking, [name for name in stated if name not in features], features))
        lacking, spare, features = min(faults, key=lambda fault: len(fault[0] + fault[1]))
        if lacking or spare:
            fault = f"leaves out {listed(lacking)}" if lacking else f"also has {listed(spare)}"
            raise QueryError(
                f'the estimand needs {left} given {listed(features) or "nothing"}, but "{text}" '
                f"{fault}. Change the formula, or choose other covariates with adjust= (--adjust)"
            )

    def _find_terms(self, fit: Regression) -> Sequence[Term]:
        """Return a regression's terms, each once. Inner regressions must have theirs already.

        They are the stated terms, main effects of other features, and what remains of the inner
        models' terms after averaging.
        """

        def is_inside(block: Block) -> bool:
            return set(block.variables) <= set(fit.features)

        stated = [term for name in fit.summed for term in self._stated.get(name, ())]
        own = [term for term in stated if all(map(is_inside, term))]
        own += [self.main_effect(name) for name in fit.features if name not in _variables(own)]
        terms = list(own)
        for inner in [each for each in fit.inputs if isinstance(each, Reading)]:
            for term in self._terms[inner.regression]:
                varying = [b for b in term if not set(b.variables) <= dict(inner.at).keys()]
                if kept := tuple(filter(is_inside, varying)):
                    # The mean of age times m is age times the mean of m.
                    terms += [kept, *[kept + other for other in own if len(kept) < len(varying)]]
        return list({tuple(sorted(b.text for b in term)): term for term in terms}.values())

    def terms(self, fit: Regression) -> Sequence[Term]:
        return self._terms[fit]

    def averages_a_curve(self, fit: Regression) -> bool:
        study = self.study

        def is_straight(block: Block, name: str) -> bool:
            is_binary = not study.is_continuous(name) and len(study.levels[name]) <= 2
            return block.text == name or (is_binary and block.variables == (name,))

        for inner in [each for each in fit.inputs if isinstance(each, Reading)]:
            summed = set(inner.reads) - set(fit.features)
            for term in self._terms[inner.regression]:
                uses = [(block, v) for block in term for v in block.variables if v in summed]
                if len(uses) > 1 or not all(is_straight(*use) for use in uses):
                    return True
        return False

    def is_logistic(self, fit: Regression) -> bool:
        return bool(fit.features) and self.study.is_chance(fit)

    def description(self, fit: Regression, is_curved: bool) -> str:
        terms = " + ".join(":".join(block.text for block in term) for term in self.terms(fit))
        link = "logistic" if self.is_logistic(fit) else "linear"
        return f"{link} in {terms}" + f", {_CURVES}" * is_curved


def _variables(terms: Sequence[Term]) -> list[str]:
    return list(dict.fromkeys(v for term in terms for block in term for v in block.variables))


def _call_or_refuse(text: str, call: Callable[[], Any]) -> Any:
    """Return `call()`, turning any error into a `QueryError` about the model formula `text`."""
    try:
        with np.errstate(all="ignore"):
            return call()
    except Exception as error:  # A formula is Python, and may raise anything.
        cause = re.sub(r"\x1b\[[\d;]*m", "", str(error)).split("\n\n")[0]
        raise QueryError(f'the model formula "{text}" cannot be used: {cause}') from error
