"""Whether, how much and where data has changed: `compare` for two tables, `monitor` for a stream."""
