/* Two delay lines that lose packets. The far side runs only when the device looks, and then catches up. */
#include <stdlib.h>
#include <string.h>

#include "sim.h"

static struct { struct packet *first, *last; } lines[2];

static uint64_t next_arrival_us(enum direction direction) {
    return lines[direction].first ? lines[direction].first->arrival_us : NEVER;
}

static struct packet *take(enum direction direction) {
    struct packet *packet = lines[direction].first;
    lines[direction].first = packet->next;
    return packet;
}

void link_send(enum direction direction, uint64_t time_us, const void *bytes, size_t size) {
    lasting->packets[direction]++;
    if (draw_uniform((enum stream)direction) < settings.loss) {
        lasting->dropped[direction]++;
        return;
    }
    struct packet *packet = malloc(sizeof *packet);
    if (!packet)
        end(RIG_FAULT, "the simulator is out of memory");
    *packet = (struct packet){.arrival_us = time_us + settings.delay_us, .size = (uint16_t)size};
    memcpy(packet->bytes, bytes, size);
    *(lines[direction].first ? &lines[direction].last->next : &lines[direction].first) = packet;
    lines[direction].last = packet;
}

uint64_t link_run(uint64_t until_us, bool listening) {
    for (;;) {
        if (listening && next_arrival_us(DOWN) < until_us)
            until_us = next_arrival_us(DOWN);
        uint64_t arrival_us = next_arrival_us(UP), due_us = peer_due_us();
        if (arrival_us > until_us && due_us > until_us)
            return until_us;
        if (due_us < arrival_us) {
            peer_expire(due_us);
        } else {
            struct packet *packet = take(UP);
            peer_receive(packet);
            free(packet);
        }
    }
}

struct packet *link_receive(void) {
    return next_arrival_us(DOWN) <= lasting->now_us ? take(DOWN) : NULL;
}

void link_land(void) {
    if (lines[UP].first)
        link_run(lines[UP].last->arrival_us, false);
}
