"""The preview of an analysis, in the query's process. Importing this loads the engine."""

import json
from contextlib import closing
from dataclasses import asdict
from importlib import import_module

from tsbaseline.analyses.preview import Trial, preview
from tsbaseline.server.sandbox.borrowed import Borrowed
from tsbaseline.server.sandbox.wire import Job
from tsbaseline.store import Store, Table
from tsbaseline.store.duckdb_backend import DuckDBBackend

# Now, so that it does not count towards a preview's memory.
import_module("polars")


def previewed(borrowed: Borrowed, job: Job) -> bytes:
    backend = DuckDBBackend(None, timezone=job.timezone, read_only=False, memory_limit=f"{job.memory_mb}MiB", lean=True)
    with closing(Store(backend)) as scratch:
        tables = [Table.from_json(table) for table in job.tables]
        found = preview(scratch, Trial(**(job.trial or {})), tables, borrowed.batches, job.max_rows)
    return json.dumps(asdict(found)).encode()
