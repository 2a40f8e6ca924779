"""Checks at the subscriber that the firmware sent what its scenario asked for."""

import zlib
from collections.abc import Sequence

from pytest_mqtls.errors import FirmwareFailure
from pytest_mqtls.roles import Cycle, Message
from pytest_mqtls.workloads.scenario import Scenario

_PREFIX = "mqtls/"
_FILLER = b"x"


def check_messages(scenario: Scenario, cycles: Sequence[Cycle], heard: Sequence[Message]) -> None:
    """A message that never came is a loss. One that came but differs is the firmware's failure."""
    tags = {cycle.id.partition("/")[0] for cycle in cycles}
    for message in heard:
        if tags.intersection(message.topic.split("/")) and (wrong := _differences(scenario, message, tags)):
            raise FirmwareFailure(f"{scenario} did not send what was asked: {'; '.join(wrong)}")


def _differences(scenario: Scenario, message: Message, tags: set[str]) -> list[str]:
    wrong = []
    if scenario.pattern == "ce":
        return ["it published a message, where it should only connect"]
    if not message.topic.startswith(_PREFIX) or message.topic.rpartition("/")[2] not in tags:
        wrong.append(f"the topic is {message.topic!r}, not one under {_PREFIX} that ends in the cycle's tag")
    if message.qos not in (None, scenario.qos):
        wrong.append(f"the QoS is {message.qos}, not {scenario.qos}")
    if message.payload_bytes != scenario.payload_bytes:
        wrong.append(f"the size is {message.payload_bytes} bytes, not {scenario.payload_bytes}")
    elif message.crc32 not in (None, zlib.crc32(_FILLER * scenario.payload_bytes)):
        wrong.append(f"the content of the payload is not the letter {_FILLER.decode()}, repeated")
    return wrong
