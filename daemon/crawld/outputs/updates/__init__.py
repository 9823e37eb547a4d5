"""One stream of upserts and deletes, of pages or of chunks."""
