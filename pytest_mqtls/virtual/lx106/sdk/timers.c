#include "timers.h"

#include <string.h>

#define SHORTEST_TICKS (100 * TICKS_PER_US) /* the SDK's limit for a repeating timer */

/* In the guest's ETSTimer */
#define FUNCTION_OFFSET 12
#define ARGUMENT_OFFSET 16

struct timer {
    uint64_t due, period;
    uint32_t address; /* of the guest's ETSTimer, or 0 for a job */
    void (*job)(void);
};

static struct timer timers[512]; /* the earliest first */
static unsigned count;

static void remove_timer(uint32_t address, void (*job)(void)) {
    for (unsigned i = 0; i < count; i++) {
        if (timers[i].address == address && timers[i].job == job) {
            count--;
            memmove(&timers[i], &timers[i + 1], (count - i) * sizeof *timers);
            return;
        }
    }
}

static void arm(struct timer timer) {
    remove_timer(timer.address, timer.job);
    if (count == COUNT_OF(timers))
        chip_stop(chip, END_TOO_MANY_TIMERS);
    unsigned i = count++;
    for (; i > 0 && timers[i - 1].due > timer.due; i--)
        timers[i] = timers[i - 1];
    timers[i] = timer;
}

void timers_reset(void) {
    count = 0;
}

void timers_after(uint64_t ticks, void (*job)(void)) {
    arm((struct timer){.due = now() + ticks, .job = job});
}

void timers_cancel(void (*job)(void)) {
    remove_timer(0, job);
}

uint64_t timers_due(void) {
    return count ? timers[0].due : CHIP_NEVER;
}

uint64_t timers_guest_due(void) {
    for (unsigned i = 0; i < count; i++)
        if (!timers[i].job)
            return timers[i].due;
    return CHIP_NEVER;
}

bool timers_run(void) {
    if (timers_due() > now())
        return false;
    struct timer timer = timers[0];
    remove_timer(timer.address, timer.job);
    if (timer.job) {
        timer.job();
        return true;
    }
    if (timer.period) {
        timer.due = timer.due + timer.period > now() ? timer.due + timer.period : now() + timer.period;
        arm(timer);
    }
    CHIP_CALL(chip, chip_peek(chip, timer.address + FUNCTION_OFFSET, 4),
              chip_peek(chip, timer.address + ARGUMENT_OFFSET, 4));
    return true;
}

static void ets_timer_disarm(void) {
    remove_timer(argument(0), NULL);
}

static void ets_timer_setfn(void) {
    ets_timer_disarm();
    chip_poke(chip, argument(0) + FUNCTION_OFFSET, 4, argument(1));
    chip_poke(chip, argument(0) + ARGUMENT_OFFSET, 4, argument(2));
}

static void ets_timer_arm_new(void) {
    bool repeats = byte_argument(2), in_milliseconds = byte_argument(3);
    uint64_t ticks = later(argument(1) * (in_milliseconds ? TICKS_PER_MS : TICKS_PER_US), SHORTEST_TICKS);
    arm((struct timer){.due = now() + ticks, .period = repeats ? ticks : 0, .address = argument(0)});
}

const struct stand_in timer_stand_ins[] = {
    STAND_IN(ets_timer_setfn),  STAND_IN(ets_timer_arm_new),
    STAND_IN(ets_timer_disarm), {"ets_timer_done", ets_timer_disarm, 0, 0},
    GIVES(ets_timer_init, 0),   GIVES(system_timer_reinit, 0),
    NO_MORE_STAND_INS,
};
