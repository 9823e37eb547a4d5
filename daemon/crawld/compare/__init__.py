"""Compares two versions of a page: whether it has changed, how, and how much of its text is left."""
