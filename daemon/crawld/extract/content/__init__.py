"""A page's own content: which of its blocks that is, and their text and Markdown."""
