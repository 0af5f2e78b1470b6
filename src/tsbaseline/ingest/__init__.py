"""Load rows from files, standard input, frames and lists of dicts into the store."""

from tsbaseline.ingest.loading import IngestResult, ingest

__all__ = ["IngestResult", "ingest"]
