/* Whom the device trusts, and who it says it is. */
#ifndef MQTLS_IDENTITY_H
#define MQTLS_IDENTITY_H

#include "port.h"

/* BearSSL's number for each of job.h's curves. */
extern const uint8_t identity_curve_ids[];

void identity_configure(br_ssl_client_context *client);

#endif
