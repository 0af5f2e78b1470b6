"""The command line: arguments in, `Project` in the middle, text out."""

import gc
import io
import os
import sys

from tsbaseline.errors import TsbaselineError

_REFUSED = 2


def main() -> None:
    arguments = sys.argv[1:]
    # The command's name may follow `-c FILE` or `--config=FILE`.
    first = arguments[0] if arguments else ""
    place = 2 if first in ("-c", "--config") else int(first.startswith(("-c", "--config=")))
    if arguments[place : place + 1] == ["exec"]:
        from tsbaseline.client.command import run_exec

        run_exec(arguments[:place] + arguments[place + 1 :])
    _run_app()


def _run_app() -> None:
    # Only now, since a job under `exec` would wait for these.
    from tsbaseline.cli.commands import app
    from tsbaseline.cli.interrupts import INTERRUPTED
    from tsbaseline.cli.terminal import complain

    # A command makes many objects and few cycles. Looking for them as often as by default only costs time.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name="tsbaseline")
        finally:
            sys.stdout.flush()
            # Spares the last search for cycles, at exit.
            gc.freeze()
    except BrokenPipeError:
        # The reader has gone. Python's own last flush would fail again, and say so.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (TsbaselineError, OSError) as error:
        complain(str(error))
        sys.exit(_REFUSED)
    except RuntimeError as error:
        # What DuckDB makes of a Ctrl-C.
        if str(error) != "Query interrupted":
            raise
        sys.exit(INTERRUPTED)
