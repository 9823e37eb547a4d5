"""A run's warnings and hints."""
