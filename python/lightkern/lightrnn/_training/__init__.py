"""Training. `fitting` sets a run up, and `loop` drives it."""
