"""The search for an estimand or an obstacle."""
