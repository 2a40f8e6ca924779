#include "pause.h"

#include "guest.h"

static void (*pause_now)(void);
static uint64_t due;
static unsigned wanted;
static enum stop reason;

static void fire(struct chip *running, void *context) {
    (void)running, (void)context;
    pause_now();
}

static struct chip_event event = {.fire = fire};

void pause_on(void (*pause)(void)) {
    pause_now = pause;
}

void pause_plan(uint64_t at, unsigned stops) {
    due = at;
    wanted = stops;
    reason = STOP_NONE;
    pause_rearm();
}

void pause_for(enum stop stop, uint64_t at) {
    if (wanted & stop && at <= due) {
        due = at;
        reason = stop;
        pause_rearm();
    }
}

void pause_rearm(void) {
    chip_schedule(chip, &event, due);
}

uint64_t pause_due(void) {
    return due;
}

enum stop pause_reason(void) {
    return reason;
}
