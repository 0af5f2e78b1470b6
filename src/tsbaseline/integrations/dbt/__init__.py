"""dbt's manifest and run results as runs, dependencies and datasets."""
