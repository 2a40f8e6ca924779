/* One direction of the link: a delay line that loses packets. */
#ifndef MQTLS_LINK_H
#define MQTLS_LINK_H

#include "network.h"
#include "settings.h"

struct packet {
    struct packet *next;
    uint64_t arrival_us;
    size_t size;
    uint8_t bytes[];
};

struct line {
    enum network_direction direction;
    const struct network_settings *settings;
    struct network_history *history;
    struct packet *first, *last;
    size_t count;
};

/* False if out of memory. */
bool line_send(struct line *line, uint64_t time_us, const void *bytes, size_t size);
uint64_t line_next_arrival_us(const struct line *line);
/* The first packet, for the caller to free. */
struct packet *line_take(struct line *line);
void line_clear(struct line *line);

#endif
