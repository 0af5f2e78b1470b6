"""OpenLineage events: `events` picks out what matters, `reader` makes runs and a graph of it, `storing` keeps them."""
