"""The outputs that follow a job's log as it grows."""
