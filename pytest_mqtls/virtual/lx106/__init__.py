"""The lx106 engine: an ESP8266 firmware runs unchanged, in virtual time."""
