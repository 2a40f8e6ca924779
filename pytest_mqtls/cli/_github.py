"""The few calls to GitHub's REST API that the workflows need."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from pytest_mqtls.errors import BadInput

_BOT = "github-actions[bot]"
_PAGE_SIZE = 100
_MOST_PAGES = 100
_ANSWER_LIMIT_S = 30


@dataclass(frozen=True)
class Repository:
    api_url: str
    server_url: str
    name: str
    token: str = field(repr=False)

    @classmethod
    def of_this_job(cls) -> Self:
        names = ("GITHUB_API_URL", "GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_TOKEN")
        if missing := [name for name in names if not os.environ.get(name)]:
            raise BadInput(f"this is a step of a GitHub Actions job, and needs {', '.join(missing)}")
        return cls(*(os.environ[name] for name in names))

    def run_url(self, run_id: int) -> str:
        return f"{self.server_url}/{self.name}/actions/runs/{run_id}"

    def pull_requests_at(self, commit: str) -> list[dict[str, Any]]:
        """The open ones that end in this commit. An event names no pull request if that is from a fork."""
        return [pull for pull in self._listed("pulls") if pull["head"]["sha"] == commit]

    def put_comment(self, number: int, marker: str, body: str) -> None:
        """Replaces our comment that starts with the marker, or makes it. Anyone can copy a marker."""
        for comment in self._listed(f"issues/{number}/comments"):
            if (comment["user"] or {}).get("login") == _BOT and comment["body"].startswith(marker):
                self._call("PATCH", f"issues/comments/{comment['id']}", body=body)
                return
        self._call("POST", f"issues/{number}/comments", body=body)

    def set_status(self, commit: str, context: str, state: str, url: str) -> None:
        self._call("POST", f"statuses/{commit}", state=state, context=context, target_url=url)

    def _listed(self, path: str) -> Iterator[dict[str, Any]]:
        for page in range(1, _MOST_PAGES + 1):
            items = self._call("GET", f"{path}?per_page={_PAGE_SIZE}&page={page}")
            yield from items
            if len(items) < _PAGE_SIZE:
                return
        raise BadInput(f"{self.name} has {_MOST_PAGES * _PAGE_SIZE:,} or more of {path}, too many to search")

    def _call(self, method: str, path: str, **fields: str) -> Any:
        request = Request(
            f"{self.api_url}/repos/{self.name}/{path}",
            json.dumps(fields).encode() if fields else None,
            {"Accept": "application/vnd.github+json", "Content-Type": "application/json"},
            method=method,
        )
        request.add_unredirected_header("Authorization", f"Bearer {self.token}")
        try:
            with urlopen(request, timeout=_ANSWER_LIMIT_S) as response:
                return json.load(response)
        except HTTPError as error:
            with error:
                said = error.read(300).decode(errors="replace")
            fix = "check the job's `permissions`" if error.code in (401, 403, 404) else "run the job again"
            raise BadInput(f"GitHub answered {method} {path} with {error.code} {said}; {fix}") from None
        except (OSError, ValueError) as error:
            raise BadInput(f"no answer from GitHub to {method} {path}: {error}; run the job again") from None
