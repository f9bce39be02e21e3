"""Notebook views and the LaTeX appendix."""
