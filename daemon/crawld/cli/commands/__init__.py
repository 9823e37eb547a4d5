"""A module for each command, named after it. `cli/main.py` lists them."""
