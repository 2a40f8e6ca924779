// As much of the Arduino core as the tutorial's sketch uses, on the platform of tests/support/sensor.
#pragma once

extern "C" {
#define _Noreturn [[noreturn]]
#include "platform.h"
}

// The platform runs no constructors, so every global object must be constant-initialised.
enum { A0, WL_CONNECTED, WL_DISCONNECTED };

inline int analogRead(int) {
    return analog_read();
}

class String {
    char text[12];

  public:
    explicit String(int number) {
        itoa(number, text, 10);
    }
    const char *c_str() const {
        return text;
    }
};

struct WiFiClient {};

inline struct Station {
    void begin(const char *ssid, const char *password) {
        station_begin(ssid, password, false);
    }
    int waitForConnectResult(uint32_t limit_ms) {
        return station_wait(limit_ms) ? WL_CONNECTED : WL_DISCONNECTED;
    }
} WiFi;

inline struct Chip {
    void deepSleep(uint64_t span_us) {
        deep_sleep(span_us);
    }
} ESP;
