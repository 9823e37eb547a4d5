"""The transport through libcurl: one thread for any number of fetches, and HTTP/2."""
