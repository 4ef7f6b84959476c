"""Training as several replicas, which read their own shares of the text and merge now and then."""
