"""A run's phases, and the background tasks that take it through them."""
