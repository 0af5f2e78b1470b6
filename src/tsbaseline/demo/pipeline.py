"""A shop's data warehouse. Its daily load is scheduled so that it is always well under way when the demo runs."""

from dataclasses import dataclass

from tsbaseline.schedule.instants import DAY, HOUR, MINUTE, Instant

UNDER_WAY = 3 * HOUR
OFTEN = 5 * MINUTE


@dataclass(frozen=True)
class DemoTask:
    name: str
    minutes: float
    upstreams: tuple[str, ...] = ()
    every: int = DAY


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
    DemoTask("collect_clicks", 6, every=HOUR),
    DemoTask("build_sessions", 9, ("collect_clicks",), every=HOUR),
    DemoTask("publish_traffic", 3, ("build_sessions",), every=HOUR),
    DemoTask("delivery_times", 48, ("clean_shipments", "fact_orders")),
    DemoTask("carrier_scorecard", 57, ("delivery_times",)),
    DemoTask("price_elasticity", 96, ("fact_orders", "dim_products")),
    DemoTask("publish_prices", 21, ("price_elasticity",)),
    DemoTask("basket_pairs", 83, ("fact_orders",)),
    DemoTask("rank_products", 64, ("basket_pairs", "stock_levels")),
    DemoTask("fraud_scores", 47, ("clean_payments", "dim_customers")),
    DemoTask("build_search_index", 36, ("dim_products", "stock_levels")),
    DemoTask("board_pack", 27, ("publish_revenue", "publish_campaigns")),
    DemoTask("tax_lines", 58, ("fact_orders", "clean_refunds")),
    DemoTask("sign_tax_file", 1, ("tax_lines",)),
    DemoTask("upload_tax_file", 2, ("sign_tax_file",)),
    DemoTask("bank_file", 65),
    DemoTask("count_shelves", 11, every=HOUR),
    DemoTask("sync_availability", 14, ("count_shelves",), every=HOUR),
    DemoTask("receive_labels", 0.8, every=OFTEN),
    DemoTask("print_labels", 1.2, ("receive_labels",), every=OFTEN),
]


def todays_load(now: Instant) -> Instant:
    """When the latest daily load began: on the last five-minute mark that is three hours ago."""
    return (now - UNDER_WAY) // OFTEN * OFTEN
