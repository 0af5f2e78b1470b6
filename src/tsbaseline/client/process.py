"""Run a command as if nothing stood between it and its caller: same files, terminal, signals and end."""

import errno
import os
import resource
import signal
from contextlib import suppress
from typing import NoReturn

_FROM_TERMINAL = {signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH}
_PASSED_ON = {*_FROM_TERMINAL, signal.SIGHUP, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM}
_AWAITED = {*_PASSED_ON, signal.SIGCHLD}
# Python ignores these, and the command would inherit that.
_RESTORED = (signal.SIGPIPE, signal.SIGXFSZ)


def spawn(command: list[str]) -> int:
    """From here on signals wait for `wait_for`, so call it before any thread is started."""
    signal.signal(signal.SIGCHLD, lambda *_: None)
    mask, environment = signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED), _given_environment()
    if not command[0]:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    try:
        return os.posix_spawnp(command[0], command, environment, setsigmask=mask, setsigdef=_RESTORED)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    # A script without a #! line is the shell's to run.
    by_shell = ["sh", "-c", 'exec "$0" "$@"', *command]
    return os.posix_spawn("/bin/sh", by_shell, environment, setsigmask=mask, setsigdef=_RESTORED)


def _given_environment() -> dict[bytes, bytes]:
    """Under cron's C locale Python sets LC_CTYPE, which would change what sort, grep and tr do."""
    environment = {name: value for name, value in os.environb.items() if name}
    with suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
        environment.pop(b"LC_CTYPE", None)
        if b"LC_CTYPE" in given:
            environment[b"LC_CTYPE"] = given[b"LC_CTYPE"]
    return environment


def wait_for(child: int) -> int:
    """Its exit code, or the negative number of the signal that ended it."""
    while True:
        number, from_terminal = _next_signal()
        if number == signal.SIGCHLD:
            ended, status = os.waitpid(child, os.WNOHANG)
            if ended:
                return os.waitstatus_to_exitcode(status)
        # The terminal signals the whole group, and a second Ctrl-C often means "do not clean up".
        elif not (number in _FROM_TERMINAL and from_terminal):
            with suppress(OSError):
                os.kill(child, number)


def _next_signal() -> tuple[int, bool]:
    if hasattr(signal, "sigwaitinfo"):
        info = signal.sigwaitinfo(_AWAITED)
        return info.si_signo, info.si_code > 0
    # macOS does not tell who sent it.
    number = signal.sigwait(_AWAITED)
    with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
        return number, os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return number, False


def shell_code(outcome: int) -> int:
    return outcome if outcome >= 0 else 128 - outcome


def end_like(outcome: int) -> NoReturn:
    if outcome < 0:
        # A core file of this process would overwrite the command's.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(OSError, ValueError):
            signal.signal(-outcome, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-outcome])
        signal.raise_signal(-outcome)
    os._exit(shell_code(outcome))
