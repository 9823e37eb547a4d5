"""A run's phases, and the chores that take it through them."""
