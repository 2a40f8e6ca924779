/* A port of the firmware core that runs in real time, as one process per boot. chip.py starts it. */
#ifndef MQTLS_BENCH_H
#define MQTLS_BENCH_H

#include "draws.h"
#include "model.h" /* the virtual rig's, whose cryptography and costs are used here too */

/* The same as a virtual device's with the same seed, in the same cycle. */
extern struct draws bench_draws;

/* From the environment. */
double bench_setting(const char *name);

/* Since the firmware's clock started. */
uint64_t bench_uptime_us(void);

/* Serves nothing meanwhile, like a CPU that computes. Each pause starts where the one before should have
 * ended, so that the time which a busy host takes between them is made up. */
void bench_pause_us(uint64_t span_us);
/* The next pause starts now. */
void bench_start_pauses(void);

void bench_feed_watchdog(void);

#endif
