// As much of PubSubClient as the tutorial's sketch uses.
#pragma once

#include "ESP8266WiFi.h"

class PubSubClient {
    const char *host = nullptr;
    uint16_t port = 0;

  public:
    constexpr explicit PubSubClient(WiFiClient &) {
    }
    void setServer(const char *new_host, uint16_t new_port) {
        host = new_host;
        port = new_port;
    }
    bool connect(const char *id) {
        return client_connect(host, port, nullptr, 5000) && mqtt_connect(id, "any-user", "any-password", 15);
    }
    bool publish(const char *topic, const char *payload) {
        return mqtt_publish(topic, payload, 0);
    }
    void disconnect() {
        mqtt_disconnect();
    }
};
