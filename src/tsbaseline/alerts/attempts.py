"""What follows from an attempt at a message: done, again after a while, or given up."""

from tsbaseline.alerts.ledger import Ledger, Letter
from tsbaseline.channels.message import Attempt
from tsbaseline.config.settings import Settings
from tsbaseline.schedule.instants import HOUR, MINUTE, SECOND, Instant

LONGEST_RETRY_AFTER = HOUR
_LONGEST_BACKOFF = 5 * MINUTE
# A refusal, such as of a wrong token, lasts until someone changes something.
_AFTER_REFUSAL = 15 * MINUTE


def record_attempt(ledger: Ledger, settings: Settings, letter: Letter, attempt: Attempt, now: Instant) -> None:
    head, retry_for = ledger.head, settings.alerts.retry_for.about
    number = head.attempts[letter.key] = head.attempts.get(letter.key, 0) + 1
    columns = {"attempt": number, "error": attempt.error, "duration_s": attempt.duration_s}
    head.retry_at.pop(letter.channel, None)
    if attempt.error is None:
        settle(ledger, letter, "sent", now, **columns)
        return
    asked = min(max(0, attempt.retry_after_s or 0) * SECOND, LONGEST_RETRY_AFTER)
    retry_at = now + int(max(asked, min(SECOND << min(number - 1, 20), _LONGEST_BACKOFF)))
    head.retry_at[letter.channel] = retry_at
    if now >= letter.written_at + retry_for or (attempt.permanent and (letter.report or letter.purpose == "reminder")):
        settle(ledger, letter, "given_up", now, **columns)
        _take_back(ledger, letter, now, 0)
    elif not attempt.permanent:
        _log(ledger, letter, "failed", now, retry_at=retry_at, **columns)
    elif letter.raised:
        # Its events wait for a new message, so that a worse status is not stuck behind this one.
        again = _take_back(ledger, letter, now, retry_for)
        settle(ledger, letter, "refused" if again else "given_up", now, retry_at=again, **columns)
        if letter.ended:
            rest = Letter(letter.channel, letter.key + "-over", "recovery", letter.written_at)
            rest.ended, rest.resolves = letter.ended, letter.resolves
            ledger.post(rest)
    else:
        head.parked_until[letter.key] = now + _AFTER_REFUSAL
        _log(ledger, letter, "refused", now, retry_at=now + _AFTER_REFUSAL, **columns)


def _take_back(ledger: Ledger, letter: Letter, now: Instant, retry_for: int) -> Instant | None:
    """A channel gets no recovery of what it never heard of. Returns when it is tried again, if it is."""
    again = None
    unheard = set() if letter.purpose == "reminder" else {event.id for event in letter.raised}
    for topic in (ledger.topics[name] for name in letter.topics if name in ledger.topics):
        if (telling := topic.tellings.get(letter.channel)) is None:
            continue
        lost = [each for each in telling.told if each in unheard]
        telling.told = [each for each in telling.told if each not in unheard]
        if lost and now < topic.since + retry_for:
            again = now + _AFTER_REFUSAL
            telling.not_before = now if telling.waiting else again
            telling.waiting, telling.escalating = lost + telling.waiting, letter.purpose == "escalation"
        ledger.touch(topic)
    return again


def settle(ledger: Ledger, letter: Letter, status: str, now: Instant, **columns: object) -> None:
    _log(ledger, letter, status, now, **columns)
    ledger.discard(letter)


def _log(ledger: Ledger, letter: Letter, status: str, now: Instant, **columns: object) -> None:
    about = {"key": letter.key, "purpose": letter.purpose, "cause": letter.cause}
    ledger.log(now, letter.channel, status, letter.events, **about, **columns)
