"""A user's data as numbers and labels: pairing, strata and scaling."""
