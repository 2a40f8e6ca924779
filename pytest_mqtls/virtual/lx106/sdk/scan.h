/* A scan for networks, which finds those whose names the firmware has let slip. */
#ifndef MQTLS_SCAN_H
#define MQTLS_SCAN_H

#include "guest.h"

extern const struct stand_in scan_stand_ins[];

void scan_reset(void);

#endif
