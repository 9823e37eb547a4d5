"""Runs pages' scripts in a browser, whose requests crawld makes itself."""
