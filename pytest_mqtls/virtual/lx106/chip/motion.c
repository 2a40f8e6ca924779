#include "motion.h"

#include <math.h>

#include "chip.h"

#define SLOW_PER_TICK (2.0 / TICKS_PER_MS)
#define SLOW_PER_LAP (1.0 / 16)
#define FASTEST_PER_LAP 1e9
#define HAIR 1e-9 /* less than a tick of the slowest clock, and more than a double's rounding */

static bool is_linear(struct motion motion) {
    return motion.kind == COUNTING || motion.kind == TICKING;
}

static bool is_slow(struct motion motion) {
    return is_linear(motion) && fabs(motion.rate) <= (motion.kind == TICKING ? SLOW_PER_TICK : SLOW_PER_LAP);
}

static bool counts_evenly(struct motion motion) {
    return motion.kind == COUNTING && motion.rate == floor(motion.rate);
}

/* The x at which a linear motion leaves that range. */
static double exit_from(struct motion motion, double below, double above) {
    if (motion.rate > 0)
        return (above + 1 - motion.fraction - HAIR) / motion.rate;
    return (below + motion.fraction + HAIR / 2) / -motion.rate;
}

static struct motion unknown(bool inherited) {
    return (struct motion){.kind = UNKNOWN, .inherited = inherited};
}

void lx_keep_within(struct horizon *horizon, struct motion motion, uint64_t below, uint64_t above) {
    switch (motion.kind) {
    case COUNTING:
        if (counts_evenly(motion))
            horizon->laps =
                fmin(horizon->laps, floor((double)(motion.rate > 0 ? above : below) / fabs(motion.rate)) + 1);
        else
            horizon->laps = fmin(horizon->laps, exit_from(motion, (double)below, (double)above));
        break;
    case TICKING:
        horizon->ticks = fmin(horizon->ticks, exit_from(motion, (double)below, (double)above));
        break;
    case WOBBLING:
        if (!(motion.rate > 0 ? above : below))
            horizon->ticks = fmin(horizon->ticks, motion.fraction);
        break;
    case WOBBLING_FINELY:
        if (!below || !above)
            horizon->laps = 0;
        break;
    case UNKNOWN:
        horizon->laps = 0;
        break;
    default:
        break;
    }
}

struct motion lx_blurred(struct horizon *horizon, struct motion motion) {
    if (motion.kind != STILL && motion.kind != WOBBLING && !is_slow(motion))
        return unknown(motion.inherited);
    lx_keep_within(horizon, motion, 0, 0);
    return (struct motion){.kind = STILL};
}

void lx_hold(struct horizon *horizon, struct motion motion) {
    lx_keep_within(horizon, lx_blurred(horizon, motion), 0, 0);
}

struct motion lx_negated(struct motion motion) {
    motion.rate = -motion.rate;
    if (is_linear(motion) && !counts_evenly(motion))
        motion.fraction = fmax(1 - HAIR - motion.fraction, 0);
    return motion;
}

static struct motion distance(struct motion a, struct motion b) {
    struct motion wobble = {.kind = WOBBLING_FINELY, .inherited = a.inherited || b.inherited};
    if (is_slow(a)) {
        wobble.kind = WOBBLING;
        wobble.rate = a.fraction + b.fraction > 1 - 2 * HAIR ? 1 : -1;
        wobble.fraction = fmin(exit_from(a, 0, 0), exit_from(b, 0, 0));
    }
    return wobble;
}

static struct motion counted_together(struct motion even, struct motion other) {
    other.rate += even.rate;
    other.inherited |= even.inherited;
    if (fabs(other.rate) > FASTEST_PER_LAP)
        return unknown(other.inherited);
    return other.rate == 0 ? (struct motion){.kind = STILL} : other;
}

struct motion lx_sum(struct horizon *horizon, struct motion a, struct motion b) {
    if (a.kind == STILL || b.kind == STILL)
        return a.kind == STILL ? b : a;
    if (a.kind == TICKING && b.kind == TICKING && a.rate == -b.rate)
        return distance(a, b);
    if (a.kind == COUNTING && b.kind == COUNTING && (counts_evenly(a) || counts_evenly(b)))
        return counts_evenly(a) ? counted_together(a, b) : counted_together(b, a);
    if (lx_blurred(horizon, a).kind == STILL)
        return b;
    if (lx_blurred(horizon, b).kind == STILL)
        return a;
    return unknown(a.inherited || b.inherited);
}

struct motion lx_product(struct horizon *horizon, struct motion motion, int32_t factor) {
    if (factor == 0)
        return (struct motion){.kind = STILL};
    if (factor == 1)
        return motion;
    if (!counts_evenly(motion) || fabs(motion.rate * factor) > FASTEST_PER_LAP)
        return lx_blurred(horizon, motion);
    motion.rate *= factor;
    motion.fraction = 0;
    return motion;
}

struct motion lx_quotient(struct horizon *horizon, struct motion motion, uint64_t remainder,
                          uint64_t divisor) {
    if (motion.kind == WOBBLING) {
        lx_keep_within(horizon, motion, remainder, divisor - 1 - remainder);
        return (struct motion){.kind = STILL};
    }
    if (is_linear(motion)) {
        motion.rate /= (double)divisor;
        motion.fraction = ((double)remainder + motion.fraction) / (double)divisor;
    }
    return motion;
}

uint32_t lx_growth(struct motion motion, uint64_t laps, uint64_t ticks) {
    if (counts_evenly(motion))
        return (uint32_t)((uint64_t)(int64_t)motion.rate * laps);
    if (!is_linear(motion))
        return 0;
    double x = (double)(motion.kind == COUNTING ? laps : ticks);
    return (uint32_t)(int64_t)floor(motion.fraction + motion.rate * x + HAIR / 2);
}
