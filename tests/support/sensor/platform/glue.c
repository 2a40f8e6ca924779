/* What the SDK takes for lwIP 1.4. */
#include "glue.h"

#include <stdlib.h>

#define FLAG_UP 1

struct old_pbuf {
    struct old_pbuf *next;
    void *payload;
    uint16_t total_bytes, bytes, references;
    void *owned;
};

struct old_netif {
    void *next;
    struct ip_info info;
    void *input, *output;
    int8_t (*link_output)(struct old_netif *, struct old_pbuf *);
    uint32_t unused[5];
    uint16_t mtu;
    uint8_t mac_bytes, mac[6], flags;
};

static struct old_netif *station;

CALLED_BY_SDK struct old_pbuf *pbuf_alloc(int layer, uint16_t size, int type) {
    (void)layer, (void)type;
    struct old_pbuf *buffer = malloc(sizeof *buffer);
    if (buffer)
        *buffer = (struct old_pbuf){.total_bytes = size, .bytes = size, .references = 1};
    return buffer;
}

CALLED_BY_SDK void pbuf_ref(struct old_pbuf *buffer) {
    buffer->references++;
}

CALLED_BY_SDK void pbuf_free(struct old_pbuf *buffer) {
    if (--buffer->references == 0) {
        free(buffer->owned);
        free(buffer);
    }
}

CALLED_BY_SDK void netif_add(struct old_netif *netif, void *address, void *mask, void *gateway, void *state,
                             int (*initialise)(struct old_netif *), void *input) {
    (void)address, (void)mask, (void)gateway, (void)state, (void)input;
    station = netif;
    initialise(netif);
    interface_add(netif->mac);
}

CALLED_BY_SDK void netif_remove(void) {
    interface_remove();
}

CALLED_BY_SDK void netif_set_addr(struct old_netif *netif, uint32_t *address, uint32_t *mask,
                                  uint32_t *gateway) {
    netif->info = (struct ip_info){*address, *mask, *gateway};
    interface_set_address(netif->info);
}

CALLED_BY_SDK void netif_set_up(struct old_netif *netif) {
    netif->flags |= FLAG_UP;
    interface_set_up();
}

CALLED_BY_SDK void netif_set_down(struct old_netif *netif) {
    netif->flags &= ~FLAG_UP;
    interface_set_down();
}

CALLED_BY_SDK void dhcp_start(void) {
    interface_start_dhcp();
}

CALLED_BY_SDK void dhcp_stop(void) {
    interface_stop_dhcp();
}

CALLED_BY_SDK void ethernet_input(struct old_pbuf *buffer) {
    interface_input(buffer->payload, buffer->bytes);
    pbuf_free(buffer);
}

int glue2esp_linkoutput(void *frame, size_t size) {
    struct old_pbuf *buffer = pbuf_alloc(0, size, 0);
    buffer->payload = buffer->owned = frame;
    int error = station->link_output(station, buffer);
    pbuf_free(buffer);
    return error;
}

void glue_got_address(struct ip_info info) {
    station->info = info;
    station->flags |= FLAG_UP;
    system_station_got_ip_set();
}
