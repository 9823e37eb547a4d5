"""The control API: its routes, its server and its client."""
