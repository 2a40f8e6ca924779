/* The port's clock, sleep, memories and console. */
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "bench.h"

#define WATCHDOG_S 3 /* of the host's CPU */
#define CONSOLE_WAIT_MS 200
#define LONGEST_ARREARS_US 200000

struct draws bench_draws;
static uint64_t origin_us, paused_until_us;

void end(enum ending ending, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vdprintf(STDERR_FILENO, format, arguments);
    va_end(arguments);
    _exit(ending);
}

double bench_setting(const char *name) {
    const char *value = getenv(name);
    if (!value)
        end(RIG_FAULT, "the bench started this image without %s", name);
    return atof(value);
}

static uint64_t monotonic_us(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t bench_uptime_us(void) {
    return monotonic_us() - origin_us;
}

static void pause_until(uint64_t time_us) {
    struct timespec until = {(time_t)(time_us / 1000000), (long)(time_us % 1000000 * 1000)};
    if (time_us > monotonic_us())
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

void bench_pause_us(uint64_t span_us) {
    paused_until_us = MAX(paused_until_us, monotonic_us() - LONGEST_ARREARS_US) + span_us;
    pause_until(paused_until_us);
}

void bench_start_pauses(void) {
    paused_until_us = monotonic_us();
}

void bench_feed_watchdog(void) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = WATCHDOG_S}, NULL);
}

void board_compute(double instructions) {
    bench_pause_us((uint64_t)(instructions * bench_setting("instruction_us")));
}

static void announce(enum power power, uint32_t span_us) {
    double event[] = {monotonic_us() / 1e6, power, span_us / 1e6};
    if (write((int)bench_setting("power_fd"), event, sizeof event) != sizeof event)
        end(RIG_FAULT, "cannot record the power: %m");
}

uint32_t port_now_us(void) {
    return (uint32_t)bench_uptime_us();
}

void port_deep_sleep_us(uint32_t span_us) {
    announce(ASLEEP, span_us);
    _exit(SLEPT);
}

void port_wifi_doze(bool on) {
    announce(on ? IDLE : AWAKE, 0);
}

void port_mark_cycle(void) {
    draws_next_cycle(&bench_draws);
}

static bool moved(ssize_t done, size_t size) {
    return done == (ssize_t)size;
}

void port_rtc_read(void *data, size_t size) {
    if (size > PORT_RTC_BYTES || !moved(pread((int)bench_setting("rtc_fd"), data, size, 0), size))
        abort();
}

void port_rtc_write(const void *data, size_t size) {
    if (size > PORT_RTC_BYTES || !moved(pwrite((int)bench_setting("rtc_fd"), data, size, 0), size))
        abort();
}

void port_store_read(void *data, size_t size) {
    int flash = (int)bench_setting("flash_fd");
    if (size > PORT_STORE_BYTES || !moved(pread(flash, data, size, (off_t)bench_setting("store")), size))
        abort();
}

bool port_store_write(const void *data, size_t size) {
    int flash = (int)bench_setting("flash_fd");
    return size <= PORT_STORE_BYTES && moved(pwrite(flash, data, size, (off_t)bench_setting("store")), size);
}

/* A board returns at once. Hundreds of idle ones that did so here would keep the host busy. */
int port_console_read(void) {
    uint8_t byte;
    bool waiting = poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, CONSOLE_WAIT_MS) > 0;
    return waiting && read(STDIN_FILENO, &byte, 1) == 1 ? byte : -1;
}

/* The host has the bytes when a UART would have sent the last of them. */
void port_console_write(const char *text, size_t size) {
    bench_start_pauses();
    bench_pause_us((uint64_t)((double)size * 10e6 / bench_setting("baud")));
    if (!moved(write(STDOUT_FILENO, text, size), size))
        end(RIG_FAULT, "cannot write to the console: %m");
}

void port_entropy(void *data, size_t size) {
    if (!moved(getrandom(data, size, 0), size))
        end(RIG_FAULT, "no entropy: %m");
}

int main(void) {
    origin_us = (uint64_t)(bench_setting("clock_starts_s") * 1e6);
    bench_draws = (struct draws){.seed = bench_setting("seed"), .cycle = bench_setting("cycles_before")};
    bench_feed_watchdog();
    radio_start();
    paused_until_us = (uint64_t)(bench_setting("booted_s") * 1e6);
    pause_until(paused_until_us);
    mqtls_main();
    abort();
}
