"""HSIC and MMD: the tests, the accumulators, and the screening of many columns."""
