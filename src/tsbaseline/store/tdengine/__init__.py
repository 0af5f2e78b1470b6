"""Rows in a TDengine database, over WebSocket or the native client."""
