"""The trusted checks of linear answers. They are exact, and nothing here searches.

`queries` says what a query means in a linear model. `formulas` checks that a query is identified,
and `pairs` that it is not.
"""
