#include "segment.h"

#include <lwip/def.h>
#include <lwip/inet_chksum.h>
#include <lwip/prot/ip.h>
#include <lwip/prot/ip4.h>
#include <string.h>

#define LINUX_WINDOW_BYTES 64240

bool segment_parse(const struct packet *packet, struct segment *segment) {
    const struct ip_hdr *ip = (const void *)packet->bytes;
    if (IPH_PROTO(ip) != IP_PROTO_TCP)
        return false;
    const struct tcp_hdr *tcp = (const void *)(packet->bytes + IPH_HL_BYTES(ip));
    size_t headers = IPH_HL_BYTES(ip) + TCPH_HDRLEN_BYTES(tcp);
    *segment = (struct segment){
        .ends = {ip->src.addr, ip->dest.addr, tcp->src, tcp->dest},
        .sequence = lwip_ntohl(tcp->seqno),
        .acknowledged = lwip_ntohl(tcp->ackno),
        .flags = TCPH_FLAGS(tcp),
        .data = packet->bytes + headers,
        .size = packet->size - headers,
    };
    return true;
}

void segment_send(const struct segment *segment, uint64_t time_us) {
    static const uint8_t mss_option[] = {2, 4, 1460 >> 8, 1460 & 255};
    struct {
        struct ip_hdr ip;
        struct tcp_hdr tcp;
        uint8_t rest[SEGMENT_BYTES];
    } packet = {0};
    size_t options = segment->flags & TCP_SYN ? sizeof mss_option : 0;
    uint16_t tcp_size = (uint16_t)(TCP_HLEN + options + segment->size);

    memcpy(packet.rest, mss_option, options);
    if (segment->size)
        memcpy(packet.rest + options, segment->data, segment->size);
    packet.tcp.src = segment->ends.broker_port;
    packet.tcp.dest = segment->ends.device_port;
    packet.tcp.seqno = lwip_htonl(segment->sequence);
    packet.tcp.ackno = lwip_htonl(segment->acknowledged);
    packet.tcp.wnd = lwip_htons(LINUX_WINDOW_BYTES);
    TCPH_HDRLEN_FLAGS_SET(&packet.tcp, (TCP_HLEN + options) / 4, segment->flags);

    /* So far the IP header holds just what TCP's checksum covers of it. */
    packet.ip.src.addr = segment->ends.broker_address;
    packet.ip.dest.addr = segment->ends.device_address;
    IPH_PROTO_SET(&packet.ip, IP_PROTO_TCP);
    IPH_LEN_SET(&packet.ip, lwip_htons(tcp_size));
    packet.tcp.chksum = inet_chksum(&packet, IP_HLEN + tcp_size);

    IPH_VHL_SET(&packet.ip, 4, IP_HLEN / 4);
    IPH_LEN_SET(&packet.ip, lwip_htons(IP_HLEN + tcp_size));
    IPH_TTL_SET(&packet.ip, 64);
    IPH_CHKSUM_SET(&packet.ip, inet_chksum(&packet.ip, IP_HLEN));
    link_send(DOWN, time_us, &packet, IP_HLEN + tcp_size);
}
