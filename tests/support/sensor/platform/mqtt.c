/* As much of MQTT 3.1.1 as a sensor needs. */
#include <string.h>

#include "platform.h"

enum { CONNECT = 0x10, PUBLISH = 0x30, PING = 0xc0, DISCONNECT = 0xe0 };
#define LONGEST_HEADER_BYTES 3
#define MOST_BYTES 1200

static uint8_t packet[LONGEST_HEADER_BYTES + MOST_BYTES], *const body = packet + LONGEST_HEADER_BYTES;
static uint32_t sent_ms, keep_alive_ms;

static uint8_t *put(uint8_t *at, const void *data, size_t size) {
    if (at + size > body + MOST_BYTES)
        abort();
    return (uint8_t *)memcpy(at, data, size) + size;
}

static uint8_t *put_number(uint8_t *at, uint16_t number) {
    return put(at, (uint8_t[]){number >> 8, number}, 2);
}

static uint8_t *put_text(uint8_t *at, const char *text) {
    return put(put_number(at, strlen(text)), text, strlen(text));
}

static bool send(uint8_t type, const uint8_t *end) {
    size_t size = end - body;
    uint8_t *start = body;
    if (size > 127)
        *--start = size >> 7;
    *--start = size > 127 ? size | 128 : size;
    *--start = type;
    sent_ms = millis();
    return client_write(start, end - start);
}

bool mqtt_connect(const char *id, const char *username, const char *password, uint16_t keep_alive_s) {
    static const uint8_t level_and_flags[] = {4, 0xc2}; /* a clean session, with a login */
    uint8_t answer[4], *at = put_number(put(put_text(body, "MQTT"), level_and_flags, 2), keep_alive_s);
    keep_alive_ms = keep_alive_s * 1000;
    at = put_text(put_text(put_text(at, id), username), password);
    return send(CONNECT, at) && client_read(answer, sizeof answer) && answer[3] == 0;
}

bool mqtt_publish(const char *topic, const char *payload, unsigned qos) {
    uint8_t answer[4], *at = put_text(body, topic);
    at = put(qos ? put_number(at, 1) : at, payload, strlen(payload));
    return send(PUBLISH | qos << 1, at) && (!qos || client_read(answer, sizeof answer));
}

void mqtt_keep_alive(void) {
    uint8_t answer[2];
    if (millis() - sent_ms >= keep_alive_ms && !(send(PING, body) && client_read(answer, sizeof answer)))
        client_stop();
}

void mqtt_disconnect(void) {
    send(DISCONNECT, body);
    client_stop();
}
