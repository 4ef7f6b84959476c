"""Null distributions, the choice among them, and a test's result."""
