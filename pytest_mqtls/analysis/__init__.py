"""What `mqtls analyze`, `compare`, `history` and `battery` work out from stored runs and users' files."""
