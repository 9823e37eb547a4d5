"""What a transaction does to a job's URLs: outcomes, versions and the admission of links."""
