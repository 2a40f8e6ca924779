/* What the broker's host does with the broker's bytes: sends them, and sends them again. */
#include <string.h>
#include <sys/param.h>

#include "parts.h"

#define SYN_ACK_TIMEOUT_US 1000000
#define SYN_ACK_RETRIES 5
#define LEAST_MARGIN_US 204000 /* Linux's 200 ms, and one tick of its timers */
#define UNMEASURED_TIMEOUT_US 3000000
#define LONGEST_TIMEOUT_US 120000000
#define FIRST_WINDOW_SEGMENTS 10

static uint64_t now_us(const struct connection *connection) {
    return connection->network->now_us;
}

static void send_syn_ack(struct connection *connection) {
    struct sender *sender = &connection->sender;
    connection_send(connection, SYN, sender->oldest, 0);
    sender->resend_due_us = now_us(connection) + ((uint64_t)SYN_ACK_TIMEOUT_US << sender->retries);
}

void sender_start(struct connection *connection, const struct segment *syn) {
    connection->sender = (struct sender){
        .next = 1,
        .highest = 1,
        .segment_bytes = syn->most_bytes,
        .window_segments = FIRST_WINDOW_SEGMENTS,
        .timeout_us = UNMEASURED_TIMEOUT_US,
        .timed_since_us = now_us(connection),
        .timed_end = 1,
    };
    send_syn_ack(connection);
}

void sender_repeat_syn_ack(struct connection *connection) {
    connection->sender.timed_since_us = NETWORK_NEVER;
    send_syn_ack(connection);
}

/* Returns how far the sequence moved: a FIN counts as one. */
static uint32_t send_from(struct connection *connection, uint32_t sequence) {
    struct sender *sender = &connection->sender;
    size_t left = sender->queued - (sequence - sender->oldest), size = MIN(left, sender->segment_bytes);
    bool fin = connection->relay.hung_up && size == left;
    connection_send(connection, (size ? PSH : 0) | (fin ? FIN : 0), sequence, size);
    if (sender->resend_due_us == NETWORK_NEVER)
        sender->resend_due_us = now_us(connection) + sender->timeout_us;
    return (uint32_t)size + fin;
}

void sender_send_queued(struct connection *connection) {
    struct sender *sender = &connection->sender;
    size_t total = sender->queued + (connection->relay.hung_up && !sender->fin_acknowledged);
    size_t window = MIN(sender->window_segments * sender->segment_bytes, sender->device_window_bytes);
    for (size_t sent; (sent = sender->next - sender->oldest) < total &&
                      MIN(total, sent + sender->segment_bytes) <= window;) {
        bool fresh = sender->next == sender->highest;
        sender->next += send_from(connection, sender->next);
        if (AFTER(sender->next, sender->highest))
            sender->highest = sender->next;
        if (fresh && sender->timed_since_us == NETWORK_NEVER) {
            sender->timed_since_us = now_us(connection);
            sender->timed_end = sender->next;
        }
    }
}

/* RFC 6298. A time-out that has doubled stays so until the next such sample. */
static void sample_trip(struct sender *sender, uint64_t trip_us) {
    if (sender->mean_trip_us == 0) {
        sender->mean_trip_us = trip_us;
        sender->trip_spread_us = trip_us / 2;
    } else {
        uint64_t error_us = MAX(trip_us, sender->mean_trip_us) - MIN(trip_us, sender->mean_trip_us);
        sender->trip_spread_us = (3 * sender->trip_spread_us + error_us) / 4;
        sender->mean_trip_us = (7 * sender->mean_trip_us + trip_us) / 8;
    }
    sender->timeout_us = sender->mean_trip_us + MAX(4 * sender->trip_spread_us, LEAST_MARGIN_US);
    sender->timed_since_us = NETWORK_NEVER;
}

void sender_take_acknowledgement(struct connection *connection, const struct segment *got) {
    struct sender *sender = &connection->sender;
    unsigned cap = connection->network->settings.window_bytes;
    sender->device_window_bytes = cap ? MIN(got->window_bytes, cap) : got->window_bytes;
    if (!AFTER(got->acknowledged, sender->oldest)) {
        if (got->size == 0 && sender->next != sender->oldest && connection->state == OPEN &&
            ++sender->repeated_acks == 3) {
            sender->timed_since_us = NETWORK_NEVER;
            send_from(connection, sender->oldest);
        }
        return;
    }
    size_t moved = got->acknowledged - sender->oldest, bytes = MIN(moved, sender->queued);
    sender->fin_acknowledged = connection->state == OPEN && moved > bytes;
    if (connection->state == OPENING)
        connection_tell(connection, NETWORK_CONNECTED);
    connection->state = OPEN;
    sender->queued -= bytes;
    memmove(connection->buffers->outgoing, connection->buffers->outgoing + bytes, sender->queued);
    sender->oldest = got->acknowledged;
    if (AFTER(sender->oldest, sender->next))
        sender->next = sender->oldest;
    if (sender->timed_since_us != NETWORK_NEVER && !AFTER(sender->timed_end, sender->oldest))
        sample_trip(sender, now_us(connection) - sender->timed_since_us);
    sender->window_segments =
        MIN(sender->window_segments + howmany(bytes, sender->segment_bytes), FIRST_WINDOW_SEGMENTS);
    sender->repeated_acks = 0;
    sender->resend_due_us =
        sender->oldest == sender->highest ? NETWORK_NEVER : now_us(connection) + sender->timeout_us;
}

void sender_expire(struct connection *connection) {
    struct sender *sender = &connection->sender;
    sender->timed_since_us = NETWORK_NEVER;
    if (connection->state == OPEN) {
        sender->timeout_us = MIN(2 * sender->timeout_us, LONGEST_TIMEOUT_US);
        sender->resend_due_us = NETWORK_NEVER;
        sender->window_segments = 1;
        sender->next = sender->oldest + send_from(connection, sender->oldest);
        if (AFTER(sender->next, sender->highest))
            sender->highest = sender->next;
    } else if (sender->retries++ < SYN_ACK_RETRIES) {
        send_syn_ack(connection);
    } else {
        connection_close(connection);
    }
}
