"""The web interface: server-rendered pages over the same engine and store as the control API."""
