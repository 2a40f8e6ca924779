"""What `mqtls init` writes. Nearly all of it is the package's own files, copied."""
