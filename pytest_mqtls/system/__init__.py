"""Processes, git and certificates: one way to do each."""
