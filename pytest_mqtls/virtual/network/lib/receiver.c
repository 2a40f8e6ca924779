/* What the broker's host does with the device's bytes: puts them in order, and acknowledges them. */
#include <string.h>
#include <sys/param.h>

#include "parts.h"

#define DELAYED_ACK_US 40000

/* Files the segment's bytes, and returns how many are now in order. */
static size_t reassemble(struct connection *connection, const struct segment *got) {
    struct receiver *receiver = &connection->receiver;
    struct buffers *buffers = connection->buffers;
    for (size_t i = 0; i < got->size; i++) {
        uint32_t place = got->sequence + (uint32_t)i - receiver->expected;
        if (place < sizeof buffers->incoming) {
            buffers->incoming[place] = got->data[i];
            buffers->arrived[place] = true;
            receiver->held = MAX(receiver->held, place + 1);
        }
    }
    size_t ready = 0;
    while (ready < receiver->held && buffers->arrived[ready])
        ready++;
    return ready;
}

static void release(struct connection *connection, size_t size) {
    struct buffers *buffers = connection->buffers;
    size_t held = connection->receiver.held -= size;
    memmove(buffers->incoming, buffers->incoming + size, held);
    memmove(buffers->arrived, buffers->arrived + size, held);
    memset(buffers->arrived + held, 0, size);
}

static void acknowledge(struct connection *connection) {
    connection_send(connection, 0, connection->sender.highest, 0);
}

void receiver_take_data(struct connection *connection, const struct segment *got) {
    struct receiver *receiver = &connection->receiver;
    if (receiver->finished) {
        acknowledge(connection);
        return;
    }
    bool in_order = got->sequence == receiver->expected && receiver->held == 0;
    size_t ready = reassemble(connection, got);
    bool fin =
        (got->flags & FIN) && got->sequence + (uint32_t)got->size == receiver->expected + (uint32_t)ready;
    if (ready && connection->relay.hung_up) {
        connection_reset(connection, got);
        return;
    }
    receiver->expected += (uint32_t)ready + fin;
    receiver->unacknowledged += ready;
    receiver->finished = fin;

    /* The kernel acknowledges before the broker has read anything. */
    receiver->interactive &= in_order;
    if (!receiver->interactive || receiver->unacknowledged > connection->sender.segment_bytes)
        acknowledge(connection);
    else if (receiver->ack_due_us == NETWORK_NEVER)
        receiver->ack_due_us = connection->network->now_us + DELAYED_ACK_US;

    if ((ready || fin) && !connection->relay.hung_up) {
        size_t queued = connection->sender.queued;
        relay_exchange(connection, connection->buffers->incoming, ready, fin);
        receiver->interactive |= connection->sender.queued > queued;
    }
    release(connection, ready);
}

void receiver_expire(struct connection *connection) {
    connection->receiver.interactive = false;
    acknowledge(connection);
}
