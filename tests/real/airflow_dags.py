"""Two linked DAGs for a real Airflow: a retry, a branch, a mapped task, a rescheduled sensor and an empty end."""

from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, PokeReturnValue, task

ORDERS = Asset(name="orders", uri="file://localhost/warehouse/orders")

with DAG("shop", schedule="@daily", start_date=datetime(2024, 1, 1, tzinfo=UTC), default_args={"owner": "sales"}):
    # Airflow fails a sensor that comes due again before its last poke's process has gone.
    @task.sensor(mode="reschedule", poke_interval=15)
    def wait(task_reschedule_count=0):
        return PokeReturnValue(is_done=task_reschedule_count > 0)

    @task(retries=1, retry_delay=timedelta(seconds=1))
    def extract(ti=None):
        if ti.try_number == 1:
            raise RuntimeError("the first try fails")

    @task.branch
    def choose():
        return "quick"

    @task
    def quick():
        pass

    @task
    def full():
        pass

    @task(trigger_rule="none_failed", outlets=[ORDERS])
    def publish():
        pass

    [wait(), extract()] >> choose() >> [quick(), full()] >> publish()

with DAG("report", schedule=[ORDERS], default_args={"owner": "finance"}):

    @task(retries=1, retry_delay=timedelta(seconds=1))
    def render(part, ti=None):
        if (part, ti.try_number) == (2, 1):
            raise RuntimeError("one shard's first try fails")

    render.expand(part=[1, 2]) >> EmptyOperator(task_id="end")
