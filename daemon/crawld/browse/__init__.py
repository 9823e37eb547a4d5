"""Serves the stored sites to a browser, as they were at any time."""
