"""No arguments and no frames can harm the engine. It runs under ASan and UBSan here."""

import random
from contextlib import suppress

import dpkt
import pytest

from pytest_mqtls.errors import RigFault
from pytest_mqtls.virtual.lx106.results import Crashed, Stop
from tests.support.lx106.puppet import booted, connect_packet, ip_packet, stand_in_names, udp_packet
from tests.support.virtual import SANITIZERS

pytestmark = pytest.mark.heavy

EDGES = [0, 1, 2, 3, 4, 15, 64, 191, 255, 1023, 2**16, 2**31, 2**32 - 1, 0x3FFFFFFC, 0x40201010, 0x60000000]
ANYWHERE = (198, 51, 100, 7)


@pytest.fixture(scope="module")
def sanitized(image):
    with booted(image, compiler_flags=[*SANITIZERS, "-O0", "-g0"], join_s=0.01) as puppet:
        yield puppet


def survives(puppet):
    """Whether the guest is still there to be told more."""
    try:
        return puppet.run(20_000, Stop.LINE).stopped == Stop.LINE
    except Crashed:
        return False
    except RigFault as fault:
        if "was ended" in str(fault) or "has stopped" in str(fault):
            raise
        return False


def test_stand_ins_with_random_arguments(sanitized):
    chance = random.Random(1)
    names = [name for name in stand_in_names() if name in sanitized.addresses]
    for name in chance.sample(names * 6, 6 * len(names)):
        choices = [chance.choice(EDGES), chance.choice(EDGES), chance.randbytes(120), "callback"]
        sanitized.begin(name, *chance.choices(choices, k=4))
        alive = survives(sanitized)
        if alive:
            sanitized.begin("delay", 1)
        if not (alive and survives(sanitized)):
            sanitized.engine.reset()
            with suppress(Crashed):
                sanitized.run(stop=Stop.LINE)
        sanitized.forget()
    sanitized.engine.power_on()
    sanitized.wake()
    assert sanitized.call("wifi_answer") == 42


def test_damaged_frames(sanitized):
    chance = random.Random(2)
    query = bytes(dpkt.dns.DNS(qd=[dpkt.dns.DNS.Q(name="a" * 60 + ".example")]))
    packets = [
        udp_packet(ANYWHERE, 53, query),
        udp_packet(ANYWHERE, 53, bytes(12) + b"\x3f" * 1400),
        udp_packet(ANYWHERE, 67, bytes(240) + b"\x0c\x02ab\x35\x01\x01"),
        udp_packet(ANYWHERE, 123, bytes(48)),
        ip_packet(ANYWHERE, dpkt.icmp.ICMP(type=8, data=bytes(1476))),
        ip_packet(ANYWHERE, dpkt.tcp.TCP(seq=0, flags=dpkt.tcp.TH_SYN)),
        ip_packet(ANYWHERE, dpkt.tcp.TCP(seq=1, flags=dpkt.tcp.TH_ACK, data=connect_packet())),
        dpkt.arp.ARP(spa=b"abcd"),
    ]
    sanitized.engine.power_on()
    sanitized.wake()
    sanitized.join()
    for packet in chance.choices(packets, k=400):
        frame = bytearray(bytes(12) + (b"\x08\x06" if packet is packets[-1] else b"\x08\x00") + bytes(packet))
        for _ in range(chance.randrange(3)):
            frame[chance.randrange(min(len(frame), 70))] = chance.choice([0, 1, 0x4F, 0x80, 0xFF])
        size = chance.choice([len(frame), len(frame), chance.randrange(len(frame)), 1590])
        assert sanitized.call("send_frame", bytes(frame), size) == 0
        sanitized.delay(2)
    assert sanitized.times_s("dns")
    assert sanitized.times_s("tcp")
