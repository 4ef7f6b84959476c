"""Choosing the functions of z to regress on."""
