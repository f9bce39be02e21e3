"""Presenting results to a reader: HTML for notebooks, and the LaTeX appendix for papers."""
