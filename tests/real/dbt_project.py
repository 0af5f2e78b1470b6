"""A small dbt project on DuckDB, and the real dbt to run it."""

import os
import subprocess
from pathlib import Path

FILES = {
    "dbt_project.yml": """
name: shop
profile: shop
flags: {send_anonymous_usage_stats: false}
models: {shop: {+materialized: table}}
on-run-start: ["create table if not exists main.raw_payments as select 1 as id, 5 as amount"]
""",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb, threads: 1}}}",
    "seeds/raw_orders.csv": "id,customer\n1,7\n2,8\n",
    "models/orders.sql": "select * from {{ ref('raw_orders') }}",
    "models/payments.sql": "select * from {{ source('bank', 'raw_payments') }}",
    "models/paid.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('payments') }} where amount > 0",
    "models/revenue.sql": "select id, amount from {{ ref('orders') }} join {{ ref('paid') }} using (id)",
    "models/customers.sql": "select distinct customer from {{ ref('orders') }}",
    "tests/orders_are_sound.sql": "select * from {{ ref('orders') }} where {{ env_var('BAD_ORDERS', 'false') }}",
    "models/schema.yml": """
sources: [{name: bank, schema: main, tables: [{name: raw_payments}]}]
models: [{name: revenue, columns: [{name: id}, {name: amount}]}]
exposures: [{name: board, type: dashboard, owner: {name: finance}, depends_on: ["ref('revenue')"]}]
""",
}


class Dbt:
    def __init__(self, environment, folder):
        self.programs, self.folder, self.target = Path(environment) / "bin", folder, folder / "target"
        for name, text in FILES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)

    def __call__(self, *arguments, program="dbt", code=0, **variables):
        variables |= {
            "PATH": f"{self.programs}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.folder),
            "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
            "DO_NOT_TRACK": "1",
        }
        done = subprocess.run(
            [self.programs / program, *arguments], cwd=self.folder, env=variables, capture_output=True, text=True
        )
        assert done.returncode == code, done.stdout + done.stderr
