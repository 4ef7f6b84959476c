"""Tests for rows that depend on each other: series, clusters and pairs, and the check of row order."""
