"""Senders, and the wording of what they send."""

from tsbaseline.channels.checking import channel_notes, check_channels, send_test

__all__ = ["channel_notes", "check_channels", "send_test"]
