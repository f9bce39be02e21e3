"""Checks that refuse an estimate, or widen its interval, where the data cannot support it."""
