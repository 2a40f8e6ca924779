/* TCP over IPv4, between bytes and fields. */
#ifndef MQTLS_SEGMENT_H
#define MQTLS_SEGMENT_H

#include "network.h"

#define SEGMENT_MOST_BYTES (NETWORK_MTU_BYTES - 40)
#define SEGMENT_WINDOW_BYTES 64240 /* what Linux offers */

/* Sequence numbers wrap. */
#define AFTER(a, b) ((int32_t)((uint32_t)(a) - (uint32_t)(b)) > 0)

enum { FIN = 1, SYN = 2, RST = 4, PSH = 8, ACK = 16 };

struct ends {
    uint32_t device_address, broker_address;
    uint16_t device_port, broker_port;
};

struct segment {
    struct ends ends;
    uint32_t sequence, acknowledged;
    uint8_t flags;
    const uint8_t *data;
    size_t size;
    uint16_t window_bytes, most_bytes; /* from the device: its window and, in a SYN, its MSS */
};

/* From the device. False unless the packet is one whole TCP segment with the right checksums. */
bool segment_parse(const uint8_t *packet, size_t size, struct segment *segment);

/* To the device. Returns the packet's size. */
size_t segment_build(const struct segment *segment, uint8_t packet[NETWORK_MTU_BYTES]);

#endif
