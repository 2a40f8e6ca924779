/* The port's Wi-Fi: lwIP's one interface, joined to the link. */
#include <lwip/init.h>
#include <lwip/ip4.h>
#include <lwip/netif.h>
#include <lwip/priv/tcp_priv.h>
#include <lwip/sys.h>
#include <lwip/timeouts.h>
#include <math.h>
#include <stdlib.h>

#include "sim.h"

static struct netif interface;
static bool joined;
static uint64_t wire_bytes_at_boot;

/* Takes the place of the one in liblwip. */
u32_t sys_now(void) {
    return (u32_t)(board_uptime_us() / 1000);
}

static err_t transmit(struct netif *netif, struct pbuf *packet, const ip4_addr_t *next_hop) {
    (void)netif, (void)next_hop;
    if (!joined)
        return ERR_RTE;
    uint8_t bytes[MTU_BYTES];
    u16_t size = pbuf_copy_partial(packet, bytes, sizeof bytes, 0);
    lasting->used.wire_bytes += size;
    network_send(network, lasting->now_us, bytes, size);
    return ERR_OK;
}

static void receive_arrivals(void) {
    uint8_t packet[NETWORK_MTU_BYTES];
    for (u16_t size; (size = (u16_t)network_receive(network, lasting->now_us, packet));) {
        if (!joined)
            continue;
        struct pbuf *copy = pbuf_alloc(PBUF_RAW, size, PBUF_RAM);
        pbuf_take(copy, packet, size);
        lasting->used.wire_bytes += size;
        ip4_input(copy, &interface);
    }
    check_network();
}

static err_t set_up(struct netif *netif) {
    netif->mtu = MTU_BYTES;
    netif->output = transmit;
    return ERR_OK;
}

void radio_start(void) {
    ip4_addr_t address, mask;
    IP4_ADDR(&address, 192, 0, 2, 2);
    IP4_ADDR(&mask, 255, 255, 255, 0);
    srand((unsigned)draw_bits(&lasting->network.draws,
                              STREAM_ENTROPY)); /* lwIP picks its first port with rand */
    lwip_init();
    netif_add(&interface, &address, &mask, NULL, NULL, set_up, ip4_input);
    netif_set_default(&interface);
    netif_set_link_up(&interface);
    netif_set_up(&interface);
    wire_bytes_at_boot = lasting->used.wire_bytes;
}

/* Packets and timers are served here alone, so neither is while the device computes. */
void port_wait_us(uint32_t at_most_us) {
    uint64_t end_us = lasting->now_us + at_most_us, wire_bytes = lasting->used.wire_bytes;
    const struct tcp_pcb *connections = tcp_active_pcbs;
    for (;;) {
        receive_arrivals();
        sys_check_timeouts();
        if (lasting->now_us >= end_us || lasting->used.wire_bytes != wire_bytes ||
            tcp_active_pcbs != connections)
            return;
        uint64_t timer_us =
            lasting->now_us - board_uptime_us() % 1000 + sys_timeouts_sleeptime() * UINT64_C(1000);
        board_advance_to(network_run(network, LWIP_MIN(end_us, timer_us), true));
    }
}

bool port_wifi_join(const char *ssid, const char *password, uint32_t at_most_us, struct port_wifi *wifi) {
    (void)ssid, (void)password;
    *wifi = (struct port_wifi){0};
    if (joined)
        return true;
    observe("join", lasting->now_us, 0);
    double takes_us =
        settings.join_us * exp(settings.join_spread * draw_normal(&lasting->network.draws, STREAM_JOIN));
    board_advance_to(lasting->now_us + (uint64_t)fmin(takes_us, at_most_us));
    receive_arrivals();
    sys_check_timeouts();
    joined = takes_us <= at_most_us;
    return joined;
}

void port_wifi_leave(void) {
    joined = false;
}

void port_wifi_doze(bool on) {
    board_set_power(on ? IDLE : AWAKE);
}

uint32_t port_wire_bytes(void) {
    return (uint32_t)(lasting->used.wire_bytes - wire_bytes_at_boot);
}
