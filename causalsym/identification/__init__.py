"""Identification: the search for a formula for a query, or for the reason why there is none.

Start at `engine`. Throughout the package, a *table* is an available distribution, a *term* is one
probability or mean, and a *rewrite* is a proof that one expression (`start`) equals another
(`end`). To *solve* a term is to rewrite it as a formula in the tables.
"""
