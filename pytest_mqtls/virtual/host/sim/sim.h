/* The simulator: a port of the firmware core, a lossy link, and the broker host's end of TCP.
 *
 * One process runs one job. Its settings are in the environment, the device's console is its standard input
 * and output, and what it observes goes to a file of its own. Times are microseconds since the job began.
 */
#ifndef MQTLS_SIM_H
#define MQTLS_SIM_H

#include "port.h"

#define NEVER UINT64_MAX
#define MTU_BYTES 576 /* gives the ESP8266's segments of 536 bytes */

/* How the process of one boot ends. All but the first also end the job. */
enum ending { SLEPT = 10, FINISHED = 0, RIG_FAULT = 20, FIRMWARE_FAILURE = 21 };
enum power { AWAKE, IDLE, ASLEEP };
enum direction { UP, DOWN };
enum stream { STREAM_UP = UP, STREAM_DOWN = DOWN, STREAM_JOIN, STREAM_ENTROPY, STREAM_COUNT };

extern struct settings {
    uint64_t seed, count, boot_us, delay_us, cycle_limit_us;
    double join_us, join_spread, loss, instruction_us;
    int observations, control;
    const char *broker_socket;
} settings;

/* Each boot is a process, so a deep sleep wipes everything but this. */
extern struct lasting {
    uint64_t now_us, cycle_start_us;
    uint64_t boots, marks, wire_bytes, console_bytes;
    uint64_t draws[STREAM_COUNT]; /* in this cycle */
    uint64_t packets[2], dropped[2];
    enum power power;
    uint8_t rtc[PORT_RTC_BYTES];
    uint8_t store[PORT_STORE_BYTES];
} * lasting;

/* main.c */
_Noreturn void end(enum ending ending, const char *format, ...) __attribute__((format(printf, 2, 3)));
void observe(const char *what, uint64_t first, uint64_t second);
void restart_watchdog(void);

/* draw.c: the n-th draw of a stream depends on the seed, the cycle and n alone. */
uint64_t draw_bits(enum stream stream);
double draw_uniform(enum stream stream);
double draw_normal(enum stream stream);

/* board.c */
_Noreturn void board_boot(void);
uint64_t board_uptime_us(void);
void board_advance_to(uint64_t time_us);
void board_set_power(enum power power);

/* radio.c */
void radio_start(void);

/* link.c */
struct packet {
    struct packet *next;
    uint64_t arrival_us;
    uint16_t size;
    uint8_t bytes[MTU_BYTES];
};

void link_send(enum direction direction, uint64_t time_us, const void *bytes, size_t size);
/* Runs the far side up to that time or, if listening, until a packet reaches the device. Returns when. */
uint64_t link_run(uint64_t until_us, bool listening);
/* The next packet that has reached the device, for the caller to free. */
struct packet *link_receive(void);
/* Lets all that the device has sent arrive. */
void link_land(void);

/* peer.c */
void peer_receive(const struct packet *packet);
uint64_t peer_due_us(void);
void peer_expire(uint64_t time_us);

/* relay.c */
void relay_prepare_boot(void);
bool relay_open(void);
/* Hands the bytes, and the FIN, to the broker. Returns all that it says to them; `closed` if it hung up. */
size_t relay_exchange(const uint8_t *data, size_t size, bool fin, uint8_t *reply, size_t room, bool *closed);
void relay_check_silence(void);
void relay_close(void);

#endif
