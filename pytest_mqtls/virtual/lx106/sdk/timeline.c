#include "timeline.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "guest.h"
#include "power.h"
#include "wire.h"

void timeline_step(const char *kind, const char *format, ...) {
    char detail[300];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);
    power_report();
    wire_put("event %" PRIu64 " %s", now_us(), kind);
    wire_put_bytes(detail, strlen(detail));
    wire_end();
}

void timeline_clue(const char *kind, uint32_t value) {
    wire_put("clue %s %" PRIu32, kind, value);
    wire_end();
}

void timeline_secret(const void *text, size_t size) {
    wire_put("secret");
    wire_put_bytes(text, size);
    wire_end();
}

void timeline_put_backtrace(const struct chip_backtrace *backtrace) {
    for (unsigned i = 0; i < backtrace->depth; i++)
        wire_put(" %" PRIu32, backtrace->frames[i]);
}
