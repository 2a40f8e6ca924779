/* The broker host's end of TCP, with Linux's timers. The device has one connection at a time, and so has
 * this.
 *
 * A second lwIP would not do: its timers tick every 500 ms and start at 3 s, where Linux resends after
 * 210 ms, and under loss that decides how many handshakes finish in time.
 */
#include <string.h>
#include <sys/param.h>

#include "segment.h"

#define SYN_ACK_TIMEOUT_US 1000000
#define SYN_ACK_RETRIES 5
#define LEAST_MARGIN_US 204000 /* Linux's 200 ms, and one tick of its timers */
#define UNMEASURED_TIMEOUT_US 3000000
#define LONGEST_TIMEOUT_US 120000000
#define DELAYED_ACK_US 40000
#define FIRST_WINDOW_SEGMENTS 10
#define DEVICE_WINDOW_BYTES 2144 /* the board's; Debian's lwIP offers 64 KiB */

/* Sequence numbers wrap. */
#define AFTER(a, b) ((int32_t)((a) - (b)) > 0)

static uint64_t now_us;

static struct {
    enum { CLOSED, OPENING, OPEN } state;
    struct ends ends;

    uint32_t expected; /* the device's next byte */
    size_t held,
        unacknowledged; /* bytes from `expected` to the end of those out of order; bytes owed an ACK */
    bool device_finished;
    bool interactive; /* the broker has been answering, so an ACK waits for a ride */
    uint64_t ack_due_us;

    uint32_t oldest, next, highest; /* unacknowledged; to be sent; ever sent */
    size_t queued;                  /* bytes from `oldest` */
    bool broker_finished, fin_acknowledged;
    unsigned window_segments, repeated_acks, retries;
    uint64_t resend_due_us, timeout_us, mean_trip_us, trip_spread_us;
    uint64_t timed_since_us; /* NEVER if no segment can give a round-trip time */
    uint32_t timed_end;
} tcp;

static uint8_t incoming[4096], arrived[sizeof incoming], outgoing[65536];

static void send_segment(uint8_t flags, uint32_t sequence, size_t size) {
    const uint8_t *data = size ? outgoing + (sequence - tcp.oldest) : NULL;
    segment_send(&(struct segment){tcp.ends, sequence, tcp.expected, flags | TCP_ACK, data, size}, now_us);
    tcp.ack_due_us = NEVER;
    tcp.unacknowledged = 0;
}

static void refuse(const struct segment *got) {
    uint32_t acknowledged = got->sequence + (uint32_t)got->size + !!(got->flags & (TCP_SYN | TCP_FIN));
    segment_send(&(struct segment){got->ends, got->acknowledged, acknowledged, TCP_RST | TCP_ACK, NULL, 0},
                 now_us);
}

static void close_connection(void) {
    if (tcp.state != CLOSED)
        relay_close();
    memset(arrived, 0, tcp.held);
    memset(&tcp, 0, sizeof tcp);
}

static void send_syn_ack(void) {
    send_segment(TCP_SYN, tcp.oldest, 0);
    tcp.resend_due_us = now_us + ((uint64_t)SYN_ACK_TIMEOUT_US << tcp.retries);
}

static void accept_connection(const struct segment *syn) {
    close_connection();
    if (!relay_open()) {
        refuse(syn);
        return;
    }
    tcp.state = OPENING;
    tcp.ends = syn->ends;
    tcp.expected = syn->sequence + 1;
    tcp.next = tcp.highest = tcp.timed_end = 1;
    tcp.window_segments = FIRST_WINDOW_SEGMENTS;
    tcp.timeout_us = UNMEASURED_TIMEOUT_US;
    tcp.timed_since_us = now_us;
    send_syn_ack();
}

/* Returns how far the sequence moved: a FIN counts as one. */
static uint32_t send_from(uint32_t sequence) {
    size_t left = tcp.queued - (sequence - tcp.oldest), size = MIN(left, SEGMENT_BYTES);
    bool fin = tcp.broker_finished && size == left;
    send_segment((size ? TCP_PSH : 0) | (fin ? TCP_FIN : 0), sequence, size);
    if (tcp.resend_due_us == NEVER)
        tcp.resend_due_us = now_us + tcp.timeout_us;
    return (uint32_t)size + fin;
}

static void send_queued(void) {
    size_t total = tcp.queued + (tcp.broker_finished && !tcp.fin_acknowledged);
    size_t window = MIN(tcp.window_segments * SEGMENT_BYTES, DEVICE_WINDOW_BYTES);
    for (size_t sent; (sent = tcp.next - tcp.oldest) < total && MIN(total, sent + SEGMENT_BYTES) <= window;) {
        bool fresh = tcp.next == tcp.highest;
        tcp.next += send_from(tcp.next);
        if (AFTER(tcp.next, tcp.highest))
            tcp.highest = tcp.next;
        if (fresh && tcp.timed_since_us == NEVER) {
            tcp.timed_since_us = now_us;
            tcp.timed_end = tcp.next;
        }
    }
}

/* RFC 6298. A time-out that has doubled stays so until the next such sample. */
static void sample_trip(uint64_t trip_us) {
    if (tcp.mean_trip_us == 0) {
        tcp.mean_trip_us = trip_us;
        tcp.trip_spread_us = trip_us / 2;
    } else {
        uint64_t error_us = MAX(trip_us, tcp.mean_trip_us) - MIN(trip_us, tcp.mean_trip_us);
        tcp.trip_spread_us = (3 * tcp.trip_spread_us + error_us) / 4;
        tcp.mean_trip_us = (7 * tcp.mean_trip_us + trip_us) / 8;
    }
    tcp.timeout_us = tcp.mean_trip_us + MAX(4 * tcp.trip_spread_us, LEAST_MARGIN_US);
    tcp.timed_since_us = NEVER;
}

static void take_acknowledgement(const struct segment *got) {
    if (!AFTER(got->acknowledged, tcp.oldest)) {
        if (got->size == 0 && tcp.next != tcp.oldest && tcp.state == OPEN && ++tcp.repeated_acks == 3) {
            tcp.timed_since_us = NEVER;
            send_from(tcp.oldest);
        }
        return;
    }
    size_t moved = got->acknowledged - tcp.oldest, bytes = MIN(moved, tcp.queued);
    tcp.fin_acknowledged = tcp.state == OPEN && moved > bytes;
    tcp.state = OPEN;
    tcp.queued -= bytes;
    memmove(outgoing, outgoing + bytes, tcp.queued);
    tcp.oldest = got->acknowledged;
    if (AFTER(tcp.oldest, tcp.next))
        tcp.next = tcp.oldest;
    if (tcp.timed_since_us != NEVER && !AFTER(tcp.timed_end, tcp.oldest))
        sample_trip(now_us - tcp.timed_since_us);
    tcp.window_segments = MIN(tcp.window_segments + howmany(bytes, SEGMENT_BYTES), FIRST_WINDOW_SEGMENTS);
    tcp.repeated_acks = 0;
    tcp.resend_due_us = tcp.oldest == tcp.highest ? NEVER : now_us + tcp.timeout_us;
}

/* Files the segment's bytes, and returns how many are now in order. */
static size_t reassemble(const struct segment *got) {
    for (size_t i = 0; i < got->size; i++) {
        uint32_t place = got->sequence + (uint32_t)i - tcp.expected;
        if (place < sizeof incoming) {
            incoming[place] = got->data[i];
            arrived[place] = true;
            tcp.held = MAX(tcp.held, place + 1);
        }
    }
    size_t ready = 0;
    while (ready < tcp.held && arrived[ready])
        ready++;
    return ready;
}

static void release(size_t size) {
    tcp.held -= size;
    memmove(incoming, incoming + size, tcp.held);
    memmove(arrived, arrived + size, tcp.held);
    memset(arrived + tcp.held, 0, size);
}

static void take_data(const struct segment *got) {
    bool in_order = got->sequence == tcp.expected && tcp.held == 0;
    size_t ready = reassemble(got);
    bool fin =
        (got->flags & TCP_FIN) && got->sequence + (uint32_t)got->size == tcp.expected + (uint32_t)ready;
    if (ready && tcp.broker_finished) {
        refuse(got);
        close_connection();
        return;
    }
    tcp.expected += (uint32_t)ready + fin;
    tcp.unacknowledged += ready;
    tcp.device_finished |= fin;

    /* The kernel acknowledges before the broker has read anything. */
    tcp.interactive &= in_order;
    if (!tcp.interactive || tcp.unacknowledged > SEGMENT_BYTES)
        send_segment(0, tcp.highest, 0);
    else if (tcp.ack_due_us == NEVER)
        tcp.ack_due_us = now_us + DELAYED_ACK_US;

    if ((ready || fin) && !tcp.broker_finished) {
        size_t reply = relay_exchange(incoming, ready, fin, outgoing + tcp.queued,
                                      sizeof outgoing - tcp.queued, &tcp.broker_finished);
        tcp.queued += reply;
        tcp.interactive |= reply > 0;
    }
    release(ready);
}

void peer_receive(const struct packet *packet) {
    struct segment got;
    if (!segment_parse(packet, &got))
        return;
    now_us = packet->arrival_us;
    bool known = tcp.state != CLOSED && memcmp(&got.ends, &tcp.ends, sizeof got.ends) == 0;
    if (got.flags & TCP_RST) {
        if (known)
            close_connection();
    } else if (!known) {
        (got.flags & TCP_SYN ? accept_connection : refuse)(&got);
    } else if (got.flags & TCP_SYN) {
        if (tcp.state == OPENING) {
            tcp.timed_since_us = NEVER;
            send_syn_ack();
        }
    } else {
        take_acknowledgement(&got);
        if (got.size || (got.flags & TCP_FIN))
            take_data(&got);
        if (tcp.state == OPEN)
            send_queued();
        if (tcp.device_finished && tcp.fin_acknowledged && tcp.ack_due_us == NEVER)
            close_connection();
    }
}

uint64_t peer_due_us(void) {
    return tcp.state == CLOSED ? NEVER : MIN(tcp.ack_due_us, tcp.resend_due_us);
}

void peer_expire(uint64_t time_us) {
    now_us = time_us;
    if (tcp.ack_due_us <= now_us) {
        tcp.interactive = false;
        send_segment(0, tcp.highest, 0);
        return;
    }
    tcp.timed_since_us = NEVER;
    if (tcp.state == OPEN) {
        tcp.timeout_us = MIN(2 * tcp.timeout_us, LONGEST_TIMEOUT_US);
        tcp.resend_due_us = NEVER;
        tcp.window_segments = 1;
        tcp.next = tcp.oldest + send_from(tcp.oldest);
    } else if (tcp.retries++ < SYN_ACK_RETRIES) {
        send_syn_ack();
    } else {
        close_connection();
    }
}
