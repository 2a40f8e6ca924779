// Wakes every five minutes, publishes a reading over TLS, and sleeps. Wire D0 (GPIO16) to RST.
#include <ESP8266WiFi.h>
#include <PubSubClient.h>
#include <WiFiClientSecure.h>

#include "mqtls_broker.h" // written by `mqtls certs --header`
#include "mqtls_report.h" // optional

const uint64_t PERIOD_US = 300e6;
const uint32_t JOIN_LIMIT_MS = 10000;
const uint16_t BROKER_LIMIT_S = 5;
// The rig's certificates are valid from 2020. A product that must notice expiry needs the real date.
const time_t NEW_YEAR_2025 = 1735689600;

#ifdef PLAIN // only to learn what TLS costs
WiFiClient client;
const uint16_t PORT = MQTLS_PORT;
#else
// Not WiFiClientSecure, which ignores setTimeout and always waits 15 s for a broker that is out of reach.
BearSSL::WiFiClientSecureCtx client;
const uint16_t PORT = MQTLS_TLS_PORT;
#endif
PubSubClient mqtt(client);

bool join() {
    WiFi.mode(WIFI_STA);
    WiFi.begin(MQTLS_WIFI_SSID, MQTLS_WIFI_PASSWORD);
    return WiFi.waitForConnectResult(JOIN_LIMIT_MS) == WL_CONNECTED;
}

void publish(int reading) {
#ifndef PLAIN
    static BearSSL::X509List ca(MQTLS_CA);
    client.setTrustAnchors(&ca);
    client.setX509Time(NEW_YEAR_2025);
#endif
    WiFiClient::setDefaultNoDelay(true); // or the handshake waits for a delayed acknowledgement
    client.setTimeout(BROKER_LIMIT_S * 1000);
    mqtt.setServer(MQTLS_ADDRESS, PORT);
    mqtt.setSocketTimeout(BROKER_LIMIT_S);
    if (!mqtt.connect("attic", MQTLS_USERNAME, MQTLS_PASSWORD))
        return; // the next wake tries again: retrying now would empty the battery in an outage
    mqtls_phase("connect");
    mqtls_number("free_heap_bytes", ESP.getFreeHeap());
    mqtt.publish("home/attic/state", String(reading).c_str());
    mqtt.disconnect();
    mqtls_phase("publish");
}

void setup() {
    Serial.begin(115200);
    int reading = analogRead(A0);
    if (join()) {
        mqtls_phase("join");
        publish(reading);
    }
    Serial.flush();
    ESP.deepSleep(PERIOD_US - micros64());
}

void loop() {
}
