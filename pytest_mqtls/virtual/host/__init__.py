"""The host engine: the firmware's core, built for this machine."""
