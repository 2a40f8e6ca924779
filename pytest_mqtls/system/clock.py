"""Real time, as a rig's clock."""

import time


class WallClock:
    virtual = False

    def now(self) -> float:
        return time.monotonic()

    def wait_until(self, time_s: float) -> None:
        time.sleep(max(0.0, time_s - time.monotonic()))
