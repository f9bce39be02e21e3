"""Estimates in linear models: `study` evaluates, `fit` resamples, `checks` judges the interval."""
