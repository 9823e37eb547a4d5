"""Records what each run has left, so that any past night can be read."""
