"""Kernel methods on random Fourier features. The public names are in `lightkern`."""
