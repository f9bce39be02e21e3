"""Solves many least-squares problems in many resamples from one Gram matrix for each resample.

An estimand's regressions are mostly on some of the same columns. So each resample goes through the
rows once, for the widest design (the "base"), and the other fits are algebra on its Gram matrix. A
"chain" is a run of designs each of which lies in the column space of the one before.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from causalsym.estimation.regressions import glm
from causalsym.tables.levels import Floats

_CHUNK = 5_000
_ROUNDING = 1e-11
_LONG_CHAIN = 6
"""The least number of designs in a chain for which a shared Cholesky factorisation pays."""
_FEW_DESIGNS, _PROBES = 8, 3


class Span:
    """The column space of the whitened design `base`, and those of `others` that lie in it.

    `others` are whitened designs on the same rows, widest first. Designs are keyed by their `id`.
    """

    def __init__(self, base: glm.Design, others: Sequence[glm.Design]) -> None:
        self.base, whole = base, np.eye(base.shape[1])
        found = {id(design): self.transform_to(design) for design in others}
        self.transforms = {id(base): whole} | {k: t for k, t in found.items() if t is not None}
        """For each design in the span, the orthonormal T such that the design is `base @ T`."""
        self.is_iterated = base.shape[1] > glm.WIDE and len(self.transforms) <= _FEW_DESIGNS
        """Whether resamples are solved by `glm.refit`, and so need no Gram matrices."""
        chain: dict[int, Floats] = {}
        last = whole
        for key, transform in self.transforms.items():
            if _is_near(last @ (last.T @ transform), transform):
                chain[key] = last = transform
        self.axes = whole[:, :0]
        """An orthonormal basis whose first few columns span each design of a long chain."""
        self.in_axes: dict[int, Floats] = {}
        """For each design X of a long chain, the matrix that maps X'y to the basis `axes`."""
        for key, transform in reversed(chain.items()) if len(chain) >= _LONG_CHAIN else ():
            new = np.linalg.svd(
                transform - self.axes @ (self.axes.T @ transform), full_matrices=False
            )[0]
            self.axes = np.hstack([self.axes, new[:, : transform.shape[1] - self.axes.shape[1]]])
            self.in_axes[key] = np.linalg.inv(transform.T @ self.axes).astype(float)

    def transform_to(self, design: glm.Design) -> Floats | None:
        """Return T such that `base @ T` is `design`, or None if `design` is outside the span."""
        base, height = self.base, self.base.shape[0]
        parts = [slice(at, at + _CHUNK) for at in range(0, height, _CHUNK)]
        transform = np.asarray(sum(base[part].T @ design[part] for part in parts)) / height
        # A few random combinations of the columns lie in the span only if all the columns do.
        probes = np.random.default_rng(0).normal(size=(design.shape[1], _PROBES))
        return transform if _is_near(base @ (transform @ probes), design @ probes) else None


class WeightedSpan:
    """Weighted least squares for the designs of a span, under several weightings of the rows.

    The methods' arrays have a row for each weighting.
    """

    def __init__(self, span: Span, weightings: Floats) -> None:
        self._span, self._grams = span, glm.grams(span.base, weightings)

    def sums(self, design: glm.Design, targets: Floats) -> Floats:
        """Return X'Wy for the design X. `targets` holds each y as coefficients of the base."""
        return np.asarray(
            (self._grams @ targets[..., None])[..., 0] @ self._span.transforms[id(design)]
        )

    def solve(self, design: glm.Design, sums: Floats) -> Floats:
        """Return the least-squares coefficients of the design X, given X'Wy as `sums`."""
        span, grams = self._span, self._grams
        if (
            transform := span.in_axes.get(id(design))
        ) is not None and self._inverse_factors is not None:
            roots = self._inverse_factors[:, : len(transform), : len(transform)]
            halfway = roots @ (sums @ transform.T)[..., None]
            return np.asarray((halfway.transpose(0, 2, 1) @ roots)[:, 0] @ transform)
        if design is not span.base:
            grams = span.transforms[id(design)].T @ grams @ span.transforms[id(design)]
        return np.linalg.solve(grams, sums[..., None])[..., 0].astype(float)

    @cached_property
    def _inverse_factors(self) -> Floats | None:
        """The inverse Cholesky factors of the Gram matrices in the basis `axes`; None if singular.

        A leading block is the inverse factor for the first few axes, so one serves the whole chain.
        """
        axes = self._span.axes
        try:
            return np.linalg.inv(np.linalg.cholesky(axes.T @ self._grams @ axes)).astype(float)
        except np.linalg.LinAlgError:  # Some rows weigh next to nothing.
            return None


def _is_near(found: Floats, wanted: Floats) -> bool:
    return bool(np.linalg.norm(found - wanted) <= _ROUNDING * np.linalg.norm(wanted))
