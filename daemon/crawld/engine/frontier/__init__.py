"""Which URL may be asked for next, and when."""
