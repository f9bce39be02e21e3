"""Shortening a formula that is already correct. Each step extends the formula's proof."""
