"""The store as tools for an agent, over the Model Context Protocol. They only read."""
