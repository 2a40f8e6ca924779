#include "events.h"

#include <string.h>

static struct {
    uint32_t handler;
    struct event {
        enum wifi_event kind;
        uint8_t info[EVENT_INFO_BYTES];
    } queue[32];
    unsigned count;
} state;

void events_reset(void) {
    memset(&state, 0, sizeof state);
}

void events_post(enum wifi_event kind, const void *info, size_t size) {
    if (state.count == COUNT_OF(state.queue))
        return;
    struct event *event = &state.queue[state.count++];
    *event = (struct event){.kind = kind};
    memcpy(event->info, info, size);
}

bool events_waiting(void) {
    return state.count > 0;
}

bool events_deliver(void) {
    if (state.count == 0)
        return false;
    chip_poke(chip, SCRATCH_EVENT, 4, state.queue[0].kind);
    chip_write(chip, SCRATCH_EVENT + 4, state.queue[0].info, EVENT_INFO_BYTES);
    memmove(state.queue, state.queue + 1, --state.count * sizeof *state.queue);
    if (state.handler)
        CHIP_CALL(chip, state.handler, SCRATCH_EVENT);
    return true;
}

static void wifi_set_event_handler_cb(void) {
    state.handler = argument(0);
}

const struct stand_in event_stand_ins[] = {STAND_IN(wifi_set_event_handler_cb), NO_MORE_STAND_INS};
