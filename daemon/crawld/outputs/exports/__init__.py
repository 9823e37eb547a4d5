"""Pages, changes and links, as they are given out."""
