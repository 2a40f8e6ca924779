"""Edits to the firmware that `mqtls init` copies."""

from benchmarks.edits import Edit

PUBLISH = "publisher_publish(progress.index, deadline);"
LOGIN = 'cycle.stage = "login";'
TCP = 'cycle.stage = "tcp";'
CONNECT = "(publisher_usable() || connect_broker(deadline));"
DELIVER = "static void deliver_message(struct deadline deadline) {"
SLEEP = "    port_rtc_write(&progress, sizeof progress);\n"

LOGGING = """
for (int line = 0; line < 6; line++) {
    console_begin("debug");
    console_text("state", "connected-and-about-to-publish");
    console_unsigned("left_us", deadline_left_us(deadline));
    console_end();
}
"""
RETRIES = """
static bool connect_patiently(void) {
    for (int tried = 0; %s; tried++) {
        if (connect_broker(deadline_in(job.timeout_us)))
            return true;
        deadline_wait_out(deadline_in(SECOND_US));
    }
    return false;
}
"""
SELF_TEST = """
__attribute__((noinline)) static void self_test(void) {
    for (int pass = 0; pass < 40; pass++)
        if (crc_of(job.pool, sizeof job.pool - pass) == 0)
            fail("protocol", pass);
}
"""


def edit(name, file, *texts, causes=()):
    pairs = zip(texts[::2], texts[1::2], strict=True)
    return Edit(name, "starter", tuple((f"firmware/core/{file}", *pair) for pair in pairs), causes)


def pause(span_ms):
    return f"deadline_wait_out(deadline_in({span_ms} * MILLISECOND_US));\n"


def retries(name, condition, causes):
    patient = "(publisher_usable() || connect_patiently());"
    return edit(name, "workload.c", DELIVER, RETRIES % condition + DELIVER, CONNECT, patient, causes=causes)


REGRESSIONS = [
    edit("150 ms for a sensor to warm up", "workload.c", PUBLISH, pause(150) + PUBLISH, causes=("publish",)),
    edit("a 20 ms pause before the login", "workload.c", LOGIN, pause(20) + LOGIN, causes=("connect",)),
    edit(
        "a probe of the broker before connecting",
        "workload.c",
        TCP,
        TCP + "\nif (net_open(job.address, (uint16_t)job.port, deadline)) publisher_close(deadline);",
        causes=("connect",),
    ),
    edit(
        "a costlier curve",
        "tls.c",
        "1u << identity_curve_ids[job.curve]",
        "1u << BR_EC_secp384r1",
        causes=("connect",),
    ),
    edit("a longer topic", "publisher.c", '"mqtls/"', '"mqtls/building-7/floor-2/"'),
    edit("a skipped sleep", "workload.c", "        deep_sleep(left_us);", "(void)0;", causes=("sleep",)),
    edit("every message sent twice", "workload.c", PUBLISH, PUBLISH * 2),
    edit("one message in twenty dropped", "workload.c", PUBLISH, f"if (progress.index % 20 != 7) {PUBLISH}"),
    edit("debug logging left on", "workload.c", PUBLISH, LOGGING + PUBLISH, causes=("publish",)),
    edit(
        "a flash write at each wake",
        "workload.c",
        SLEEP,
        SLEEP + "port_store_write(&job, sizeof job);\n",
        causes=("publish",),
    ),
    edit(
        "the TLS session lost in sleep",
        "workload.c",
        "static void deep_sleep(uint32_t span_us) {",
        "static void deep_sleep(uint32_t span_us) {\nmemset(&progress.session, 0, sizeof progress.session);",
        causes=("connect",),
    ),
    edit(
        "a time-out half as long again",
        "workload.c",
        "(struct deadline){start_us, job.timeout_us}",
        "(struct deadline){start_us, job.timeout_us + job.timeout_us / 2}",
        causes=("connect",),
    ),
    edit("modem sleep left off", "workload.c", "port_wifi_doze(job.pattern == PATTERN_CO);", ""),
    edit(
        "no wait for the acknowledgement",
        "publisher.c",
        "    if (job.qos == 0)\n        return net_flush(job.wait_for_ack, deadline);",
        "    if (job.qos <= 1)\n        return net_flush(false, deadline);",
    ),
    edit("TLS buffers of twice the size", "tls.c", "#define RECORD_BYTES 2048", "#define RECORD_BYTES 4096"),
    retries("three tries to connect", "tried < 3", ("connect",)),
    retries("tries to connect without end", "", ()),
    edit("a new connection for each message", "workload.c", CONNECT, "connect_broker(deadline);"),
    edit(
        "a self-test at each wake",
        "workload.c",
        DELIVER,
        SELF_TEST + DELIVER + "\nself_test();",
        causes=("boot", "self_test", "crc_of"),
    ),
    edit("a large buffer on the stack", "publisher.c", "uint8_t filler[128];", "uint8_t filler[2048];"),
]

HARMLESS = [
    edit("a comment", "workload.c", DELIVER, "/* Joins, connects and publishes. */\n" + DELIVER),
    edit("a rename", "workload.c", "deliver_message", "send_reading"),
    edit("reordered fields", "workload.c", "uint32_t join_us, connect_us;", "uint32_t connect_us, join_us;"),
    edit("a limit that is never reached", "workload.c", "(30 * SECOND_US)", "(29 * SECOND_US)"),
    edit("a 1 ms pause", "workload.c", PUBLISH, pause(1) + PUBLISH),
    edit(
        "a new counter",
        "workload.c",
        DELIVER,
        "static volatile uint32_t attempts;\n" + DELIVER + "\nattempts++;",
    ),
]
