"""Checks what sites say of their own changes, so that a recrawl may go by it."""
