"""Limits on the size of the linear programmes. Past a limit, a coarser programme is solved."""

from causalsym.errors import LimitError
from causalsym.language.budget import Budget

ROUNDING = 1e-7
"""Proportions that differ by less are equal: weights may have been stored in single precision."""

MAX_VARIABLES = 64
"""The most variables in one projection of the graph."""
MAX_CELLS = 50_000
"""The most cells in a table over a district and its parents."""
MAX_PATTERNS = 64
"""The most patterns of missing values among the variables of one programme."""
MAX_TERMS = 500_000
"""Steps taken to write the query and the data as polynomials."""
MAX_UNKNOWNS = 50_000
MAX_FACTORS = 20_000
"""Probabilities in a programme that is not linear. Its bounds are outer, so it gets less work."""
MAX_VISITS = 2_000_000
"""Steps taken to lay out the unknowns."""
MAX_SOLVER_WORK = 10_000_000_000
"""Pivots times coefficients in one programme. Unlike a time, it is the same on every run."""
MAX_ENVELOPE_WORK = 300_000_000
"""The solver work, in the same unit, past which a product's factors keep Fréchet's ranges."""
MAX_TRIAL_WORK = 30_000_000
"""The same, for the factors of variables where the solver has yet to narrow such a range."""
MAX_ATTEMPTS = 24
"""Sets of variables tried for one query."""
MAX_TRIAL_UNKNOWNS = 6_000
"""The most unknowns in all the programmes that try adding one variable at a time."""
MAX_RESAMPLED_UNKNOWNS = 200
"""Past this many, an interval resamples an outcome's means, if those give the same bounds."""
LEAST_GAIN = 0.01
"""The share of the width by which a variable added alone must move an end, to be kept."""

# For bounds as formulas.
MAX_MODELLED = 5
"""The most variables whose responses are the unknowns of one programme."""
MAX_FACTS = 256
"""The most cells in one table."""
MAX_INPUTS = 32
"""The most combinations of the instruments' levels, where each is bounded separately."""
MAX_PIVOTS = 3_000_000
"""The most steps for enumerating the vertices of one dual programme."""
MAX_PROOF = 4_000
"""The limit on (terms of one bound + testable inequalities) * response types."""
MAX_PROGRAMMES = 32
"""The most programmes for one query, and the most combinations of levels for its symbols."""
MAX_PARTS = 400
"""The most sums and factors of a query that are bounded separately."""


class TooLarge(LimitError):
    """A programme exceeds a limit of this module. The message names the limit."""


def allowance(most: int, unit: str) -> Budget:
    """Return a budget that raises `TooLarge` once more than `most` of `unit` are spent."""
    return Budget(most, f"more than {{}} {unit}", TooLarge)
