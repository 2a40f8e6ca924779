"""Impairment of the traffic between device and broker."""
