"""An INA219 at the level of its registers, behind the ioctls of Linux's i2c-dev."""

import errno
import os
import time

I2C_SLAVE, I2C_FUNCS, I2C_SMBUS = 0x0703, 0x0705, 0x0720
SMBUS_READ, SMBUS_WORD_DATA, FUNC_WORD_DATA = 1, 3, 0x00600000


def conversion_s(code):
    return 532e-6 * 2 ** (code & 7) if code & 8 else (84e-6, 148e-6, 276e-6, 532e-6)[code & 3]


class Ina219:
    """`energy_j(start_s, end_s)` is the truth, between two instants of `time.monotonic()`."""

    name = "the model"

    def __init__(self, energy_j, volts=3.3, shunt_ohm=0.1, address=0x40, slowness=1.0):
        self._energy_j, self._shunt_ohm, self._slowness = energy_j, shunt_ohm, slowness
        self.volts, self.address = volts, address
        self._addressed = None
        self.reset()

    def reset(self):
        self.write(0, 0x399F)

    def write(self, register, word):
        if register == 0:
            self.config = 0x399F if word & 0x8000 else word
            self._started_s, self._acknowledged = time.monotonic(), 0

    def read(self, register):
        shunt_s, bus_s = (conversion_s(self.config >> shift & 15) * self._slowness for shift in (3, 7))
        done = int((time.monotonic() - self._started_s) / (shunt_s + bus_s)) if self.config & 7 == 7 else 0
        if register == 0:
            return self.config
        if register == 1 and done:
            start_s = self._started_s + (done - 1) * (shunt_s + bus_s)
            amps = self._energy_j(start_s, start_s + shunt_s) / shunt_s / self.volts
            full_scale = 4000 << (self.config >> 11 & 3)
            return max(-full_scale, min(full_scale, round(amps * self._shunt_ohm / 10e-6))) & 0xFFFF
        if register == 2:
            return round(self.volts / 4e-3) << 3 | (done > self._acknowledged) << 1
        if register == 3:
            self._acknowledged = done
        return 0  # Power and current read zero until the chip is calibrated.

    def ioctl(self, fd, request, argument):
        """Stands in for `fcntl.ioctl`. The chip's high byte comes first on the wire; SMBus calls it low."""
        os.fstat(fd)
        if request == I2C_FUNCS:
            argument.value = FUNC_WORD_DATA
        elif request == I2C_SLAVE:
            self._addressed = argument
        elif request != I2C_SMBUS or argument.size != SMBUS_WORD_DATA:
            raise OSError(errno.EOPNOTSUPP, os.strerror(errno.EOPNOTSUPP))
        elif self._addressed != self.address:
            raise OSError(errno.EREMOTEIO, os.strerror(errno.EREMOTEIO))
        elif argument.read_write == SMBUS_READ:
            argument.data.contents.word = int.from_bytes(
                self.read(argument.command).to_bytes(2, "big"), "little"
            )
        else:
            self.write(
                argument.command, int.from_bytes(argument.data.contents.word.to_bytes(2, "little"), "big")
            )
