"""Remedies: the changes that would turn a "no" into a "yes"."""
