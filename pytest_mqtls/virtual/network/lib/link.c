#include "link.h"

#include <stdlib.h>
#include <string.h>

#define QUEUE_PACKETS 1000 /* a device that floods the link loses the rest, as at any router */

static bool loses(struct line *line) {
    enum stream stream = line->direction == NETWORK_UP ? STREAM_LOSS_UP : STREAM_LOSS_DOWN;
    return draw_uniform(&line->history->draws, stream) < line->settings->loss;
}

bool line_send(struct line *line, uint64_t time_us, const void *bytes, size_t size) {
    if (line->count == QUEUE_PACKETS)
        return true;
    line->history->packets[line->direction]++;
    if (loses(line)) {
        line->history->dropped[line->direction]++;
        return true;
    }
    struct packet *packet = malloc(sizeof *packet + size);
    if (!packet)
        return false;
    *packet = (struct packet){.arrival_us = time_us + line->settings->delay_us, .size = size};
    memcpy(packet->bytes, bytes, size);
    *(line->first ? &line->last->next : &line->first) = packet;
    line->last = packet;
    line->count++;
    return true;
}

uint64_t line_next_arrival_us(const struct line *line) {
    return line->first ? line->first->arrival_us : NETWORK_NEVER;
}

struct packet *line_take(struct line *line) {
    struct packet *packet = line->first;
    line->first = packet->next;
    line->count--;
    return packet;
}

void line_clear(struct line *line) {
    while (line->first)
        free(line_take(line));
}
