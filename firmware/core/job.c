#include "job.h"

#include <string.h>

#include "console.h"
#include "crc.h"
#include "deadline.h"
#include "port.h"

#define FORMAT 2
#define LONGEST_US (3600u * SECOND_US)

_Static_assert(sizeof(struct job) <= PORT_STORE_BYTES, "the job must fit the store");

struct job job;

const char *const job_suites[] = {"none", "static-rsa", "ecdhe-rsa", "ecdhe-ecdsa"};
const char *const job_curves[] = {"none", "P-256", "X25519", "P-384"};
static const char *const patterns[] = {"ce", "co", "odp"};

static const char *const blob_names[BLOB_COUNT] = {
    "tag",        "ssid",      "wifi_password",  "username",    "password", "server_name",
    "trust_name", "trust_key", "trust_exponent", "certificate", "key"};

static const struct setting {
    const char *name;
    uint32_t *value;
    uint32_t highest;
    const char *const *words; /* NULL for a number */
} settings[] = {
    {"pattern", &job.pattern, PATTERN_ODP, patterns},
    {"count", &job.count, 999999, NULL},
    {"qos", &job.qos, 2, NULL},
    {"payload_bytes", &job.payload_bytes, 4096, NULL},
    {"period_us", &job.period_us, LONGEST_US, NULL},
    {"timeout_us", &job.timeout_us, LONGEST_US, NULL},
    {"wait_for_ack", &job.wait_for_ack, 1, NULL},
    {"address", &job.address, UINT32_MAX, NULL},
    {"port", &job.port, UINT16_MAX, NULL},
    {"suite", &job.suite, SUITE_ECDHE_ECDSA, job_suites},
    {"curve", &job.curve, CURVE_P384, job_curves},
    {"chain", &job.chain, 1, NULL},
    {"resume", &job.resume, 1, NULL},
    {"key_bits", &job.key_bits, 4096, NULL},
    {"trust_curve", &job.trust_curve, CURVE_P384, job_curves},
    {"server_curve", &job.server_curve, CURVE_P384, job_curves},
    {"date_s", &job.date_s, UINT32_MAX, NULL},
};

static uint32_t checksum(void) {
    return crc_of(&job.format, offsetof(struct job, pool) + job.pool_used - sizeof job.crc);
}

bool job_load(void) {
    port_store_read(&job, sizeof job);
    return job.format == FORMAT && job.pool_used <= JOB_POOL_BYTES && job.crc == checksum();
}

static bool parse_number(const char *text, uint32_t *value) {
    *value = 0;
    do {
        uint32_t digit = (uint32_t)(*text - '0');
        if (digit > 9 || *value > (UINT32_MAX - digit) / 10)
            return false;
        *value = *value * 10 + digit;
    } while (*++text);
    return true;
}

static bool set(const struct setting *setting, const char *text) {
    uint32_t value = 0;
    if (setting->words) {
        while (value <= setting->highest && strcmp(setting->words[value], text) != 0)
            value++;
    } else if (!parse_number(text, &value)) {
        return false;
    }
    if (value > setting->highest)
        return false;
    *setting->value = value;
    return true;
}

/* Only the newest blob can grow. */
static bool append(enum blob blob, const char *hex) {
    if (job.blobs[blob].start == 0) {
        if (job.pool_used == JOB_POOL_BYTES)
            return false;
        job.blobs[blob].start = (uint16_t)job.pool_used++;
    }
    if (job.blobs[blob].start + job_size(blob) + 1 != job.pool_used)
        return false;
    for (; *hex; hex += 2) {
        int high = console_hex_digit(hex[0]), low = console_hex_digit(hex[1]);
        if (high < 0 || low < 0 || job.pool_used == JOB_POOL_BYTES)
            return false;
        job_bytes(blob)[job.blobs[blob].size++] = (uint8_t)(high << 4 | low);
        job.pool_used++;
    }
    return true;
}

/* NULL, or what is wrong. That is always one of our own words: nothing that the host sent is echoed. */
static const char *take_field(const char *name, const char *value) {
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        if (strcmp(name, settings[i].name) == 0)
            return set(&settings[i], value) ? NULL : settings[i].name;
    for (enum blob blob = 0; blob < BLOB_COUNT; blob++)
        if (strcmp(name, blob_names[blob]) == 0)
            return append(blob, value) ? NULL : blob_names[blob];
    return "field";
}

static const char *take_fields(char *fields) {
    const char *wrong = NULL;
    while (*fields && !wrong) {
        char *value = console_word(&fields, ' ');
        const char *name = console_word(&value, '=');
        wrong = take_field(name, value);
    }
    return wrong;
}

static const char *store(void) {
    if (job_size(BLOB_TAG) != JOB_TAG_BYTES || job.count == 0 || job.period_us == 0 || job.timeout_us == 0 ||
        (job.suite != SUITE_NONE && job_size(BLOB_TRUST_KEY) == 0))
        return "incomplete";
    job.crc = checksum();
    return port_store_write(&job, sizeof job) && job_load() ? NULL : "store";
}

static void clear(void) {
    memset(&job, 0, sizeof job);
    job.format = FORMAT;
    job.pool_used = 1; /* the empty text that every absent blob points to */
}

static void banner(void) {
    console_begin("ready");
    console_end();
}

/* Lines are numbered from 0, so a lost one is noticed and a repeated one does no harm. True after `run`. */
static bool obey(char *record, uint32_t *expected) {
    const char *kind = console_word(&record, ' ');
    if (strcmp(kind, "hello") == 0)
        banner();
    bool run = strcmp(kind, "run") == 0;
    uint32_t line;
    if ((!run && strcmp(kind, "job") != 0) || strcmp(console_word(&record, '='), "line") != 0 ||
        !parse_number(console_word(&record, ' '), &line))
        return false;

    if (line == 0) {
        clear();
        *expected = 0;
    }
    const char *wrong = NULL;
    if (line == *expected)
        wrong = run ? store() : take_fields(record);
    else if (run || *expected == 0 || line != *expected - 1)
        wrong = "order";
    *expected = wrong ? 0 : line + 1;

    console_begin(wrong ? "refused" : "ok");
    console_unsigned("line", line);
    if (wrong)
        console_text("why", wrong);
    console_end();
    return run && !wrong;
}

void job_receive(void) {
    static struct console_reader reader;
    uint32_t expected = 0;
    banner();
    for (;;) {
        int byte = port_console_read();
        if (byte < 0) {
            port_wait_us(MILLISECOND_US);
            continue;
        }
        char *record = console_feed(&reader, (uint8_t)byte);
        if (record && obey(record, &expected))
            return;
    }
}
