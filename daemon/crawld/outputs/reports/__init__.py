"""What is told of jobs, runs, hosts and URLs."""
