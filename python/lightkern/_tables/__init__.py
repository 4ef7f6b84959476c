"""Reading a table from a file. The entry point is `table.read_table`."""
