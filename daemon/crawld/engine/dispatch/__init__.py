"""The requests that are out, and their results until they are recorded."""
