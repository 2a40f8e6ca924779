/* Fields of Ethernet frames and IPv4 packets. */
#ifndef MQTLS_PACKET_H
#define MQTLS_PACKET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAC_BYTES 6
#define ETHERNET_BYTES 14
#define MTU_BYTES 1500
#define FRAME_BYTES (ETHERNET_BYTES + MTU_BYTES)
#define IP_BYTES 20
#define UDP_BYTES 8
#define TCP_BYTES 20

enum { ETHERNET_IP = 0x800, ETHERNET_ARP = 0x806 };
enum { IP_ICMP = 1, IP_TCP = 6, IP_UDP = 17 };

struct ip_packet {
    uint8_t protocol;
    uint32_t from, to;
    const uint8_t *body;
    size_t body_bytes, whole_bytes;
};

static inline uint16_t get16(const uint8_t *at) {
    return (uint16_t)(at[0] << 8 | at[1]);
}

static inline uint32_t get32(const uint8_t *at) {
    return (uint32_t)get16(at) << 16 | get16(at + 2);
}

static inline void put16(uint8_t *at, uint32_t value) {
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

static inline void put32(uint8_t *at, uint32_t value) {
    put16(at, value >> 16);
    put16(at + 2, value);
}

/* False unless the bytes hold a whole IPv4 packet that is no fragment. */
static inline bool ip_parse(const uint8_t *bytes, size_t size, struct ip_packet *packet) {
    if (size < IP_BYTES || bytes[0] >> 4 != 4 || get16(bytes + 6) & 0x3fff)
        return false;
    size_t header = (bytes[0] & 15u) * 4, whole = get16(bytes + 2);
    if (header < IP_BYTES || whole < header || whole > size)
        return false;
    *packet = (struct ip_packet){bytes[9],       get32(bytes + 12), get32(bytes + 16),
                                 bytes + header, whole - header,    whole};
    return true;
}

#endif
