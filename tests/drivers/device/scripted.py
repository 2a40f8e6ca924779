from collections import deque

from pytest_mqtls.drivers.device.console import Parser, encode
from pytest_mqtls.drivers.device.serial_line import Chunk

NOISE = b"r\x18\x02\x00l\x9c\x98r\xdf\x00"
READY = NOISE + encode("ready")


class ScriptedLine:
    """A line on a clock of its own. It accepts each line of a job, and then says the (delay, bytes) given."""

    baud = 115_200

    def __init__(self, *after_job, deaf_to=()):
        self.now_s, self.sent = 0.0, []
        self._coming, self._after_job, self._deaf_to = deque(), after_job, deaf_to

    def clock(self):
        return self.now_s

    def say(self, *timed):
        for delay_s, data in timed:
            self._coming.append(
                Chunk(data, (self._coming[-1].arrived_s if self._coming else self.now_s) + delay_s)
            )

    def reset(self):
        self._coming.clear()
        self.say((0.1, READY))
        return self.now_s

    def write(self, data):
        self.sent.append(data)
        [record] = Parser().feed(data)
        if len(self.sent) not in self._deaf_to:
            self.say((0.01, encode("ok", {"line": record.number("line")})))
        if record.kind == "run":
            self.say(*self._after_job)

    def read(self, until_s):
        if not self._coming or self._coming[0].arrived_s > max(until_s, self.now_s):
            self.now_s = max(until_s, self.now_s)
            return None
        chunk = self._coming.popleft()
        self.now_s = max(self.now_s, chunk.arrived_s)
        return chunk
