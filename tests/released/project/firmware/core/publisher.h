/* An MQTT 3.1.1 client that only publishes, on a connection that is open already. */
#ifndef MQTLS_PUBLISHER_H
#define MQTLS_PUBLISHER_H

#include "deadline.h"

/* CONNECT, and the CONNACK that accepts it. */
bool publisher_login(struct deadline deadline);

/* Sends the cycle's message, and waits for as much of an answer as the job asks. */
bool publisher_publish(uint32_t index, struct deadline deadline);

/* Answers what has come in since, such as the PUBREC of a message that timed out. */
void publisher_serve(struct deadline deadline);

/* Logged in, and not in the middle of a packet: the next message can follow. */
bool publisher_usable(void);

/* DISCONNECT if that is possible, then closes the connection. */
void publisher_close(struct deadline deadline);

#endif
