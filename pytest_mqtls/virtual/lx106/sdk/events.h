/* The Wi-Fi events, which the firmware's handler gets when the system next runs. */
#ifndef MQTLS_EVENTS_H
#define MQTLS_EVENTS_H

#include "guest.h"

enum wifi_event { EVENT_CONNECTED = 0, EVENT_DISCONNECTED = 1, EVENT_GOT_IP = 3, EVENT_MODE_CHANGED = 8 };

#define EVENT_INFO_BYTES 40

extern const struct stand_in event_stand_ins[];

void events_reset(void);
void events_post(enum wifi_event kind, const void *info, size_t size);
bool events_waiting(void);
/* Delivers one, or returns false. */
bool events_deliver(void);

#endif
