#include "publisher.h"

#include <string.h>

#include "failure.h"
#include "job.h"
#include "net.h"
#include "tls.h"

#define TOPIC_PREFIX "mqtls/"
#define CLIENT_PREFIX "mqtls-"
#define LEAST_KEEP_ALIVE_S 60

enum {
    CONNECT = 0x10,
    CONNACK = 0x20,
    PUBLISH = 0x30,
    PUBACK = 0x40,
    PUBREC = 0x50,
    PUBREL = 0x62,
    PUBCOMP = 0x70,
    DISCONNECT = 0xe0
};
enum { CLEAN_SESSION = 0x02, HAS_PASSWORD = 0x40, HAS_USERNAME = 0x80 };

/* All that a broker sends to a publisher has this shape. */
struct answer {
    uint8_t type;
    uint16_t value;
};

static bool usable;

/* The packet being written. After the first failure the rest is skipped, and end_packet says so. */
static struct {
    struct deadline deadline;
    bool sound;
} packet;

static void put(const void *data, size_t size) {
    packet.sound = packet.sound && (job.suite ? tls_write : net_write)(data, size, packet.deadline);
}

static void put_byte(uint32_t value) {
    put(&(uint8_t){(uint8_t)value}, 1);
}

static void put_pair(uint32_t value) {
    put((uint8_t[]){(uint8_t)(value >> 8), (uint8_t)value}, 2);
}

static void put_text(const char *text) {
    put(text, strlen(text));
}

static size_t optional_size(enum blob blob) {
    return job_size(blob) ? 2 + job_size(blob) : 0;
}

static void put_optional(enum blob blob) {
    if (job_size(blob)) {
        put_pair(job_size(blob));
        put(job_bytes(blob), job_size(blob));
    }
}

static void begin_packet(uint32_t type, size_t size, struct deadline deadline) {
    packet.deadline = deadline;
    packet.sound = true;
    put_byte(type);
    for (; size > 127; size >>= 7)
        put_byte(size | 128);
    put_byte(size);
}

static bool end_packet(void) {
    bool sound = packet.sound && (!job.suite || tls_push(packet.deadline));
    usable = usable && sound;
    return sound;
}

/* Waiting in vain leaves the connection as it was; any other failure spoils it. */
static bool read_answer(struct answer *answer, struct deadline deadline) {
    uint8_t bytes[4];
    for (size_t have = 0, part; have < sizeof bytes; have += part) {
        part = (job.suite ? tls_read : net_read)(bytes + have, sizeof bytes - have, deadline);
        if (part == 0) {
            usable = usable && have == 0 && deadline_left_us(deadline) == 0;
            return false;
        }
    }
    *answer = (struct answer){bytes[0], (uint16_t)(bytes[2] << 8 | bytes[3])};
    bool expected = usable ? answer->type == PUBACK || answer->type == PUBREC || answer->type == PUBCOMP
                           : answer->type == CONNACK;
    if (!expected || bytes[1] != 2) {
        usable = false;
        return fail("protocol", bytes[0]);
    }
    if (answer->type != PUBREC)
        return true;
    begin_packet(PUBREL, 2, deadline);
    put_pair(answer->value);
    return end_packet() && net_flush(false, deadline);
}

bool publisher_login(struct deadline deadline) {
    static const uint8_t protocol[] = {0, 4, 'M', 'Q', 'T', 'T', 4};
    size_t id_size = strlen(CLIENT_PREFIX) + JOB_TAG_BYTES;
    /* Long enough that the messages alone keep the connection alive. */
    uint32_t keep_alive_s = LEAST_KEEP_ALIVE_S + job.period_us / SECOND_US * 2;

    usable = false;
    begin_packet(CONNECT,
                 sizeof protocol + 5 + id_size + optional_size(BLOB_USERNAME) + optional_size(BLOB_PASSWORD),
                 deadline);
    put(protocol, sizeof protocol);
    put_byte(CLEAN_SESSION | (job_size(BLOB_USERNAME) ? HAS_USERNAME : 0) |
             (job_size(BLOB_PASSWORD) ? HAS_PASSWORD : 0));
    put_pair(keep_alive_s);
    put_pair(id_size);
    put_text(CLIENT_PREFIX);
    put(job_bytes(BLOB_TAG), JOB_TAG_BYTES);
    put_optional(BLOB_USERNAME);
    put_optional(BLOB_PASSWORD);

    struct answer answer;
    if (!end_packet() || !read_answer(&answer, deadline))
        return false;
    uint8_t code = (uint8_t)answer.value;
    usable = code == 0;
    return usable || fail("connack", code);
}

static void put_topic(uint32_t index) {
    char digits[JOB_INDEX_DIGITS];
    for (int i = JOB_INDEX_DIGITS - 1; i >= 0; i--, index /= 10)
        digits[i] = (char)('0' + index % 10);
    put_text(TOPIC_PREFIX);
    put(job_bytes(BLOB_TAG), JOB_TAG_BYTES);
    put(digits, sizeof digits);
}

static void put_payload(void) {
    uint8_t filler[128];
    memset(filler, 'x', sizeof filler);
    for (size_t left = job.payload_bytes, part; left > 0; left -= part) {
        part = left < sizeof filler ? left : sizeof filler;
        put(filler, part);
    }
}

bool publisher_publish(uint32_t index, struct deadline deadline) {
    uint16_t id = (uint16_t)(index % UINT16_MAX + 1);
    size_t topic_size = strlen(TOPIC_PREFIX) + JOB_TAG_BYTES + JOB_INDEX_DIGITS;

    begin_packet(PUBLISH | job.qos << 1, 2 + topic_size + (job.qos ? 2 : 0) + job.payload_bytes, deadline);
    put_pair(topic_size);
    put_topic(index);
    if (job.qos)
        put_pair(id);
    put_payload();
    if (!end_packet())
        return false;
    if (job.qos == 0)
        return net_flush(job.wait_for_ack, deadline);

    struct answer answer;
    while (read_answer(&answer, deadline))
        if (answer.type == (job.qos == 1 ? PUBACK : PUBCOMP) && answer.value == id)
            return true;
    return false;
}

void publisher_serve(struct deadline deadline) {
    struct answer answer;
    while (usable && (job.suite ? tls_readable() : net_readable()) && read_answer(&answer, deadline))
        continue;
}

bool publisher_usable(void) {
    return usable;
}

void publisher_close(struct deadline deadline) {
    if (usable) {
        begin_packet(DISCONNECT, 0, deadline);
        if (end_packet() && job.suite)
            tls_close(deadline);
        net_close(deadline);
    }
    net_drop();
    usable = false;
}
