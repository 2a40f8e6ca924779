/* TLS 1.2 as the job describes it, over net.h. What returns false or 0 has called fail. */
#ifndef MQTLS_TLS_H
#define MQTLS_TLS_H

#include "deadline.h"

/* What was negotiated. It is all that a later handshake needs in order to resume. */
struct tls_session {
    br_ssl_session_parameters parameters;
    uint8_t suite, curve; /* as job.h numbers them; 0 before the first handshake */
    bool resumed;
};

/* Offers the session if the job says to resume, and replaces it on success. */
bool tls_handshake(struct tls_session *session, struct deadline deadline);

/* Bytes gather in one record until it is full or tls_push hands it to TCP. */
bool tls_write(const uint8_t *data, size_t size, struct deadline deadline);
bool tls_push(struct deadline deadline);

size_t tls_read(uint8_t *data, size_t size, struct deadline deadline);
bool tls_readable(void);

/* Queues close_notify. Without it the broker forgets the session when TCP closes. */
void tls_close(struct deadline deadline);

#endif
