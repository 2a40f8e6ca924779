"""Both ends of the console, on the same seeded streams."""

import random
import string
import zlib

import pytest

from pytest_mqtls.drivers.device.console import RECORD_BYTES, Parser, encode
from pytest_mqtls.errors import FirmwareFailure

VALUE_CHARACTERS = string.ascii_letters + string.digits + "._-"


def word(rng, characters, shortest, longest):
    return "".join(rng.choices(characters, k=rng.randint(shortest, longest)))


def any_record(rng):
    names = [word(rng, string.ascii_lowercase + "_", 1, 10) for _ in range(rng.randint(0, 6))]
    return word(rng, string.ascii_lowercase, 1, 8), {
        name: word(rng, VALUE_CHARACTERS, 0, 22) for name in names
    }


def noise(rng):
    line = encode(*any_record(rng)).rstrip()
    flipped = bytearray(line)
    flipped[rng.randrange(len(line))] ^= 1 << rng.randrange(8)
    return rng.choice(
        [
            b"",
            b"\r\n",
            rng.randbytes(rng.randint(1, 600)),
            line[: rng.randrange(len(line))] + b"\xff",
            line[: rng.randrange(len(line))],
            bytes(flipped),
            b"@mqtls1 " + b"a" * rng.randint(200, 600),
            b"@ *@@ *0",
        ]
    )


def noisy_stream(seed, count):
    rng = random.Random(seed)
    records = [any_record(rng) for _ in range(count)]
    return records, b"".join(noise(rng) + encode(*record).rstrip() for record in records) + noise(rng)


def sealed(body):
    return b"@%s*%08x\n" % (body, zlib.crc32(body))


def as_text(kind, fields):
    return " ".join([kind, *(f"{name}={value}" for name, value in fields.items())])


@pytest.mark.parametrize("longest_read", [1, 7, 300, 100_000])
def test_host_finds_every_record_in_any_split_and_noise(longest_read):
    records, stream = noisy_stream(longest_read, 400)
    rng, parser, found, at = random.Random(0), Parser(), [], 0
    while at < len(stream):
        size = rng.randint(1, longest_read)
        found += parser.feed(stream[at : at + size])
        at += size
    assert [(record.kind, record.fields) for record in found] == records


def test_firmware_finds_every_record_in_any_noise(harness):
    records, stream = noisy_stream(1, 3000)
    assert harness("read", given=stream).stdout.decode().splitlines() == [as_text(*each) for each in records]


def test_both_ends_draw_the_line_at_the_same_length(harness):
    longest, too_long = (
        sealed(b"mqtls1 a b=%s " % (b"c" * (size - 22))) for size in (RECORD_BYTES, RECORD_BYTES + 1)
    )
    assert len(longest) == RECORD_BYTES + 1
    assert [record.size_bytes for record in Parser().feed(too_long + longest)] == [len(longest)]
    assert harness("read", given=too_long + longest).stdout == longest[8:-11] + b"\n"


def test_host_reads_what_the_firmware_writes(harness):
    rng = random.Random(2)
    numbers = [0, -1, 2**32 - 1, -(2**31), *(rng.randrange(-(2**31), 2**32) for _ in range(300))]
    samples = [(word(rng, VALUE_CHARACTERS, 1, 260), number) for number in numbers]
    written = harness(
        "write", given="".join(f"{text} {number}\n" for text, number in samples).encode()
    ).stdout
    fitting = [
        each
        for each in samples
        if len("@mqtls1 sample text={} number={} *01234567".format(*each)) <= RECORD_BYTES
    ]
    assert 0 < len(fitting) < len(samples)
    assert [(record.fields["text"], record.number("number")) for record in Parser().feed(written)] == fitting


def test_another_version_is_named_by_the_host_and_ignored_by_the_firmware(harness):
    with pytest.raises(FirmwareFailure, match="console version 2"):
        Parser().feed(sealed(b"mqtls2 ready "))
    assert harness("read", given=sealed(b"mqtls2 hello ")).stdout == b""


@pytest.mark.parametrize("value", ["two words", "a@b", "a*b", "é", "x" * RECORD_BYTES])
def test_a_value_that_would_break_the_line_is_refused(value):
    with pytest.raises(ValueError, match="do not make"):
        encode("job", {"name": value})
