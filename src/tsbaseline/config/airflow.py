"""`[airflow.NAME]`: a site whose REST API is read."""

from tsbaseline.config.fields import Section


class Airflow(Section):
    pass
