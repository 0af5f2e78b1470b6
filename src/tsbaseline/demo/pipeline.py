"""A shop's data warehouse. Its daily load is scheduled so that it is always well under way when the demo runs."""

from dataclasses import dataclass

from tsbaseline.schedule.instants import DAY, HOUR, MINUTE, Instant

UNDER_WAY = 3 * HOUR


@dataclass(frozen=True)
class DemoTask:
    name: str
    minutes: float
    upstreams: tuple[str, ...] = ()
    hourly: bool = False


# Upstreams come before the tasks that need them.
TASKS = [
    DemoTask("extract_orders", 34),
    DemoTask("extract_payments", 26),
    DemoTask("extract_refunds", 9),
    DemoTask("extract_customers", 14),
    DemoTask("extract_products", 7),
    DemoTask("extract_stock", 21),
    DemoTask("extract_shipments", 17),
    DemoTask("extract_ad_spend", 12),
    DemoTask("fetch_fx_rates", 2),
    DemoTask("clean_orders", 27, ("extract_orders",)),
    DemoTask("clean_payments", 18, ("extract_payments", "fetch_fx_rates")),
    DemoTask("clean_refunds", 6, ("extract_refunds", "fetch_fx_rates")),
    DemoTask("clean_stock", 13, ("extract_stock",)),
    DemoTask("clean_shipments", 11, ("extract_shipments",)),
    DemoTask("dim_customers", 22, ("extract_customers",)),
    DemoTask("dim_products", 10, ("extract_products",)),
    DemoTask("fact_orders", 38, ("clean_orders", "dim_customers", "dim_products")),
    DemoTask("match_payments", 42, ("fact_orders", "clean_payments", "clean_refunds")),
    DemoTask("revenue_by_region", 31, ("match_payments",)),
    DemoTask("audit_revenue", 16, ("revenue_by_region",)),
    DemoTask("publish_revenue", 9, ("audit_revenue",)),
    DemoTask("stock_levels", 24, ("clean_stock", "clean_shipments", "dim_products")),
    DemoTask("reorder_points", 19, ("stock_levels", "fact_orders")),
    DemoTask("send_supplier_file", 4, ("reorder_points",)),
    DemoTask("attribute_orders", 52, ("fact_orders", "extract_ad_spend")),
    DemoTask("campaign_returns", 44, ("attribute_orders",)),
    DemoTask("publish_campaigns", 12, ("campaign_returns",)),
    DemoTask("customer_features", 58, ("fact_orders", "dim_customers")),
    DemoTask("train_churn_model", 74, ("customer_features",)),
    DemoTask("score_customers", 23, ("train_churn_model",)),
    DemoTask("export_to_crm", 8, ("score_customers",)),
    DemoTask("collect_clicks", 6, hourly=True),
    DemoTask("build_sessions", 9, ("collect_clicks",), hourly=True),
    DemoTask("publish_traffic", 3, ("build_sessions",), hourly=True),
]

# Name, guaranteed task, commit time and margin in minutes after the load starts, owner.
_DAILY_BASELINES = [
    ("revenue", "publish_revenue", 255, 30, "finance-data"),
    ("suppliers", "send_supplier_file", 210, 20, "supply-chain"),
    ("campaigns", "publish_campaigns", 330, 30, "marketing-data"),
    ("churn", "export_to_crm", 420, 45, "data-science"),
]
# In minutes after the load starts: enough for a slow day, but not for the one on which the task failed.
_ORDERS_DUE = 95


def todays_load(now: Instant) -> Instant:
    """When the latest daily load began: on the last five-minute mark that is three hours ago."""
    return (now - UNDER_WAY) // (5 * MINUTE) * (5 * MINUTE)


def configuration(now: Instant, store_file: str) -> str:
    start = todays_load(now) % DAY // MINUTE
    daily = [
        f"""[baselines.{name}]
tasks = ["{task}"]
schedule = "{start % 60} {start // 60} * * *"
commit = "{(start + commit) // 60:02}:{(start + commit) % 60:02}"
margin = "{margin}m"
owner = "{owner}"
"""
        for name, task, commit, margin, owner in _DAILY_BASELINES
    ]
    hourly = """[baselines.traffic]
tasks = ["publish_traffic"]
schedule = "0 * * * *"
within = "45m"
margin = "10m"
owner = "web-analytics"
"""
    due = (start + _ORDERS_DUE) % (DAY // MINUTE)
    cutoff = f"""[cutoffs.clean_orders]
task = "clean_orders"
time = "{due // 60:02}:{due % 60:02}"
warning = "10m"
owner = "shop-data"
"""
    return "\n".join([f'timezone = "UTC"\n\n[store]\nurl = "duckdb:///{store_file}"\n', *daily, hourly, cutoff])
