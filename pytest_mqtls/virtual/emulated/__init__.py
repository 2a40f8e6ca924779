"""Fits the emulated chip to the roles: a `Product`'s target, and a device for the bundled firmware."""
