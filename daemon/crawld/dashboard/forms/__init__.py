"""A job's settings as the fields of forms, and back."""
