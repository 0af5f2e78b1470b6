"""SQL from outside runs in a process of its own, which is handed the rows that the query reads.

Within one process DuckDB cannot contain a query. `operator_memory_limit` does not count what `repeat` or `range`
allocate, an interrupt waits for the function that is running, and `enable_logging()` changes the whole database from
a read-only transaction.
"""
