"""How one page has changed over time."""
