/* TCP over IPv4, between bytes and fields. */
#ifndef MQTLS_SEGMENT_H
#define MQTLS_SEGMENT_H

#include <lwip/prot/tcp.h>

#include "sim.h"

#define SEGMENT_BYTES (MTU_BYTES - 40)

/* In network order. */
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
};

/* From the device. False if the packet is not TCP. */
bool segment_parse(const struct packet *packet, struct segment *segment);

/* To the device. */
void segment_send(const struct segment *segment, uint64_t time_us);

#endif
