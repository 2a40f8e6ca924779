"""The generator's commands. Each answers in lines of JSON.

load                        reads a job, connects, says `connected`, waits for a line, and runs
tap ADDRESS PORT tls|plain  stands in a bridge's path
offer                       the suites and versions that this host has
"""

from __future__ import annotations

import gc
import json
import os
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

import paho.mqtt

from .job import Fault, Job, Target, Unsupported
from .publishers import Publishers
from .subscriber import Subscriber
from .tap import tap
from .wire import tls_context


def main() -> None:
    command, *arguments = sys.argv[1:]
    if command == "tap":
        tap(arguments[0], int(arguments[1]), arguments[2] == "tls")
    else:
        _answer(sys.stdout, {"load": _load, "offer": _offer}[command])


def _answer(stream: IO[str], work: Callable[[], dict[str, Any]]) -> None:
    """Ends the process, at once: the time until the exit is metered."""
    try:
        reply = work()
    except Unsupported as error:
        reply = {"unsupported": str(error)}
    except (Fault, OSError) as error:
        reply = {"fault": str(error)}
    with suppress(BrokenPipeError):  # The subscriber's, when the publishers have failed first.
        print(json.dumps(reply), file=stream, flush=True)
    os._exit(0)


def _offer() -> dict[str, Any]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ciphers("DEFAULT:!PSK:!SRP:!aDSS")
    return {
        "suites": [suite["name"] for suite in context.get_ciphers()],
        "versions": f"paho {paho.mqtt.__version__}, {' '.join(ssl.OPENSSL_VERSION.split()[:2])}",
    }


def _load() -> dict[str, Any]:
    fields = json.loads(sys.stdin.readline())
    job = Job(**{**fields, **{name: Target(**fields[name]) for name in ("publish_to", "subscribe_at")}})
    context = tls_context(job)
    subscriber, publishers = Subscriber(job, context), Publishers(job, context)
    subscriber.connect()
    subscriber.subscribe()
    publishers.connect()
    gc.freeze()
    (stop_in, stop_out), (progress_in, progress_out), (report_in, report_out) = (os.pipe() for _ in range(3))
    if os.fork() == 0:
        os.close(stop_out)
        os.read(stop_in, 1)
        _answer(os.fdopen(report_out, "w"), lambda: subscriber.run(stop_in, progress_out))
    os.close(progress_out)
    os.close(report_out)
    print(json.dumps({"connected": True}), flush=True)
    sys.stdin.readline()
    os.write(stop_out, b".")
    sending = publishers.run(progress_in)
    os.close(stop_out)
    receiving = json.loads(os.fdopen(report_in).readline() or '{"fault": "the subscriber died"}')
    if "fault" in receiving:
        raise Fault(receiving["fault"])
    return {
        "publishers": sending,
        "subscriber": receiving,
        "facts": [session.wire.facts for session in (*publishers.sessions, subscriber)],
        "connect_s": [session.connect_s for session in publishers.sessions],
        "round_trip_s": [session.round_trip_s for session in publishers.sessions],
    }
