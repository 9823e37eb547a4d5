"""The threads and processes that turn tasks into results. They know nothing of the store."""
