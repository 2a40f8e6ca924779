"""Estimates and verdicts from trials. Pure: no I/O."""
