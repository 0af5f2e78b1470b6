"""`engine = "tdengine"`: the server cuts the windows and aggregates their rows, so only totals travel."""
