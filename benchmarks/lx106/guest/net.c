/* net.h on sockets that the host has connected. After the job, the console gives the number of each. */
#include "net.h"

#include "failure.h"
#include "guest.h"

static int broker;

bool read_all(int file, void *data, size_t size) {
    for (size_t have = 0; have < size;) {
        int part = simcall(SIMCALL_READ, file, (uint8_t *)data + have, size - have);
        if (part <= 0)
            return false;
        have += (size_t)part;
    }
    return true;
}

bool net_open(uint32_t address, uint16_t port, struct deadline deadline) {
    (void)address, (void)port, (void)deadline;
    return read_all(0, &broker, sizeof broker) || fail("refused", 0);
}

bool net_write(const uint8_t *data, size_t size, struct deadline deadline) {
    (void)deadline;
    return simcall(SIMCALL_WRITE, broker, data, size) == (int)size || fail("reset", 0);
}

bool net_flush(bool acknowledged, struct deadline deadline) {
    (void)acknowledged, (void)deadline;
    return true;
}

/* BearSSL never asks beyond the end of a record. Waiting for all of it keeps host timing out of the count. */
size_t net_read(uint8_t *data, size_t size, struct deadline deadline) {
    (void)deadline;
    return read_all(broker, data, size) || fail("closed", 0) ? size : 0;
}

void net_close(struct deadline deadline) {
    (void)deadline;
    for (uint8_t byte; read_all(broker, &byte, 1);)
        continue;
}

void net_drop(void) {
}
