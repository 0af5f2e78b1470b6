"""Chat, mail and paging services, through Apprise."""

import logging
import re
from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import quote

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from tsbaseline.channels.failures import DeliveryError, network_reason, refusal
from tsbaseline.channels.logs import diverted_logs
from tsbaseline.channels.message import Message
from tsbaseline.channels.phrases import is_over, one_line
from tsbaseline.channels.secrets import without_parts_of
from tsbaseline.channels.texts import MOST_BODY, Text, text_of
from tsbaseline.channels.wording import ending_of, leading, severity_of
from tsbaseline.config.channels import Channel
from tsbaseline.config.settings import Settings
from tsbaseline.schedule.instants import SECOND

_TYPES = {"critical": NotifyType.FAILURE, "major": NotifyType.FAILURE, "info": NotifyType.INFO}
# Feishu, Teams, Discord and others act on these even in plain text.
_MENTION = re.compile(r"<(?=[!@#]|/?at\b|https?:)|(?<!\w)@(?=(?:everyone|here|channel|all|room)\b)", re.IGNORECASE)
# An underscore between letters is no markup, and task names are full of them.
_MARKUP = re.compile(r"[\\*`~\[\]<]|(?<![^\W_])_|_(?![^\W_])")
_ESCAPED = r"\\\g<0>"
_MOST_ATTACHED_BYTES = 10 << 20
# For each PagerDuty channel, the message under way and its events that have been resolved. A recovery of many events
# can run into PagerDuty's rate limit, and would never end if each attempt started from the first.
_resolved: dict[str, tuple[str, set[str]]] = {}


def service_for(address: str, channel: Channel) -> "Service":
    # No logo, as the reader's client would fetch it from a third party.
    asset = AppriseAsset(app_id="tsbaseline", app_desc="tsbaseline", image_url_mask="", http_redirects=False)
    with diverted_logs():
        plugin = Apprise.instantiate(address, asset=asset)
    if plugin is None:
        hint = "; for a plain HTTP receiver use the key webhook" if address.startswith("http") else ""
        raise DeliveryError(f"url is not an Apprise URL, or lacks a part that its service needs{hint}", permanent=True)
    kinds = {"NotifyEmail": Mail, "NotifyPagerDuty": PagerDuty, "NotifyWorkflows": Teams, "NotifySlack": Slack}
    return kinds.get(type(plugin).__name__, Service)(plugin, address, channel)


class Service:
    takes_reports = True

    def __init__(self, plugin: Any, address: str, channel: Channel) -> None:
        self._plugin, self._address = plugin, address
        plugin.socket_connect_timeout = plugin.socket_read_timeout = channel.timeout.about / SECOND

    def send(self, message: Message, settings: Settings) -> None:
        text = self._fitted(message, settings)
        title, body = (_MENTION.sub("\\g<0>\u200b", part) for part in (text.title, text.body))
        self._post(Text(title, body), message)

    def close(self) -> None:
        """Apprise keeps no connection."""

    def _post(self, text: Text, message: Message) -> None:
        self._notify(text, _type_of(message))

    def _room(self) -> int:
        # Escapes, and characters of several bytes, count against a service's limit too.
        return min(MOST_BODY, int(self._plugin.body_maxlen * 0.9))

    def _fitted(self, message: Message, settings: Settings) -> Text:
        text = text_of(message, settings, self._room())
        # Where a service has no titles, Apprise puts ours in front of the body.
        if self._plugin.title_maxlen <= 0 and len(text.title) + len(text.body) + 2 > self._room():
            return text_of(message, settings, max(self._room() - len(text.title) - 2, 1))
        return text

    def _notify(
        self, text: Text, kind: NotifyType, form: NotifyFormat = NotifyFormat.TEXT, files: Sequence[str] = ()
    ) -> None:
        with diverted_logs() as records:
            sent = self._plugin.notify(
                body=text.body, title=text.title, notify_type=kind, body_format=form, attach=list(files) or None
            )
        if not sent:
            raise _failure(records, self._address)


class Slack(Service):
    def _post(self, text: Text, message: Message) -> None:
        # Apprise escapes the title in every mode but those of workflows.
        if re.search("workflow|trigger", str(self._plugin.mode), re.IGNORECASE):
            text = Text("", f"{text.title}\n{text.body}")
        super()._post(text, message)


class Teams(Service):
    def _room(self) -> int:
        # Apprise's figure of 1,000 is far below the 28 KB that a card may have.
        return 10_000 if self._plugin.overflow_mode == "upstream" else super()._room()

    def _post(self, text: Text, message: Message) -> None:
        # Apprise's heading neither wraps nor is escaped, and its own escapes would break the links.
        links = {link for item in message.items for link in (item.link, item.log_url) if link}
        lines = [f"**{_as_markdown(text.title, links)}**"]
        lines += [_as_markdown(line, links) for line in text.body.splitlines() if line]
        # A card takes a single line break for a space.
        self._notify(Text("", "\n\n".join(lines)), _type_of(message), NotifyFormat.MARKDOWN)


def _as_markdown(line: str, links: Collection[str]) -> str:
    return " ".join(
        f"[{_MARKUP.sub(_ESCAPED, word)}]({quote(word, safe='/:?#&=%@+')})"
        if word in links and word.startswith(("http://", "https://"))
        else _MARKUP.sub(_ESCAPED, word)
        for word in line.split(" ")
    )


class Mail(Service):
    def send(self, message: Message, settings: Settings) -> None:
        text = text_of(message, settings)
        files, room = [], _MOST_ATTACHED_BYTES
        for path in message.files:
            if path.is_file() and (size := path.stat().st_size) <= room:
                files.append(path)
                room -= size
        body = f"{text.title}\n{text.body}"
        form = NotifyFormat.TEXT
        if len(files) < len(message.files):
            body += "\nNot every file is attached: some are gone, or too large for a mail."
        elif page := next((path for path in files if path.suffix == ".html"), None):
            body, form = page.read_text(encoding="utf-8"), NotifyFormat.HTML
        self._notify(Text(text.title, body), _type_of(message), form, [str(path) for path in files])


class PagerDuty(Service):
    """A message is one incident, under the id of its gravest event."""

    takes_reports = False

    def send(self, message: Message, settings: Settings) -> None:
        plugin, lead = self._plugin, leading(message)
        # Apprise would pause for a second between the calls of one recovery.
        plugin.request_rate_per_sec, plugin.action = 0, "map"
        if plugin.source == "Apprise":
            plugin.source = "tsbaseline"
        if not is_over(lead):
            text = text_of(message, settings)
            plugin.dedup, plugin.click = f"tsbaseline-{message.incident or lead.id}", lead.link
            plugin.details = {**plugin.details, "details": text.body}
            # The summary is what a phone shows and reads out.
            summary = one_line(f"{text.title}. {text.body.splitlines()[0]}", self._room())
            self._notify(Text("", summary), _type_of(message))
        key, done = _resolved.get(message.channel, ("", set()))
        _resolved[message.channel] = message.key, (done := done if key == message.key else set())
        over = [item.id for item in message.items if is_over(item) or message.purpose == "test"]
        for incident in over if message.resolves is None else message.resolves:
            if incident not in done:
                plugin.dedup = f"tsbaseline-{incident}"
                self._notify(Text("", "resolved"), NotifyType.SUCCESS)
                done.add(incident)
        _resolved.pop(message.channel, None)


def _type_of(message: Message) -> NotifyType:
    if message.purpose in ("report", "test"):
        return NotifyType.INFO
    if all(map(is_over, message.items)):
        return NotifyType.SUCCESS if ending_of(message.items) == "RECOVERED" else NotifyType.INFO
    return _TYPES.get(severity_of(message), NotifyType.WARNING)


def _failure(records: Sequence[logging.LogRecord], address: str) -> DeliveryError:
    """Apprise only returns False, so the reason is read from what it logged."""
    warnings = " ".join(record.getMessage() for record in records if record.levelno >= logging.WARNING)
    debug = [record.getMessage() for record in records if record.levelno < logging.WARNING]
    sockets = " ".join(line for line in debug if line.startswith("Socket Exception"))
    replies = " ".join(line for line in debug if line.startswith("Response Details"))
    if status := re.search(r"^Failed.*error=([1-5]\d\d)\b", warnings):
        word = re.search(r"""(?:b'|"error": ?")([a-z]+(?:_[a-z]+){1,5})['"]""", replies)
        detail = without_parts_of(address, word[1]) if word else ""
        if status[1] == "200":
            return DeliveryError(f"the service refused the message{f' ({detail})' if detail else ''}")
        return refusal(int(status[1]), detail=detail)
    if code := re.search(r"(?:\(|was refused: )([45]\d\d),? b['\"]", f"{sockets} {warnings}"):
        return DeliveryError(f"the mail server answered {code[1]}", permanent=code[1].startswith("5"))
    reason = network_reason(re.sub(r"\S*[/=]\S*", "", sockets)) or without_parts_of(address, warnings)
    return DeliveryError(one_line(reason, 200) or "the service did not take the message")
