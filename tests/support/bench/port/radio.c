/* The port's Wi-Fi: lwIP on one end of a veth pair, whose other end is Linux's own TCP. */
#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>

#define LWIP_DONT_PROVIDE_BYTEORDER_FUNCTIONS
#include <lwip/init.h>
#include <lwip/ip4.h>
#include <lwip/netif.h>
#include <lwip/tcp.h>
#include <lwip/timeouts.h>

#include "bench.h"
#include "capture.h"

#define DESTINATION_OFFSET 16 /* in an IP header */
#define FROM_PORT_OFFSET 20
#define TO_PORT_OFFSET 22
#define NO_PACKET UINT64_MAX

static struct netif interface;
static struct sockaddr_ll air = {
    .sll_family = AF_PACKET, .sll_halen = ETH_ALEN, .sll_addr = {2, 0, 0, 0, 0, 1}};
static int radio = -1, trace = -1;
static bool own_ports[65536]; /* of this boot's connections */
static bool joined;
static uint32_t wire_bytes;

/* Takes the place of the one in liblwip. */
u32_t sys_now(void) {
    return (u32_t)(bench_uptime_us() / 1000);
}

static bool loses(enum stream stream) {
    return draw_uniform(&bench_draws, stream) < bench_setting("loss");
}

static unsigned port_at(const uint8_t *bytes) {
    return bytes[0] * 256u + bytes[1];
}

/* Linux still resends on the connections of earlier wakes. Those packets must not use up this one's draws. */
static bool is_stale(const uint8_t *packet) {
    return bench_setting("loss") > 0 && !own_ports[port_at(packet + TO_PORT_OFFSET)];
}

static void record(const uint8_t *packet, size_t size) {
    wire_bytes += (uint32_t)size;
    if (trace >= 0)
        capture_write(trace, (uint64_t)(bench_setting("clock_starts_s") * 1e6) + bench_uptime_us(), packet,
                      size);
}

static err_t transmit(struct netif *netif, struct pbuf *packet, const ip4_addr_t *next_hop) {
    (void)netif, (void)next_hop;
    if (!joined)
        return ERR_RTE;
    uint8_t bytes[MTU_BYTES];
    u16_t size = pbuf_copy_partial(packet, bytes, sizeof bytes, 0);
    own_ports[port_at(bytes + FROM_PORT_OFFSET)] = true;
    record(bytes, size);
    if (!loses(STREAM_LOSS_UP))
        sendto(radio, bytes, size, 0, (struct sockaddr *)&air, sizeof air);
    return ERR_OK;
}

/* The radio's whole round trip is spent on the way in. Returns how much of it the next packet has left. */
static uint64_t next_arrival_in_us(void) {
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(struct timeval))];
    } control;
    struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
    if (recvmsg(radio, &message, MSG_PEEK | MSG_DONTWAIT) < 0)
        return NO_PACKET;
    struct timeval came, now;
    memcpy(&came, CMSG_DATA(&control.header), sizeof came);
    gettimeofday(&now, NULL);
    double waited_us = (double)(now.tv_sec - came.tv_sec) * 1e6 + (double)(now.tv_usec - came.tv_usec);
    return (uint64_t)fmax(0, bench_setting("round_trip_s") * 1e6 - fmax(0, waited_us));
}

static void receive_arrivals(void) {
    uint8_t bytes[ETH_DATA_LEN];
    for (ssize_t size; next_arrival_in_us() == 0 && (size = recv(radio, bytes, sizeof bytes, 0)) > 0;) {
        if (is_stale(bytes) || loses(STREAM_LOSS_DOWN) || !joined)
            continue;
        struct pbuf *copy = pbuf_alloc(PBUF_RAW, (u16_t)size, PBUF_RAM);
        pbuf_take(copy, bytes, (u16_t)size);
        record(bytes, (size_t)size);
        ip4_input(copy, &interface);
    }
}

static err_t set_up(struct netif *netif) {
    netif->mtu = MTU_BYTES;
    netif->output = transmit;
    return ERR_OK;
}

/* Many boards may share the veth pair, so each hears only its own address. */
static void tune_in(uint32_t address) {
    struct sock_filter ours[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, DESTINATION_OFFSET),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, address, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, ETH_DATA_LEN),
        BPF_STMT(BPF_RET | BPF_K, 0),
    };
    struct sock_fprog filter = {sizeof ours / sizeof *ours, ours};
    air.sll_protocol = htons(ETH_P_IP);
    radio = socket(AF_PACKET, SOCK_DGRAM, 0);
    if (setsockopt(radio, SOL_SOCKET, SO_TIMESTAMP, &(int){1}, sizeof(int)) ||
        setsockopt(radio, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) ||
        bind(radio, (struct sockaddr *)&air, sizeof air))
        end(RIG_FAULT, "cannot open the bench's interface: %m");
}

void radio_start(void) {
    uint32_t own = (uint32_t)bench_setting("address");
    ip4_addr_t address = {htonl(own)}, mask = {htonl(0xffff0000)};
    unsigned seed;
    port_entropy(&seed, sizeof seed);
    srand(seed); /* lwIP picks its first port with rand */
    lwip_init();
    netif_add(&interface, &address, &mask, NULL, NULL, set_up, ip4_input);
    netif_set_default(&interface);
    netif_set_link_up(&interface);
    netif_set_up(&interface);
    if (*getenv("pcap"))
        trace = capture_open(getenv("pcap"));
    air.sll_ifindex = (int)bench_setting("interface");
    if (air.sll_ifindex)
        tune_in(own);
}

void port_wait_us(uint32_t at_most_us) {
    uint64_t arrival_us = next_arrival_in_us(), timer_us = sys_timeouts_sleeptime() * UINT64_C(1000);
    uint64_t span_us = LWIP_MIN(at_most_us, LWIP_MIN(arrival_us, timer_us));
    struct timespec span = {(time_t)(span_us / 1000000), (long)(span_us % 1000000 * 1000)};
    bench_feed_watchdog();
    ppoll(&(struct pollfd){.fd = radio, .events = POLLIN}, arrival_us == NO_PACKET, &span, NULL);
    bench_start_pauses();
    receive_arrivals();
    sys_check_timeouts();
}

/* Without an interface, or with the wrong name or password, no access point answers. */
bool port_wifi_join(const char *ssid, const char *password, uint32_t at_most_us, struct port_wifi *wifi) {
    if (!joined) {
        bool known = radio >= 0 && !strcmp(ssid, getenv("ssid")) && !strcmp(password, getenv("password"));
        double takes_us = bench_setting("join_s") * 1e6 *
                          exp(bench_setting("join_spread") * draw_normal(&bench_draws, STREAM_JOIN));
        bool joins = known && takes_us <= at_most_us;
        bench_pause_us(joins ? (uint64_t)takes_us : at_most_us);
        receive_arrivals();
        sys_check_timeouts();
        joined = joins;
    }
    *wifi = (struct port_wifi){.rssi_dbm = -50, .channel = 6};
    return joined;
}

void port_wifi_leave(void) {
    joined = false;
}

uint32_t port_wire_bytes(void) {
    return wire_bytes;
}
