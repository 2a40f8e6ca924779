"""An emulated bench: an ESP8266 behind a serial port, a network, and a WT310. See docs/bench.md."""
