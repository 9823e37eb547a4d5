"""What is read out of the store for people and programs."""
