"""Run compiled pipelines: batches from a source, through its steps, to the store and to other sinks."""
