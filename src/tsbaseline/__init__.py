"""Know hours ahead that a data pipeline will miss its deadline, and which task is the cause."""
