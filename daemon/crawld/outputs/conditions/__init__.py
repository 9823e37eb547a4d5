"""The rules of a job's `alerts`: what they see in a page, what they remember, and when they fire."""
