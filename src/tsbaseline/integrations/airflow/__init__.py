"""Apache Airflow: its REST API, its exported tables and a priority-weight plug-in."""
