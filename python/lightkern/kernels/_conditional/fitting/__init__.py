"""Removing z from x and y."""
