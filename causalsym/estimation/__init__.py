"""Estimates and intervals from data."""
