"""The running process around the engine: signals, schedule, API and systemd."""
