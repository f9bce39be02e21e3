"""Printing formulas, proofs and models as text, LaTeX, JSON or sympy."""
