"""The demo's tsbaseline.toml. Its clock times follow the daily load."""

from tsbaseline.demo.inbox import CHANNEL
from tsbaseline.demo.pipeline import todays_load
from tsbaseline.schedule.instants import DAY, MINUTE, Instant

# Name, guaranteed task, commit time and margin in minutes after the load starts, owner, priority, description.
_DAILY_BASELINES = [
    ("revenue", "publish_revenue", 270, 45, "finance", 5, "Yesterday's revenue, audited"),
    ("sales_tax", "upload_tax_file", 240, 20, "finance", 5, "Sales tax lines, signed and uploaded"),
    ("board", "board_pack", 375, 30, "finance", 3, "Figures for the morning meeting"),
    ("suppliers", "send_supplier_file", 210, 20, "supply", 3, "Reorders sent to suppliers"),
    ("carriers", "carrier_scorecard", 275, 25, "supply", 1, "Delivery times by carrier"),
    ("campaigns", "publish_campaigns", 330, 30, "marketing", 1, "Return on each campaign"),
    ("prices", "publish_prices", 290, 30, "marketing", 3, "Today's price list"),
    ("churn", "export_to_crm", 420, 45, "science", 1, "Churn scores in the CRM"),
    ("bundles", "rank_products", 320, 30, "science", 1, "Products that sell together"),
    ("fraud", "fraud_scores", 135, 20, "science", 3, "Payments to hold for review"),
    ("search", "build_search_index", 150, 20, "web", 1, "The shop's search index"),
]
_HOURLY_BASELINES = [
    ("traffic", "publish_traffic", "web", "Sessions of the last hour"),
    ("inventory", "sync_availability", "supply", "What the shop shows as in stock"),
]
# Name and task, minutes after the load starts, owner, description.
_CUTOFFS = [
    ("clean_orders", 95, "shop", "Orders are ready for everyone else"),
    ("bank_file", 160, "finance", "The bank's daily file"),
]

_REST = f"""[cutoffs.labels]
flow = ["receive_labels", "print_labels"]
max_duration = "5m"
owner = "supply"
description = "Shipping labels are printed within five minutes"
notify = ["{CHANNEL}"]

[analyses.checkout_speed]
description = "How long a checkout takes in each region"
source = "checkouts"
partition_by = ["region"]
trigger = {{ kind = "periodic", every = "10m" }}
sql = "SELECT round(avg(latency_ms)) AS mean_ms, max(latency_ms) AS worst_ms FROM window_rows"
event = {{ when = "mean_ms > 600", message = "Checkout in {{region}}: {{mean_ms:.0f}} ms", notify = ["{CHANNEL}"] }}

[reports.morning]
title = "Yesterday's deadlines"
output = "demo-reports"

[pipelines.slow_checkouts]
description = "Keeps the checkouts that took too long"
flow = ["checkouts -> slow -> keep"]
nodes.checkouts = {{ type = "table", table = "checkouts" }}
nodes.slow = {{ type = "sql", sql = "SELECT ts, region, latency_ms FROM input WHERE latency_ms > 400" }}
nodes.keep = {{ type = "table", table = "slow_checkouts" }}
"""


def _clock(minutes: int) -> str:
    return f"{minutes // 60:02}:{minutes % 60:02}"


def configuration(now: Instant, store_file: str) -> str:
    start = todays_load(now) % DAY // MINUTE
    daily = [
        f"""[baselines.{name}]
description = "{description}"
tasks = ["{task}"]
schedule = "{start % 60} {start // 60} * * *"
commit = "{_clock(start + commit)}"
margin = "{margin}m"
owner = "{owner}"
priority = {priority}
notify = ["{CHANNEL}"]
"""
        for name, task, commit, margin, owner, priority, description in _DAILY_BASELINES
    ]
    hourly = [
        f"""[baselines.{name}]
description = "{description}"
tasks = ["{task}"]
schedule = "0 * * * *"
within = "45m"
margin = "10m"
owner = "{owner}"
notify = ["{CHANNEL}"]
"""
        for name, task, owner, description in _HOURLY_BASELINES
    ]
    cutoffs = [
        f"""[cutoffs.{name}]
description = "{description}"
task = "{name}"
time = "{_clock((start + due) % (DAY // MINUTE))}"
warning = "10m"
owner = "{owner}"
notify = ["{CHANNEL}"]
"""
        for name, due, owner, description in _CUTOFFS
    ]
    head = f'timezone = "UTC"\n\n[store]\nurl = "duckdb:///{store_file}"\n'
    return "\n".join([head, *daily, *hourly, *cutoffs, _REST])
