"""Logs in through a form, and stays signed in."""
