"""Runs a scenario's handshakes in QEMU, against a real broker."""

import socket
import struct
import subprocess
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pytest_mqtls.drivers.device.console import Parser, Record
from pytest_mqtls.drivers.device.failures import in_words
from pytest_mqtls.drivers.device.job import Job
from pytest_mqtls.errors import FirmwareFailure, RigFault
from pytest_mqtls.roles import Endpoint
from pytest_mqtls.system.processes import child, program
from pytest_mqtls.workloads.scenario import MAX_PAYLOAD_BYTES, Scenario, Tls

# With -icount the core's cycle counter advances by the same step for every instruction, and for nothing else.
_QEMU_OPTIONS = "-M sim -cpu lx106 -nodefaults -display none -semihosting -icount shift=5,sleep=off"
_LIMIT_S = 120


@dataclass(frozen=True)
class Stage:
    instructions: float
    units: Counter[str]
    """By operation: how many of them, or how many bytes."""
    spent: Counter[str]
    """By operation: instructions."""
    tls_stack_bytes: int
    main_stack_bytes: int


@dataclass(frozen=True)
class Run:
    connect: Stage
    """The handshake and the MQTT login."""
    publish: Stage


def emulate(elf: Path, endpoint: Endpoint, tls: Tls, payload_bytes: int = MAX_PAYLOAD_BYTES) -> Run:
    """A resumed handshake comes after a full one, which is not counted."""
    job = Job(
        Scenario("co", tls=tls, payload_bytes=payload_bytes), 1 + tls.resume, endpoint, address="0.0.0.0"
    )
    records = _console(elf, endpoint, job)
    [clock] = [record for record in records if record.kind == "clock"]
    per_tick = clock.number("instructions") / clock.number("ticks")
    stages, used = {}, []
    for record in records:
        if record.kind == "used":
            used.append(record)
        elif record.kind == "stage":
            stages[record.fields["stage"]] = _stage(record, used, per_tick)
            used = []
    last = records[-1].fields
    agreed = (last["suite"], last["curve"], last["resumed"] == "1")
    if agreed != (tls.suite, "none" if tls.suite == "static-rsa" else tls.curve, tls.resume):
        raise RigFault(f"asked for {tls}, the broker agreed to {agreed} (suite, curve, resumed)")
    return Run(stages["connect"], stages["publish"])


def _console(elf: Path, endpoint: Endpoint, job: Job) -> list[Record]:
    argv = [program("qemu-system-xtensa", "qemu-system-misc"), *_QEMU_OPTIONS.split(), "-kernel", str(elf)]
    with ExitStack() as stack:
        files = []
        for _ in range(job.count):
            connection = stack.enter_context(socket.socket(socket.AF_UNIX))
            connection.connect(str(endpoint.unix_socket))
            files.append(connection.fileno())
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        qemu = stack.enter_context(child(argv, pass_fds=files, **pipes))
        given = b"".join(job.lines).rstrip() + struct.pack(f"<{job.count}i", *files)
        try:
            output, complaint = qemu.communicate(given, _LIMIT_S)
        except subprocess.TimeoutExpired:
            raise FirmwareFailure(f"{job.scenario.tls} hung or crashed: QEMU ran for {_LIMIT_S} s") from None
    records = Parser().feed(output)
    if records and records[-1].kind == "failed":
        raise FirmwareFailure(f"{job.scenario.tls} failed in QEMU: {in_words(records[-1])}")
    if qemu.returncode or not records:
        said = (output[-400:] + complaint).decode(errors="replace")
        raise RigFault(f"QEMU exited with status {qemu.returncode} during {job.scenario.tls}:\n{said}")
    return records


def _stage(record: Record, used: list[Record], per_tick: float) -> Stage:
    units: Counter[str] = Counter()
    spent: Counter[str] = Counter()
    for call in used:
        operation, amount = _operation(call)
        units[operation] += amount
        spent[operation] += call.number("ticks") * per_tick
    return Stage(
        record.number("ticks") * per_tick,
        units,
        spent,
        record.number("tls_stack"),
        record.number("main_stack"),
    )


def _operation(call: Record) -> tuple[str, float]:
    use = call.fields["use"]
    if "bytes" in call.fields:
        return f"{use}_byte", call.number("bytes")
    if "bits" in call.fields:
        return f"rsa{call.number('bits')}_{use}", 1
    # A key agreement is two multiplications.
    return f"{call.fields['curve'].lower().replace('-', '')}_{use}", 0.5 if use == "ecdh" else 1
