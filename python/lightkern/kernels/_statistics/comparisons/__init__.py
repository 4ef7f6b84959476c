"""The statistic tr(KHLH), from streamed sums, from stored features or from the exact kernel."""
