"""Keeps a site's good copies through a bad night, and lets no copy stay stale for ever."""
