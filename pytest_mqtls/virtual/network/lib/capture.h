/* A pcap file of bare IP packets, dated in virtual time from the start of 1970. */
#ifndef MQTLS_CAPTURE_H
#define MQTLS_CAPTURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Adds to the file if there is one. Returns its descriptor, or -1 with errno set. */
int capture_open(const char *path);
bool capture_write(int file, uint64_t time_us, const void *packet, size_t size);

#endif
