"""Looks at feeds, sitemaps and list pages between runs, and queues what is news in them."""
