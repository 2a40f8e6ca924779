/* Time limits that survive the wrap of the clock. */
#ifndef MQTLS_DEADLINE_H
#define MQTLS_DEADLINE_H

#include "port.h"

#define MILLISECOND_US 1000u
#define SECOND_US 1000000u

struct deadline {
    uint32_t start_us;
    uint32_t span_us;
};

static inline uint32_t since_us(uint32_t start_us) {
    return port_now_us() - start_us;
}

static inline struct deadline deadline_in(uint32_t span_us) {
    return (struct deadline){port_now_us(), span_us};
}

static inline uint32_t deadline_left_us(struct deadline deadline) {
    uint32_t spent_us = since_us(deadline.start_us);
    return spent_us < deadline.span_us ? deadline.span_us - spent_us : 0;
}

/* Waits until something may have happened. False, without waiting, once the time is up. */
static inline bool deadline_wait(struct deadline deadline) {
    uint32_t left_us = deadline_left_us(deadline);
    if (left_us > 0)
        port_wait_us(left_us);
    return left_us > 0;
}

static inline void deadline_wait_out(struct deadline deadline) {
    while (deadline_wait(deadline))
        continue;
}

#endif
