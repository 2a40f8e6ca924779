/* The model of a join: a scan, perhaps a key, an association and perhaps DHCP. Which of them it takes, and
 * for how long, follows from what the firmware asked for and from what earlier wakes left behind.
 */
#ifndef MQTLS_JOIN_H
#define MQTLS_JOIN_H

#include "flash.h"

struct join_request {
    struct station_config login;
    bool has_bssid;
    void (*associated)(uint64_t dhcp_ticks);
    void (*found_nothing)(void);
};

void join_reset(void);
/* Begins when the system next runs. */
void join_start(const struct join_request *request);
void join_cancel(void);
/* The station has its address. */
void join_finished(void);

void join_set_channel(uint8_t channel);
uint8_t join_channel(void);
/* Of the access point, which is on whichever channel the firmware expects it. */
uint8_t join_access_point_channel(void);
/* The next scan cannot go straight to the access point's channel. */
void join_forget_channel(void);

bool same_login(const struct station_config *one, const struct station_config *other);

#endif
