"""Runs pages' scripts in a Chromium that has no network of its own."""
