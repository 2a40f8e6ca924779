#include "timing.h"

#include <stdlib.h>
#include <sys/param.h>

#define TICK_US 4000 /* Debian's kernel, at 250 Hz */
#define LEAST_MARGIN_US 200000
#define UNMEASURED_TIMEOUT_US 3000000
#define WHEEL_SLOTS 63
#define WHEEL_GEARING 8

static void set_timeout(struct timing *timing, int64_t span_us) {
    timing->timeout_us = MIN(roundup(span_us, TICK_US), LONGEST_TIMEOUT_US);
}

void timing_start(struct timing *timing, int64_t remembered_us) {
    *timing = (struct timing){0};
    int64_t margin_us = MAX(2 * remembered_us, LEAST_MARGIN_US);
    set_timeout(timing, remembered_us ? remembered_us + margin_us : UNMEASURED_TIMEOUT_US);
}

/* RFC 6298, but the margin rises at once, falls only by a quarter in each round, and has a floor. */
void timing_sample(struct timing *timing, int64_t trip_us, bool ends_round) {
    if (timing->trip_us == 0) {
        timing->trip_us = MAX(trip_us, 1);
        timing->deviation_us = 2 * trip_us;
        timing->margin_us = timing->peak_deviation_us = MAX(timing->deviation_us, LEAST_MARGIN_US);
    } else {
        int64_t error_us = trip_us - timing->trip_us, growth_us = llabs(error_us) - timing->deviation_us / 4;
        timing->trip_us += error_us / 8;
        /* A trip that is quicker than usual is little reason to wait longer. */
        timing->deviation_us += error_us < 0 && growth_us > 0 ? growth_us / 8 : growth_us;
        timing->peak_deviation_us = MAX(timing->peak_deviation_us, timing->deviation_us);
        timing->margin_us = MAX(timing->margin_us, timing->peak_deviation_us);
        if (ends_round) {
            timing->margin_us -= (timing->margin_us - timing->peak_deviation_us) / 4;
            timing->peak_deviation_us = LEAST_MARGIN_US;
        }
    }
    set_timeout(timing, timing->trip_us + timing->margin_us);
}

void timing_back_off(struct timing *timing) {
    set_timeout(timing, 2 * timing->timeout_us);
}

/* A timer fires at the end of its slot in a wheel, and the longer its span, the coarser the wheel. */
uint64_t timer_takes_us(int64_t span_us) {
    int64_t slot_us = TICK_US;
    while (span_us >= WHEEL_SLOTS * slot_us)
        slot_us *= WHEEL_GEARING;
    return (uint64_t)(span_us + slot_us / 2);
}
