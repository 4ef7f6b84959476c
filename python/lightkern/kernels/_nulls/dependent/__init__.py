"""The nulls for rows that are not independent: series, clusters and pairs."""
