"""Structural equations in sympy: reading, solving, averaging and printing them."""
