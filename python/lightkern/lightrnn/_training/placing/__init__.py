"""Which cell each word has. `start` makes the first table, and `reallocation` improves it."""
