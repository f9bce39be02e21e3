"""Evaluates formulas on data frames."""
