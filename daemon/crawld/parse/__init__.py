"""Reads what sites send. A Document is a body, with its charset, tree, text and links."""
