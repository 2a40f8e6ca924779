#include "link.h"

#include <stdlib.h>
#include <string.h>

#define QUEUE_PACKETS 1000 /* a device that floods the link loses the rest, as at any router */

/* Gilbert's two states, as the rig sets them in netem. */
static double chance_of_loss(const struct line *line) {
    double loss = line->settings->loss, burst = line->settings->burst_packets;
    bool first = line->history->packets[line->direction] == 0;
    if (first || burst <= 1 || loss == 0 || loss > burst / (burst + 1)) /* beyond, chance gives longer runs */
        return loss;
    return line->history->losing[line->direction] ? 1 - 1 / burst : loss / (1 - loss) / burst;
}

static bool loses(struct line *line) {
    struct network_history *history = line->history;
    enum network_direction way = line->direction;
    bool lost = draw_uniform(&history->draws, way == NETWORK_UP ? STREAM_LOSS_UP : STREAM_LOSS_DOWN) <
                chance_of_loss(line);
    history->packets[way]++;
    history->dropped[way] += lost;
    history->bursts[way] += lost && !history->losing[way];
    history->losing[way] = lost;
    return lost;
}

/* Even over the delay plus or minus the jitter, as in netem. */
static uint64_t draw_delay_us(struct line *line) {
    enum stream stream = line->direction == NETWORK_UP ? STREAM_JITTER_UP : STREAM_JITTER_DOWN;
    uint64_t jitter_us = line->settings->jitter_us;
    uint64_t shifted_us =
        line->settings->delay_us + draw_bits(&line->history->draws, stream) % (2 * jitter_us + 1);
    return shifted_us > jitter_us ? shifted_us - jitter_us : 0;
}

/* With jitter, a packet may overtake others. */
static void insert(struct line *line, struct packet *packet) {
    struct packet **place = &line->first;
    if (line->first && line->last->arrival_us <= packet->arrival_us)
        place = &line->last->next;
    while (*place && (*place)->arrival_us <= packet->arrival_us)
        place = &(*place)->next;
    packet->next = *place;
    *place = packet;
    if (!packet->next)
        line->last = packet;
    line->count++;
}

bool line_send(struct line *line, uint64_t time_us, const void *bytes, size_t size) {
    uint64_t arrival_us = time_us + draw_delay_us(line);
    if (line->count == QUEUE_PACKETS || loses(line))
        return true;
    struct packet *packet = malloc(sizeof *packet + size);
    if (!packet)
        return false;
    *packet = (struct packet){.arrival_us = arrival_us, .size = size};
    memcpy(packet->bytes, bytes, size);
    insert(line, packet);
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
