"""Changes or alerts as an Atom feed."""
