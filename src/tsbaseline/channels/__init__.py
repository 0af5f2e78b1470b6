"""Senders, and the wording of what they send."""
