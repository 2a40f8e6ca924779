"""Workloads: frozen values that say what to run."""
