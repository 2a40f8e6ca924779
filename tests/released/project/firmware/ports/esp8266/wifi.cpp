/* The port's radio. It joins as a plain sketch does: a scan, then DHCP, with nothing remembered. */
#include <ESP8266WiFi.h>
#include <coredecls.h>
#include <lwip/prot/ethernet.h>
#include <lwip/prot/ip.h>
#include <lwip/prot/ip4.h>

#include "../../core/port.h"

static constexpr uint32_t POLL_MS = 1;
static constexpr uint32_t LEAVE_LIMIT_MS = 1000;

static bool begun;
static uint32_t wire_bytes;

/* Sees every Ethernet frame. Only TCP counts: DHCP and the neighbours' broadcasts are not the workload's. */
static void on_frame(int, const char *data, size_t size, int, int success) {
    if (!success || size < SIZEOF_ETH_HDR + IP_HLEN)
        return;
    auto ethernet = reinterpret_cast<const eth_hdr *>(data);
    auto ip = reinterpret_cast<const ip_hdr *>(data + SIZEOF_ETH_HDR);
    if (ethernet->type != PP_HTONS(ETHTYPE_IP) || IPH_PROTO(ip) != IP_PROTO_TCP)
        return;
    wire_bytes += lwip_ntohs(IPH_LEN(ip));
    esp_schedule(); /* ends port_wait_us, once lwIP has finished with the frame */
}

static bool joined() {
    return WiFi.status() == WL_CONNECTED;
}

/* The library's name for a station that is still trying. To begin again would throw its progress away. */
static bool joining() {
    return WiFi.status() == WL_DISCONNECTED;
}

static void begin(const char *ssid, const char *password) {
    phy_capture = on_frame;
    WiFi.persistent(false);
    WiFi.mode(WIFI_STA);
    port_wifi_doze(false);
    WiFi.begin(ssid, password);
    begun = true;
}

bool port_wifi_join(const char *ssid, const char *password, uint32_t at_most_us, struct port_wifi *wifi) {
    uint32_t start_us = micros();
    if (!begun || !(joined() || joining()))
        begin(ssid, password);
    while (!joined()) {
        if (micros() - start_us >= at_most_us)
            return false;
        esp_delay(POLL_MS);
    }
    wifi->rssi_dbm = WiFi.RSSI();
    wifi->channel = WiFi.channel();
    return true;
}

void port_wifi_leave(void) {
    WiFi.disconnect();
    esp_delay(LEAVE_LIMIT_MS, joined, POLL_MS);
    begun = false;
}

void port_wifi_doze(bool on) {
    WiFi.setSleepMode(on ? WIFI_MODEM_SLEEP : WIFI_NONE_SLEEP);
}

uint32_t port_wire_bytes(void) {
    return wire_bytes;
}
