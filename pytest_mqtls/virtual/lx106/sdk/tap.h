/* Listens to the start of each connection, for the timeline and to learn the login that logs must not show.
 * It reads plain MQTT from the packets, and MQTT under TLS from the buffers of the guest's TLS library.
 */
#ifndef MQTLS_TAP_H
#define MQTLS_TAP_H

#include "guest.h"
#include "packet.h"

extern const struct stand_in tap_stand_ins[];

void tap_reset(void);
void tap_sent(const struct ip_packet *tcp);
void tap_received(const struct ip_packet *tcp);

#endif
