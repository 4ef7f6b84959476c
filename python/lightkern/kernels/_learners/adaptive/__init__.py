"""The learners whose frequencies adapt to a raw table."""
