"""Combining tables that are partial, conditional, selected, from elsewhere or incomplete.

Every table, and every single-world query, is a product of powers of `blocks`: Q-factors with some
variables summed out. One rule makes new such products from known ones (`search`), and a query is
identified when it is a product of powers of those (`lattice`). `solver` takes a term to that
search, and `proofs` takes the result to the kernel.
"""
