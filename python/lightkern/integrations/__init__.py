"""Adapters for other libraries. Each loads its library on first use."""
