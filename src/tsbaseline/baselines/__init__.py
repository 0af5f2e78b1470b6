"""The calculations behind baselines: graph, plan, forecast, status and events. No I/O."""
