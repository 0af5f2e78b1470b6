"""Replay stored history through the engine in a scratch store, and score what it would have said."""
