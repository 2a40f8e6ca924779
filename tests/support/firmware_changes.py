"""Small edits to the firmware, as a pull request would make them: (file, old text, new text)."""

_PUBLISH = "publisher_publish(progress.index, deadline);"
_LOGIN = 'cycle.stage = "login";'
_PAUSE = "for (struct deadline pause = deadline_in({} * MILLISECOND_US); deadline_wait(pause);) {{}}\n"


def pause_before_publishing(ms):
    return ("workload.c", _PUBLISH, _PAUSE.format(ms) + _PUBLISH)


SKIP_THE_PUBLISH = ("workload.c", _PUBLISH, "")
CRASH = ("workload.c", _PUBLISH, "*(volatile int *)0 = 1;")
NEVER_LOG_IN = ("workload.c", "if (!publisher_login(deadline))", "if (deadline.span_us)")

# Each with the metric that must be named.
HARMFUL = {
    "a 150 ms delay": (pause_before_publishing(150), "awake_time"),
    "a 20 ms pause before the login": (("workload.c", _LOGIN, _PAUSE.format(20) + _LOGIN), "connect_time"),
    "an extra round trip": (
        (
            "workload.c",
            'cycle.stage = "tcp";',
            'cycle.stage = "tcp";\n'
            "if (net_open(job.address, (uint16_t)job.port, deadline)) publisher_close(deadline);",
        ),
        "connect_time",
    ),
    "a costlier curve": (
        ("tls.c", "1u << identity_curve_ids[job.curve]", "1u << BR_EC_secp384r1"),
        "connect_time",
    ),
    "a longer topic": (("publisher.c", '"mqtls/"', '"mqtls/building-7/floor-2/"'), "wire_bytes"),
    "a skipped sleep": (
        ("workload.c", "        deep_sleep(left_us);", "        (void)0;"),
        "energy_per_cycle",
    ),
    "every message sent twice": (("workload.c", _PUBLISH, _PUBLISH * 2), "wire_bytes"),
    "one message in twenty dropped": (
        ("workload.c", _PUBLISH, f"if (progress.index % 20 != 7) {_PUBLISH}"),
        "delivered",
    ),
}

HARMLESS = {
    "a comment": (
        "workload.c",
        "static void hang_up(void) {",
        "/* Says goodbye. */\nstatic void hang_up(void) {",
    ),
    "a rename": ("workload.c", "deliver_message", "send_reading"),
    "a reordering": ("workload.c", "    uint32_t join_us, connect_us;", "    uint32_t connect_us, join_us;"),
    "a limit that is never reached": ("workload.c", "(30 * SECOND_US)", "(29 * SECOND_US)"),
    "a 1 ms delay": pause_before_publishing(1),
}


def apply(project, change):
    file, old, new = change
    project.edit(f"firmware/core/{file}", old, new)


def pause(project):
    """900 ms before the publish, which costs 30% more energy."""
    name, old, new = pause_before_publishing(900)
    project.edit(f"firmware/core/{name}", old, new)
