"""Frames made from exact models."""

import pandas as pd

from causalsym.models.evaluation import table


def exact_frame(model, variables, do=()):
    """The model's table with a column `p` of fractions; one block for each setting of `do`."""
    settings = [{}]
    for name in do:
        settings = [{**s, name: level} for s in settings for level in model.levels(name)]
    rest = [name for name in variables if name not in do]
    rows = [
        {**setting, **dict(zip(rest, cell, strict=True)), "p": chance}
        for setting in settings
        for cell, chance in table(model, rest, setting).items()
    ]
    return pd.DataFrame(rows)


BERKELEY = pd.DataFrame(
    [
        (gender, dept, admit, count)
        for gender, counts in {
            "male": [(512, 313), (353, 207), (120, 205), (138, 279), (53, 138), (22, 351)],
            "female": [(89, 19), (17, 8), (202, 391), (131, 244), (94, 299), (24, 317)],
        }.items()
        for dept, pair in zip("ABCDEF", counts, strict=True)
        for admit, count in zip((1, 0), pair, strict=True)
    ],
    columns=["gender", "dept", "admit", "count"],
)
"""Bickel, Hammel and O'Connell 1975."""
