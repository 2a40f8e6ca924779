/* The host engine: a port of the firmware core that runs in virtual time, on the network library.
 *
 * One process runs one job. Its settings are in the environment, the device's console is its standard input
 * and output, and what it observes goes to a file of its own. Times are microseconds since the job began.
 */
#ifndef MQTLS_SIM_H
#define MQTLS_SIM_H

#include "../lib/network.h"
#include "model.h"

extern struct settings {
    uint64_t count, boot_us, cycle_limit_us;
    double join_us, join_spread, instruction_us, baud, flash_erase_us, flash_page_us;
    int observations;
} settings;

struct usage {
    uint64_t wire_bytes, console_bytes, flash_erases;
};

/* Each boot is a process, so a deep sleep wipes everything but this. */
extern struct lasting {
    uint64_t now_us, cycle_start_us;
    uint64_t boots, marks;
    struct usage used, used_before_cycle;
    struct network_history network;
    enum power power;
    uint8_t rtc[PORT_RTC_BYTES];
    uint8_t store[PORT_STORE_BYTES];
} * lasting;

/* main.c. Each boot gets a copy of the network as it was opened. */
extern struct network *network;
void check_network(void);
void observe(const char *what, uint64_t first, uint64_t second);
void restart_watchdog(void);

/* board.c */
_Noreturn void board_boot(void);
uint64_t board_uptime_us(void);
void board_advance_to(uint64_t time_us);
void board_set_power(enum power power);
_Noreturn void board_power_off(enum ending ending);

/* console.c */
void console_flush(void);

#endif
