"""Cuts a page or a document into chunks for a retrieval index."""
