/* One TCP connection. This is the only part of the core that knows lwIP. What returns false has called fail.
 */
#ifndef MQTLS_NET_H
#define MQTLS_NET_H

#include "deadline.h"

/* The address is in host order. */
bool net_open(uint32_t address, uint16_t port, struct deadline deadline);

/* Queues all the bytes. They leave when the send buffer is full, or at the next flush or read. */
bool net_write(const uint8_t *data, size_t size, struct deadline deadline);

/* Waits until every byte has left once or, if `acknowledged`, until the other end has them all. */
bool net_flush(bool acknowledged, struct deadline deadline);

/* Waits for at least one byte. 0 is a failure. */
size_t net_read(uint8_t *data, size_t size, struct deadline deadline);

/* A read would not have to wait: there are bytes, or the connection is over. */
bool net_readable(void);

/* Sends a FIN and waits for the other end's. At the deadline the connection is dropped. */
void net_close(struct deadline deadline);

/* Forgets the connection, with a RST if it is still open. */
void net_drop(void);

#endif
