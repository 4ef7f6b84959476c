"""The conditional independence test: RCoT and RCIT, and their regressions on z."""
