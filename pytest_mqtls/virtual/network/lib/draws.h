/* Seeded chance. The n-th draw of a stream depends on the seed, the cycle and n alone, so two builds on one
 * seed meet the same luck in each cycle, whatever either did in the cycles before.
 */
#ifndef MQTLS_DRAWS_H
#define MQTLS_DRAWS_H

#include <stdint.h>

/* A stream's number is part of every figure: add new ones at the end. */
enum stream {
    STREAM_LOSS_UP,
    STREAM_LOSS_DOWN,
    STREAM_JOIN,
    STREAM_ENTROPY,
    STREAM_JITTER_UP,
    STREAM_JITTER_DOWN,
    STREAM_ENGINE, /* this and the rest are for an engine's own use */
    STREAM_COUNT = 16
};

struct draws {
    uint64_t seed, cycle;
    uint64_t taken[STREAM_COUNT]; /* in this cycle */
};

void draws_next_cycle(struct draws *draws);
uint64_t draw_bits(struct draws *draws, enum stream stream);
/* From 0, and below 1. */
double draw_uniform(struct draws *draws, enum stream stream);
double draw_normal(struct draws *draws, enum stream stream);

#endif
