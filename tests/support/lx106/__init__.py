"""Builds small programs for the emulated ESP8266, and runs them on the chip alone."""
