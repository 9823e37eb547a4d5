"""What can be asked of the store, by topic. `Reader` puts the topics together."""
