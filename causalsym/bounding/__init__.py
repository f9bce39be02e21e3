"""Bounds on queries that are not identified.

`bounds` computes numerical bounds from data, by linear programming. The subpackage `formulas`
derives bounds in closed form, with proofs. Bounds are *sharp* if no narrower ones follow from the
graph and the data, and *outer* if they are only known to contain the sharp ones.
"""
