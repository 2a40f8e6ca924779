/* When Linux sends a segment again: its estimate of the round trip, and the grain of its timers. */
#ifndef MQTLS_TIMING_H
#define MQTLS_TIMING_H

#include <stdbool.h>
#include <stdint.h>

#define LONGEST_TIMEOUT_US 120000000

struct timing {
    int64_t timeout_us; /* once doubled, it stays so until the next sample */
    int64_t trip_us;    /* smoothed; 0 before the first sample */
    int64_t deviation_us, peak_deviation_us, margin_us;
};

/* `remembered_us` is the round trip of the last connection that ended in order, or 0. */
void timing_start(struct timing *timing, int64_t remembered_us);
/* `ends_round` says that all which was in flight at the last such sample has now been acknowledged. */
void timing_sample(struct timing *timing, int64_t trip_us, bool ends_round);
void timing_back_off(struct timing *timing);

/* How long a timer that is set for this span takes, on average. */
uint64_t timer_takes_us(int64_t span_us);

#endif
