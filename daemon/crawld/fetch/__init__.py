"""The workers, which turn tasks into results and know nothing of the store."""
