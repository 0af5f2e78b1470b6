"""`tsbaseline exec`. It reads its own arguments: that is quicker, and a mistake in them must not stop the job."""

import os
from contextlib import suppress
from typing import Any, NoReturn

from tsbaseline.client import process
from tsbaseline.client.pings import OPTIONS
from tsbaseline.client.recorder import Recorder, now

_FLAGS = {f"--{name.replace('_', '-')}": name for name in ("task", "config", *OPTIONS)} | {"-c": "config"}
_USAGE, _CANNOT_RUN, _NOT_FOUND = 2, 126, 127


def _complain(text: str) -> None:
    with suppress(OSError):
        os.write(2, f"tsbaseline: {text if text.isprintable() else ascii(text)}\n".encode())


def run_exec(arguments: list[str]) -> None:
    """Ends the process, unless help is wanted. `arguments` are all but the word `exec`."""
    has_dashes = "--" in arguments
    split = arguments.index("--") if has_dashes else len(arguments)
    words, command = arguments[:split], arguments[split + 1 :]
    fields: dict[str, Any] = {}
    while words:
        if not has_dashes and not words[0].startswith("-"):
            command = words
            break
        word = words.pop(0)
        flag, equals, value = ("-c", "=", word[2:]) if word[:2] == "-c" != word else word.partition("=")
        if flag in ("-h", "--help"):
            return
        if flag not in _FLAGS:
            _complain(f"left out: {flag!r} is no option of exec")
            if not has_dashes:
                break  # Its value could be taken for the command.
        elif not equals and (not words or words[0] in _FLAGS):
            _complain(f"left out: {flag} has no value")
        else:
            value = value if equals else words.pop(0)
            fields[_FLAGS[flag]] = [*fields.get("upstream", ()), value] if flag == "--upstream" else value
    if not command:
        _complain("there is no command; write: tsbaseline exec --task NAME -- COMMAND")
        raise SystemExit(_USAGE)
    _run(command, fields.pop("config", None), fields)


def _run(command: list[str], config: str | None, fields: dict[str, Any]) -> NoReturn:
    recorder, started_at = Recorder(fields, config, _complain), now()
    try:
        child = process.spawn(command)
    except OSError as error:
        _complain(f"{command[0]}: {error.strerror}")
        recorder.start(started_at)
        outcome = _NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN
    else:
        # The other end of a pipe must see it when the command closes its input or output.
        with suppress(OSError), open(os.devnull, "r+b", buffering=0) as null:
            for descriptor in (0, 1):
                os.dup2(null.fileno(), descriptor)
        recorder.start(started_at)
        outcome = process.wait_for(child)
    recorder.end(now(), succeeded=outcome == 0, exit_code=process.shell_code(outcome))
    process.end_like(outcome)
