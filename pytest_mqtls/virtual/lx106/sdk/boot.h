/* One life of the SDK: its start, its main loop, and its end in a deep sleep or a restart. */
#ifndef MQTLS_BOOT_H
#define MQTLS_BOOT_H

#include "guest.h"

/* As the guest's enum rst_reason. */
enum boot_reason { BOOT_POWER_ON = 0, BOOT_RESTART = 4, BOOT_FROM_DEEP_SLEEP = 5, BOOT_RESET_PIN = 6 };

/* A section of the image that lies in RAM. */
void boot_add_section(uint32_t address, const void *bytes, size_t size);
/* Installs every stand-in of the SDK's. */
void boot_install(void);

/* What the mask ROM and the boot loader take, before the guest's clock starts. */
uint64_t boot_loader_ticks(void);
/* Resets the chip, and runs it until it stops. */
const struct chip_stop *boot_and_run(enum boot_reason reason);
/* After END_DEEP_SLEEP: how long the firmware asked to sleep, or CHIP_NEVER. */
uint64_t boot_sleep_ticks(void);

/* As `quiet_until` of the chip's configuration. */
uint64_t boot_quiet_until(void *context, uint64_t limit);

#endif
