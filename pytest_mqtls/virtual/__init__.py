"""The simulator: device, link and meter in virtual time."""
