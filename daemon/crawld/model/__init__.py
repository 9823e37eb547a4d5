"""The plain values that the other layers pass around."""
