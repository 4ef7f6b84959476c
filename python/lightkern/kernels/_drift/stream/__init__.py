"""Watching a stream against a reference. The entry point is `monitor.DriftMonitor`."""
