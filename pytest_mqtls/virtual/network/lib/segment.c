#include "segment.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/param.h>

#define HEADER_BYTES 20 /* of IP and of TCP, without options */
#define FRAGMENT_BITS 0x3fff
#define DEFAULT_MSS_BYTES 536
#define LEAST_MSS_BYTES 48 /* as in Linux */

enum { IP_LENGTH = 2, IP_FRAGMENT = 6, IP_HOPS = 8, IP_PROTOCOL = 9, IP_SUM = 10, IP_FROM = 12, IP_TO = 16 };
enum { FROM_PORT = 0, TO_PORT = 2, SEQUENCE = 4, ACKNOWLEDGED = 8, OFFSET = 12, FLAGS = 13 };
enum { WINDOW = 14, TCP_SUM = 16 };
enum { OPTION_END, OPTION_NOTHING, OPTION_MSS };

static uint16_t get16(const uint8_t *at) {
    return (uint16_t)(at[0] << 8 | at[1]);
}

static uint32_t get32(const uint8_t *at) {
    return (uint32_t)get16(at) << 16 | get16(at + 2);
}

static void put16(uint8_t *at, size_t value) {
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

static void put32(uint8_t *at, uint32_t value) {
    put16(at, value >> 16);
    put16(at + 2, value);
}

/* RFC 1071. It is 0 over bytes that hold their right checksum. */
static uint16_t checksum(const uint8_t *bytes, size_t size, uint32_t sum) {
    for (size_t i = 0; i < size; i++)
        sum += i % 2 ? bytes[i] : (uint32_t)bytes[i] << 8;
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    return (uint16_t)~sum;
}

static uint16_t tcp_checksum(const uint8_t *ip, const uint8_t *tcp, size_t size) {
    uint16_t addresses = (uint16_t)~checksum(ip + IP_FROM, 8, 0);
    return checksum(tcp, size, addresses + IPPROTO_TCP + (uint32_t)size);
}

static uint16_t announced_mss(const uint8_t *options, size_t size) {
    for (size_t at = 0; at + 4 <= size && options[at] != OPTION_END;) {
        if (options[at] == OPTION_MSS && options[at + 1] == 4)
            return MIN(MAX(get16(options + at + 2), LEAST_MSS_BYTES), SEGMENT_MOST_BYTES);
        at += options[at] == OPTION_NOTHING ? 1 : MAX(options[at + 1], 2);
    }
    return DEFAULT_MSS_BYTES;
}

bool segment_parse(const uint8_t *ip, size_t size, struct segment *segment) {
    if (size < HEADER_BYTES || ip[0] >> 4 != 4 || ip[IP_PROTOCOL] != IPPROTO_TCP)
        return false;
    size_t ip_header = (ip[0] & 15) * 4u, total = get16(ip + IP_LENGTH);
    if (ip_header < HEADER_BYTES || total < ip_header + HEADER_BYTES || total > size ||
        (get16(ip + IP_FRAGMENT) & FRAGMENT_BITS) || checksum(ip, ip_header, 0))
        return false;
    const uint8_t *tcp = ip + ip_header;
    size_t tcp_header = (tcp[OFFSET] >> 4) * 4u, tcp_size = total - ip_header;
    if (tcp_header < HEADER_BYTES || tcp_header > tcp_size || tcp_checksum(ip, tcp, tcp_size))
        return false;
    *segment = (struct segment){
        .ends = {get32(ip + IP_FROM), get32(ip + IP_TO), get16(tcp + FROM_PORT), get16(tcp + TO_PORT)},
        .sequence = get32(tcp + SEQUENCE),
        .acknowledged = get32(tcp + ACKNOWLEDGED),
        .flags = tcp[FLAGS],
        .data = tcp + tcp_header,
        .size = tcp_size - tcp_header,
        .window_bytes = get16(tcp + WINDOW),
        .most_bytes = announced_mss(tcp + HEADER_BYTES, tcp_header - HEADER_BYTES),
    };
    return true;
}

size_t segment_build(const struct segment *segment, uint8_t ip[NETWORK_MTU_BYTES]) {
    static const uint8_t mss[] = {OPTION_MSS, 4, SEGMENT_MOST_BYTES >> 8, SEGMENT_MOST_BYTES & 255};
    size_t options = segment->flags & SYN ? sizeof mss : 0;
    size_t tcp_size = HEADER_BYTES + options + segment->size;
    uint8_t *tcp = ip + HEADER_BYTES;
    memset(ip, 0, 2 * HEADER_BYTES);

    ip[0] = 4 << 4 | HEADER_BYTES / 4;
    put16(ip + IP_LENGTH, HEADER_BYTES + tcp_size);
    ip[IP_HOPS] = 64;
    ip[IP_PROTOCOL] = IPPROTO_TCP;
    put32(ip + IP_FROM, segment->ends.broker_address);
    put32(ip + IP_TO, segment->ends.device_address);
    put16(ip + IP_SUM, checksum(ip, HEADER_BYTES, 0));

    put16(tcp + FROM_PORT, segment->ends.broker_port);
    put16(tcp + TO_PORT, segment->ends.device_port);
    put32(tcp + SEQUENCE, segment->sequence);
    put32(tcp + ACKNOWLEDGED, segment->acknowledged);
    tcp[OFFSET] = (uint8_t)((HEADER_BYTES + options) / 4 << 4);
    tcp[FLAGS] = segment->flags;
    put16(tcp + WINDOW, SEGMENT_WINDOW_BYTES);
    memcpy(tcp + HEADER_BYTES, mss, options);
    if (segment->size)
        memcpy(tcp + HEADER_BYTES + options, segment->data, segment->size);
    put16(tcp + TCP_SUM, tcp_checksum(ip, tcp, tcp_size));
    return HEADER_BYTES + tcp_size;
}
