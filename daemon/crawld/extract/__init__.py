"""What is worked out from a body beyond what the crawl needs: its own content, its facts and its items."""
