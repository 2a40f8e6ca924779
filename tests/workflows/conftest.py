import threading

import pytest

from tests.workflows.github import GitHub


@pytest.fixture
def github(monkeypatch):
    with GitHub() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()
