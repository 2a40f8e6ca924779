"""Small edits to the firmware, as a pull request would make them: (file, old text, new text)."""

_PUBLISH = "publisher_publish(progress.index, deadline);"
_PAUSE = "for (struct deadline pause = deadline_in({} * MILLISECOND_US); deadline_wait(pause);) {{}}\n"


def pause_before_publishing(ms):
    return ("workload.c", _PUBLISH, _PAUSE.format(ms) + _PUBLISH)


SKIP_THE_PUBLISH = ("workload.c", _PUBLISH, "")
LONGER_TOPIC = ("publisher.c", '"mqtls/"', '"mqtls/building-7/floor-2/"')
CRASH = ("workload.c", _PUBLISH, "*(volatile int *)0 = 1;")
NEVER_LOG_IN = ("workload.c", "if (!publisher_login(deadline))", "if (deadline.span_us)")


def apply(project, change):
    file, old, new = change
    project.edit(f"firmware/core/{file}", old, new)


def pause(project):
    """900 ms before the publish, which costs 30% more energy."""
    apply(project, pause_before_publishing(900))
