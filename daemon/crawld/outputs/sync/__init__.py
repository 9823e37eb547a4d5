"""Keeps a search engine's index equal to a job."""
