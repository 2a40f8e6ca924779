/* What the broker's host does with the broker's bytes: sends them, and sends them again. */
#include <string.h>
#include <sys/param.h>

#include "parts.h"

#define SYN_ACK_TIMEOUT_US 1000000
#define SYN_ACK_RETRIES 5
#define DATA_RETRIES 15
#define FIRST_WINDOW_SEGMENTS 10
#define REPEATED_ACKS_FOR_LOSS 3

static uint64_t now_us(const struct connection *connection) {
    return connection->network->now_us;
}

static void start_timer(struct connection *connection) {
    struct sender *sender = &connection->sender;
    sender->resend_due_us = now_us(connection) + timer_takes_us(sender->timing.timeout_us);
}

void sender_send_syn_ack(struct connection *connection) {
    struct sender *sender = &connection->sender;
    connection_send(connection, SYN, sender->oldest, 0);
    sender->resend_due_us =
        now_us(connection) + timer_takes_us((int64_t)SYN_ACK_TIMEOUT_US << sender->retries);
    sender->syn_acks++;
    if (sender->syn_acks > 1) /* Karn's rule: nobody knows which of them an ACK answers */
        sender->resent_until = sender->highest;
    if (sender->syn_acks > 2) /* Linux takes that for congestion */
        sender->window_segments = 1;
}

void sender_start(struct connection *connection, const struct segment *syn) {
    struct sender *sender = &connection->sender;
    *sender = (struct sender){
        .next = 1,
        .highest = 1,
        .flight = {{.end = 1, .sent_us = now_us(connection)}},
        .in_flight = 1,
        .segment_bytes = syn->most_bytes,
        .window_segments = FIRST_WINDOW_SEGMENTS,
    };
    timing_start(&sender->timing, connection->network->history->remembered_trip_us);
    sender_send_syn_ack(connection);
}

static bool owes_fin(const struct connection *connection) {
    return connection->relay.hung_up && !connection->relay.left_unread;
}

/* In sequence numbers from `oldest`, of which a FIN takes one. */
static size_t unacknowledged(const struct connection *connection) {
    const struct sender *sender = &connection->sender;
    return sender->queued + (owes_fin(connection) && !sender->fin_acknowledged);
}

/* Sends the next segment's worth, as far as the device's window lets it. Returns the sequence after it. */
static uint32_t send_from(struct connection *connection, uint32_t sequence) {
    struct sender *sender = &connection->sender;
    size_t before = sequence - sender->oldest, left = sender->queued - before;
    size_t size = MIN(MIN(left, sender->segment_bytes), MAX(sender->device_window_bytes, before) - before);
    bool fresh = sequence == sender->highest;
    /* The broker writes before it closes, so the FIN first leaves by itself. */
    bool fin = owes_fin(connection) && size == left && (size == 0 || sender->fin_sent);
    uint32_t end = sequence + (uint32_t)size + fin;
    connection_send(connection, (size ? PSH : 0) | (fin ? FIN : 0), sequence, size);
    sender->fin_sent |= fin;

    if (!fresh && AFTER(end, sender->resent_until))
        sender->resent_until = end;
    if (AFTER(end, sender->highest)) {
        sender->highest = end;
        sender->in_flight = MIN(sender->in_flight + 1, MOST_IN_FLIGHT);
        sender->flight[sender->in_flight - 1] = (struct sent){end, now_us(connection)};
    }
    return end;
}

static bool may_send(const struct connection *connection) {
    const struct sender *sender = &connection->sender;
    size_t sent = sender->next - sender->oldest;
    if (sent >= unacknowledged(connection) ||
        MIN(sender->queued, sent + sender->segment_bytes) > sender->device_window_bytes)
        return false;
    /* After a time-out, what lies beyond `next` counts as lost. A repeated ACK shows that a segment has left.
     */
    size_t segments =
        sender->next == sender->highest ? sender->in_flight : howmany(sent, sender->segment_bytes);
    return segments < MIN(sender->window_segments + sender->repeated_acks, MOST_IN_FLIGHT);
}

void sender_send_queued(struct connection *connection) {
    struct sender *sender = &connection->sender;
    while (may_send(connection))
        sender->next = send_from(connection, sender->next);
    if (connection->relay.left_unread) {
        connection_send(connection, RST, sender->highest, 0);
        connection_close(connection);
        return;
    }
    /* It also runs while the device's window is too small, in case the news of its opening is lost. */
    if (sender->resend_due_us == NETWORK_NEVER && unacknowledged(connection))
        start_timer(connection);
}

static void take_repeated_acknowledgement(struct connection *connection) {
    struct sender *sender = &connection->sender;
    if (++sender->repeated_acks != REPEATED_ACKS_FOR_LOSS || AFTER(sender->resent_until, sender->oldest))
        return;
    sender->recovering = true;
    sender->recovery_end = sender->highest;
    send_from(connection, sender->oldest);
    start_timer(connection);
}

/* Times the round trip by the oldest segment that this acknowledges, and returns how many it does. */
static size_t land_flight(struct connection *connection, uint32_t acknowledged) {
    struct sender *sender = &connection->sender;
    size_t landed = 0;
    while (landed < sender->in_flight && !AFTER(sender->flight[landed].end, acknowledged))
        landed++;
    if (landed && !AFTER(sender->resent_until, sender->oldest)) {
        bool ends_round = AFTER(acknowledged, sender->round_end);
        timing_sample(&sender->timing, (int64_t)(now_us(connection) - sender->flight[0].sent_us), ends_round);
        if (ends_round)
            sender->round_end = sender->highest;
    }
    sender->in_flight -= landed;
    memmove(sender->flight, sender->flight + landed, sender->in_flight * sizeof *sender->flight);
    return landed;
}

static void take_progress(struct connection *connection, uint32_t acknowledged) {
    struct sender *sender = &connection->sender;
    size_t landed = land_flight(connection, acknowledged);
    size_t moved = acknowledged - sender->oldest, bytes = MIN(moved, sender->queued);
    if (connection->state == OPENING) {
        connection->state = OPEN;
        connection_tell(connection, NETWORK_CONNECTED);
    } else {
        sender->fin_acknowledged = moved > bytes;
        sender->window_segments = MIN(sender->window_segments + landed, MOST_IN_FLIGHT);
    }
    sender->queued -= bytes;
    memmove(connection->buffers->outgoing, connection->buffers->outgoing + bytes, sender->queued);
    sender->oldest = acknowledged;
    if (AFTER(sender->oldest, sender->next))
        sender->next = sender->oldest;
    sender->repeated_acks = sender->retries = 0;
    sender->resend_due_us = NETWORK_NEVER;
    sender->recovering &= AFTER(sender->recovery_end, acknowledged);
    if (sender->recovering) /* RFC 6582: an ACK that stops short shows the next hole */
        send_from(connection, sender->oldest);
}

void sender_take_acknowledgement(struct connection *connection, const struct segment *got) {
    struct sender *sender = &connection->sender;
    if (AFTER(sender->oldest, got->acknowledged))
        return;
    bool bare = got->size == 0 && !(got->flags & FIN) && got->window_bytes <= sender->device_window_bytes;
    sender->device_window_bytes = got->window_bytes;
    if (got->acknowledged != sender->oldest)
        take_progress(connection, got->acknowledged);
    else if (sender->in_flight == 0 || got->window_bytes == 0)
        sender->retries = 0; /* a device that answers is not given up */
    else if (bare && connection->state == OPEN)
        take_repeated_acknowledgement(connection);
}

static void probe_window(struct connection *connection) {
    struct sender *sender = &connection->sender;
    if (sender->device_window_bytes)
        sender->next = send_from(connection, sender->oldest);
    else
        connection_send(connection, 0, sender->oldest - 1, 0); /* an old sequence number gets an answer */
}

void sender_expire(struct connection *connection) {
    struct sender *sender = &connection->sender;
    if (sender->retries++ == (connection->state == OPEN ? DATA_RETRIES : SYN_ACK_RETRIES)) {
        connection_close(connection);
        return;
    }
    if (connection->state == OPENING) {
        sender_send_syn_ack(connection);
        return;
    }
    if (sender->in_flight && (sender->device_window_bytes || sender->queued == 0)) {
        sender->window_segments = 1;
        sender->repeated_acks = 0;
        sender->recovering = false;
        sender->next = send_from(connection, sender->oldest);
    } else {
        probe_window(connection);
    }
    timing_back_off(&sender->timing);
    start_timer(connection);
}
