"""Checks derivations that people write."""
