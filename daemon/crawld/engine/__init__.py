"""The one writer: it hands out tasks and commits their results."""
