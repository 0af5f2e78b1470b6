from contextlib import contextmanager


class _Listening:
    def __init__(self, db, heard):
        self._db, self._heard = db, heard

    def __getattr__(self, name):
        def call(*arguments):
            self._heard.append(arguments[0] if arguments else name)
            return getattr(self._db, name)(*arguments)

        return call


@contextmanager
def statements_of(store):
    """A list of all that the store asks of DuckDB meanwhile."""
    db, heard = store.db, []
    store.db = store.backend.db = _Listening(db, heard)
    try:
        yield heard
    finally:
        store.db = store.backend.db = db
