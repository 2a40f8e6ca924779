"""A loopback stand-in for the part of GitHub's REST API that `mqtls ci` calls, after its documentation."""

import json
import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

NAME = "owner/project"
BOT = "github-actions[bot]"


def token(permissions):
    """A job's token, which here spells out what it may do."""
    return ",".join(f"{scope}={level}" for scope, level in permissions.items())


class GitHub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pulls, self.comments, self.statuses, self.logins = [], [], [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "GITHUB_API_URL": self.url,
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_REPOSITORY": NAME,
            "no_proxy": "127.0.0.1",
        }

    def open_pull(self, commit, repository=NAME, base="main"):
        head = {"sha": commit, "repo": repository and {"full_name": repository}}
        self.pulls.append({"number": len(self.pulls) + 1, "head": head, "base": {"ref": base}})
        return self.pulls[-1]

    def add_comment(self, number, login, body):
        user = login and {"login": login}
        self.comments.append({"id": 500 + len(self.comments), "number": number, "user": user, "body": body})
        return self.comments[-1]

    def answer(self, call, query, fields, may):
        needs = "statuses=write" if "statuses" in call else "pull-requests=" + "write" * bool(fields)
        if needs not in may:
            return 403, {"message": "Resource not accessible by integration"}
        if len(fields.get("body", "")) > 65_536:
            return 422, {"message": "Body is too long (maximum is 65536 characters)"}
        size = min(100, int(query.get("per_page", 30)))
        page = slice((int(query.get("page", 1)) - 1) * size, int(query.get("page", 1)) * size)
        if call == "GET pulls":
            return 200, self.pulls[page]
        if found := re.fullmatch(r"GET issues/(\d+)/comments", call):
            return 200, [one for one in self.comments if one["number"] == int(found[1])][page]
        if found := re.fullmatch(r"POST issues/(\d+)/comments", call):
            return 201, self.add_comment(int(found[1]), BOT, fields["body"])
        if found := re.fullmatch(r"PATCH issues/comments/(\d+)", call):
            [comment] = [one for one in self.comments if one["id"] == int(found[1])]
            comment["body"] = fields["body"]
            return 200, comment
        if found := re.fullmatch(r"POST statuses/(\w{40})", call):
            if fields["state"] not in ("error", "failure", "pending", "success"):
                return 422, {"message": "Validation Failed"}
            self.statuses.append((found[1], fields["context"], fields["state"]))
            return 201, fields
        return 404, {"message": "Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, login = urlsplit(self.path), self.headers.get("Authorization", "")
        self.server.logins.append(login)
        fields = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        call = f"{self.command} {url.path.removeprefix(f'/repos/{NAME}/')}"
        code, document = self.server.answer(call, dict(parse_qsl(url.query)), fields, login)
        self.send_response(code)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    do_POST = do_PATCH = do_GET

    def log_message(self, *arguments):
        pass
