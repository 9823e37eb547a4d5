"""One request and its response, over either transport: DNS, TLS, deadlines and the rate limit."""
