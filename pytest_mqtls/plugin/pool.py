"""The plugin's part in xdist's controller: it gives each worker a rig, and takes in what they send.

The controller collects no tests, so it learns from the workers whether the plugin is in use at all.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_mqtls.plugin.recorder import Recorder


class Pool:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._channels: dict[Any, Any] = {}
        self._tests: dict[Any, dict[str, tuple[str, bool, bool]]] = {}
        self._rig_numbers: dict[Any, int] = {}
        self._recorder: Recorder | None = None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        # A worker that replaces a crashed one takes over its place, and so its rig.
        taken = set(self._rig_numbers.values())
        self._rig_numbers[node] = min(set(range(len(taken) + 1)) - taken)
        self._channels[node] = node.workerinput["mqtls"] = node.gateway.newchannel()
        self._channels[node].setcallback(partial(self._received, node))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._rig_numbers.pop(node, None)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        if node not in self._tests:
            return
        from pytest_mqtls.plugin.recorder import Recorder
        from pytest_mqtls.plugin.results import Collected
        from pytest_mqtls.store.ledger import encode

        if self._recorder is None:
            tests = {name: Collected(*test) for name, test in self._tests[node].items()}
            self._recorder = Recorder(self._config, tests, workers=len(self._rig_numbers))
            for line in self._recorder.header():
                self._recorder.progress.say(line, prefix="")
        run, rigs = self._recorder.run, self._recorder.rigs
        rig = rigs[self._rig_numbers[node] % len(rigs)]
        here = bool(node.gateway.spec.popen)
        self._channels[node].send(
            {
                "rig_text": rig.text,
                "rig_path": str(rig.path),
                "folder": str(run.folder) if here else None,
                "trials": b""
                if here
                else encode(one for one in run.ledger.trials if one.rig == rig.spec.name),
            }
        )

    def _received(self, node: Any, message: tuple[str, Any]) -> None:
        """Runs in execnet's thread, so that a test that takes hours still shows progress and saves trials."""
        kind, content = message
        if kind == "tests":
            self._tests[node] = content
        elif self._recorder is not None:
            self._recorder.take_in(kind, content)
