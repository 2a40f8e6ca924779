"""The link, the broker host's end of TCP and the relay to the real broker, for any engine."""
