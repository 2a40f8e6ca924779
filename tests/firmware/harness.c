/* Runs one part of the core alone: standard input is what it receives, and standard output what it does. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "console.h"
#include "failure.h"
#include "job.h"
#include "net.h"
#include "publisher.h"
#include "tls.h"

static uint32_t now_us;
static uint8_t store[PORT_STORE_BYTES];

uint32_t port_now_us(void) {
    return now_us;
}

void port_wait_us(uint32_t at_most_us) {
    now_us += at_most_us < 700 ? at_most_us : 700;
}

void port_store_read(void *data, size_t size) {
    memcpy(data, store, size);
}

bool port_store_write(const void *data, size_t size) {
    memcpy(store, data, size);
    return true;
}

int port_console_read(void) {
    int byte = getchar();
    if (byte == EOF)
        exit(0);
    return byte;
}

void port_console_write(const char *text, size_t size) {
    fwrite(text, 1, size, stdout);
}

/* The network hands over a byte at a time, and the end of the input is silence. */
size_t net_read(uint8_t *data, size_t size, struct deadline deadline) {
    if (size > 0 && fread(data, 1, 1, stdin) == 1)
        return 1;
    deadline_wait_out(deadline);
    return fail("timeout", 0);
}

bool net_write(const uint8_t *data, size_t size, struct deadline deadline) {
    return fwrite(data, 1, size, stdout) == size;
}

bool net_flush(bool acknowledged, struct deadline deadline) {
    return true;
}

static void show_records(void) {
    static struct console_reader reader;
    for (;;) {
        const char *record = console_feed(&reader, (uint8_t)port_console_read());
        if (record)
            puts(record);
    }
}

static void write_records(void) {
    char text[300];
    long long number;
    while (scanf("%299s %lld", text, &number) == 2) {
        console_begin("sample");
        console_text("text", text);
        if (number < 0)
            console_signed("number", (int32_t)number);
        else
            console_unsigned("number", (uint32_t)number);
        console_end();
    }
}

static void show_job(void) {
    job_receive();
    memset(&job, 0xff, sizeof job);
    if (!job_load())
        exit(1);
    printf("period_us %u\n", (unsigned)job.period_us);
    for (enum blob blob = 0; blob < BLOB_COUNT; blob++) {
        printf("blob ");
        for (size_t i = 0; i <= job_size(blob); i++)
            printf("%02x", job_bytes(blob)[i]);
        puts("");
    }
    store[offsetof(struct job, pool) + 1] ^= 1;
    printf("damaged %s\n", job_load() ? "loads" : "refused");
}

static void publish(uint32_t index) {
    job_receive();
    while (getchar() != '\n')
        continue;
    printf("packets\n");
    bool done = publisher_login(deadline_in(1000)) && publisher_publish(index, deadline_in(1000));
    fprintf(stderr, "%s %d %s", done ? "done" : failure.cause, (int)failure.code,
            publisher_usable() ? "usable" : "spoilt");
}

static void wait_from(uint32_t start_us) {
    now_us = start_us;
    deadline_wait_out(deadline_in(10000));
    printf("%u", (unsigned)since_us(start_us));
}

int main(int count, char **words) {
    uint32_t number = count > 2 ? (uint32_t)strtoul(words[2], NULL, 10) : 0;
    if (strcmp(words[1], "read") == 0)
        show_records();
    if (strcmp(words[1], "write") == 0)
        write_records();
    if (strcmp(words[1], "job") == 0)
        show_job();
    if (strcmp(words[1], "publish") == 0)
        publish(number);
    if (strcmp(words[1], "wait") == 0)
        wait_from(number);
    return 0;
}

/* The publisher's tests use no TLS. */
bool tls_write(const uint8_t *data, size_t size, struct deadline deadline) {
    abort();
}

bool tls_push(struct deadline deadline) {
    abort();
}

size_t tls_read(uint8_t *data, size_t size, struct deadline deadline) {
    abort();
}
