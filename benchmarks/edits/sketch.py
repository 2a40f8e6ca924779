"""Edits to the sensor in tests/support/sensor, which runs on the emulated chip."""

from benchmarks.edits import Edit

# The settings of sensor.c that each base starts from.
BASES = {
    "sleeper": {},
    "tuned sleeper": {"USE_TLS": True, "CPU_MHZ": 160, "STATIC_ADDRESS": True},
    "mains sensor": {"REST": "STAY_CONNECTED", "PERIOD_S": 60},
}

MEASURE = "static int measure(void) {"
LEVEL = "    if (REPORTS)\n        mqtls_number"
DISCONNECT = "    mqtt_disconnect();\n"
SMOOTHING = """
__attribute__((noinline)) static int smooth(int level) {
    volatile double estimate = 0;
    for (int step = 1; step < 3000; step++)
        estimate += (level - estimate) / step;
    return (int)estimate;
}
"""
VERBOSE_JSON = (
    r'"{\"level\":%d,\"unit\":\"cm\",\"device\":\"tank\",\"firmware\":\"1.4.2\",\"status\":\"ok\"}"'
)


def edit(name, *texts, base="sleeper", causes=()):
    pairs = zip(texts[::2], texts[1::2], strict=True)
    return Edit(name, base, tuple(("sensor.c", *pair) for pair in pairs), causes)


def setting(name, key, old, new, **more):
    return edit(name, f"#define {key} {old}\n", f"#define {key} {new}\n", **more)


REGRESSIONS = [
    setting("200 ms for the sensor to warm up", "WARM_UP_MS", 0, 200, causes=("measure",)),
    setting("a mean of 1,024 samples", "SAMPLES", 4, 1024, causes=("read_level",)),
    setting("debug logging left on", "LOG_LINES", 0, 8, causes=("measure",)),
    setting("settings saved at each wake", "SAVES_EVERY_WAKES", 0, 1, causes=("setup",)),
    setting("settings saved at every tenth wake", "SAVES_EVERY_WAKES", 0, 10),
    setting("30 s to wait for the access point", "JOIN_LIMIT_MS", 10000, 30000, causes=("join",)),
    setting("15 s to wait for the broker", "BROKER_LIMIT_MS", 5000, 15000, causes=("connect",)),
    setting("three tries to connect", "TRIES", 1, 3, causes=("connect",)),
    edit("tries to connect without end", "tried < TRIES;", ";"),
    edit(
        "no sleep after a failure",
        "    if (!connect())\n        return;",
        "    if (!connect())\n        for (;;)\n            delay(1000);",
    ),
    setting("a larger buffer on the heap", "HISTORY_BYTES", 256, 4096),
    edit(
        "a table in static RAM",
        MEASURE,
        "static volatile short table[1024];\n" + MEASURE + "\ntable[memory.wakes % 1024] = 1;",
    ),
    edit("a large buffer on the stack", "char payload[32];", "char payload[1024];"),
    edit("a wordier payload", "payload[32]", "payload[96]", r'"{\"level\":%d}"', VERBOSE_JSON),
    edit("500 ms to let the message out", DISCONNECT, "delay(500);\n" + DISCONNECT, causes=("report_once",)),
    edit("sleep without disconnecting", DISCONNECT, ""),
    setting("a period of 30 s for 300", "PERIOD_S", 300, 30),
    edit(
        "smoothing in floating point",
        MEASURE,
        SMOOTHING + MEASURE,
        LEVEL,
        "level = smooth(level);\n" + LEVEL,
        causes=("smooth",),
    ),
    edit(
        "a status line before sleep, at 9600 baud",
        "serial_begin(115200)",
        "serial_begin(9600)",
        "        report_once();\n",
        '        report_once();\nserial_printf("done, and going to sleep for %d s\\n", PERIOD_S);\n',
        causes=("setup",),
    ),
    setting("back to 80 MHz", "CPU_MHZ", 160, 80, base="tuned sleeper", causes=("connect", "tls")),
    setting("back to DHCP", "STATIC_ADDRESS", "true", "false", base="tuned sleeper", causes=("join", "dhcp")),
    setting("32 bytes leaked for each reading", "LEAKED_BYTES", 0, 32, base="mains sensor"),
    setting("a keep-alive of 5 s", "KEEP_ALIVE_S", 15, 5, base="mains sensor"),
    edit("a loop that hardly rests", "    }\n    delay(100);", "    }\n    delay(1);", base="mains sensor"),
]

HARMLESS = [
    edit("a comment", MEASURE, "/* In centimetres. */\n" + MEASURE),
    edit("a rename", "report_once", "send_reading"),
    edit("a reworded log line", "logging in as %s with %s", "Logging in as %s, with %s."),
    edit("another calibration", "return sum / samples;", "return sum / samples * 98 / 100;"),
    edit("a range check", LEVEL, "if (level > 1023) { level = 1023; }\n" + LEVEL),
    edit("reordered set-up", "    count_wake();\n", "", "    serial_begin(", "count_wake();\nserial_begin("),
    edit("a helper kept out of line", MEASURE, "__attribute__((noinline)) " + MEASURE, base="tuned sleeper"),
    setting("8 samples for 4", "SAMPLES", 4, 8, base="mains sensor"),
]
