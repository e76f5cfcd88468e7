"""Decisions: the action that minimises an expected loss, and the risks of rules."""
