/* Takes a job as the firmware does. For each cycle it connects, publishes, and reports what that took. */
#include <string.h>

#include "console.h"
#include "failure.h"
#include "guest.h"
#include "job.h"
#include "net.h"
#include "publisher.h"
#include "tls.h"

#define PAINT 0xa5
#define CALIBRATION_INSTRUCTIONS 1000000

extern uint8_t main_stack[], main_stack_top[], tls_stack[], tls_stack_top[];

/* Time stands still, so nothing times out. The host bounds the run. */
uint32_t port_now_us(void) {
    return 0;
}

void port_wait_us(uint32_t at_most_us) {
    (void)at_most_us;
    simcall(SIMCALL_EXIT, 1, NULL, 0); /* only an unfinished job waits */
}

static uint8_t store[PORT_STORE_BYTES];

void port_store_read(void *data, size_t size) {
    memcpy(data, store, size);
}

bool port_store_write(const void *data, size_t size) {
    memcpy(store, data, size);
    return true;
}

int port_console_read(void) {
    uint8_t byte;
    return read_all(0, &byte, 1) ? byte : -1;
}

void port_console_write(const char *text, size_t size) {
    simcall(SIMCALL_WRITE, 1, text, size);
}

/* The same in every run: the work of padding for static RSA depends on the bytes drawn. */
void port_entropy(void *data, size_t size) {
    static uint8_t draws;
    memset(data, ++draws, size);
}

void port_tls_call(void (*work)(void)) {
    call_on_stack(work, tls_stack_top);
}

static uint32_t stack_used(const uint8_t *bottom, const uint8_t *top) {
    while (bottom < top && *bottom == PAINT)
        bottom++;
    return (uint32_t)(top - bottom);
}

static struct tls_session session;
static const struct deadline never = {0, UINT32_MAX};

static bool connect(void) {
    return net_open(job.address, (uint16_t)job.port, never) && tls_handshake(&session, never) &&
           publisher_login(never);
}

static bool publish(void) {
    return publisher_publish(0, never);
}

static bool hang_up(void) {
    publisher_close(never);
    return true;
}

static void measure(const char *stage, bool (*work)(void)) {
    memset(tls_stack, PAINT, (size_t)(tls_stack_top - tls_stack));
    uint32_t start = ticks();
    bool worked = work();
    uint32_t spent = ticks() - start;

    report_operations();
    console_begin(worked ? "stage" : "failed");
    console_text("stage", stage);
    if (worked) {
        console_unsigned("ticks", spent);
        console_unsigned("tls_stack", stack_used(tls_stack, tls_stack_top));
        console_unsigned("main_stack", stack_used(main_stack, main_stack_top));
        console_text("suite", job_suites[session.suite]);
        console_text("curve", job_curves[session.curve]);
        console_unsigned("resumed", session.resumed);
    } else {
        console_text("error", failure.cause);
        console_signed("code", failure.code);
    }
    console_end();
    if (!worked)
        simcall(SIMCALL_EXIT, 1, NULL, 0);
}

int main(void) {
    memset(main_stack, PAINT, (size_t)(main_stack_top - main_stack) - 256);
    console_begin("clock");
    console_unsigned("instructions", CALIBRATION_INSTRUCTIONS);
    console_unsigned("ticks", ticks_of_instructions(CALIBRATION_INSTRUCTIONS));
    console_end();

    job_receive();
    for (uint32_t cycle = 0; cycle < job.count; cycle++) {
        measure("connect", connect);
        measure("publish", publish);
        measure("close", hang_up);
    }
    return simcall(SIMCALL_EXIT, 0, NULL, 0);
}
