"""A debug probe, for a device of the kind `command`. The shell talks to it through two named pipes."""

import os
import shlex
import threading
from pathlib import Path


class Probe:
    """A context manager."""

    def __init__(self, chip, folder):
        self._chip = chip
        self._requests, self._answers = (Path(folder, name).absolute() for name in ("requests", "answers"))
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def command(self, request):
        requests, answers = (shlex.quote(str(pipe)) for pipe in (self._requests, self._answers))
        return f"echo {request} >{requests} && cat {answers}"

    def __enter__(self):
        os.mkfifo(self._requests)
        os.mkfifo(self._answers)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._requests.write_text("")
        self._thread.join()

    def _serve(self):
        while request := self._requests.read_text().strip():
            action, _, image = request.partition(" ")
            self._chip.stop()
            if action == "flash":
                self._chip.flash.write(0, Path(image).read_bytes())
            self._chip.start()
            self._answers.write_text("done\n")
