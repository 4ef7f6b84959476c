"""The model file, and the container that it shares with a checkpoint."""
