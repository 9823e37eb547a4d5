"""Readers of what sites and users send: bytes in, values out."""
