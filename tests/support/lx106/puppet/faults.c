/* Ways to fail. A test finds the line of each by its comment. */
#include "puppet.h"

void *malloc(size_t size);
int send_frame(uint8_t *frame, size_t size);
void system_restart(void);
int wifi_rfid_locp_recv_open(void);

static volatile uint32_t kept;

APART void abort(void) {
    for (;;)
        continue;
}

APART void __assert_func(const char *file, int line, const char *function, const char *condition) {
    (void)file, (void)line, (void)function, (void)condition;
    abort();
}

APART void __attachInterrupt(void) {
    abort();
    kept = 1;
}

APART void reads_null(const uint32_t *null) {
    kept = *null; /* reads_null */
}

APART void reads_a_byte_of_flash(void) {
    kept = *(volatile uint8_t *)0x40201010; /* reads_a_byte_of_flash */
}

APART void divides(uint32_t zero) {
    kept = kept / zero; /* divides */
}

APART void spins(void) {
    while (kept == 0) /* spins */
        continue;
}

APART void aborts(void) {
    abort(); /* aborts */
}

APART void asserts(void) {
    __assert_func("/home/me/valve.c", 12, "asserts", "open < 3"); /* asserts */
}

APART void attaches(void) {
    __attachInterrupt(); /* attaches */
    kept = 1;
}

APART void overflows(void) { /* overflows */
    volatile uint8_t large[5000];
    large[kept] = 1;
    kept = large[0];
}

APART void allocates(void) {
    kept = (uint32_t)malloc(30000); /* allocates */
}

APART void restarts(void) {
    system_restart(); /* restarts */
    delay(1000);
}

APART void uses_rfid(void) {
    kept = wifi_rfid_locp_recv_open(); /* uses_rfid */
}

APART void floods(uint8_t *frame, size_t size) {
    for (int turn = 0; turn < 500; turn++) {
        for (int sent = 0; sent < 30; sent++)
            send_frame(frame, size);
        delay(1);
    }
}

/* The user's own, though it is named like the SDK's. */
APART int wifi_answer(void) {
    return 42;
}
