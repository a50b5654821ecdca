"""A client of the Debug Adapter Protocol, which drives `inspector dap` as an editor does."""

import json
import subprocess
import threading
from pathlib import Path

from tests.support.forking import inspector_command

_PATIENCE_SECONDS = 60


class Refused(Exception):
    """The adapter answered a request with a failure."""


def line_of(file, text):
    lines = Path(file).read_text().splitlines()
    return next(at for at, line in enumerate(lines, 1) if text in line)


class Editor:
    def __init__(self, *options, **popen):
        self.received = []
        self._unread = []
        self._sent = 0
        self._ending = None
        self._news = threading.Condition()
        command = [*inspector_command(), "dap", *options]
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, **popen)
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, command, **arguments):
        self._sent += 1
        message = {"seq": self._sent, "type": "request", "command": command}
        self.write(json.dumps({**message, "arguments": arguments}).encode())
        return self._sent

    def write(self, data):
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%b" % (len(data), data))
        self.process.stdin.flush()

    def response(self, number):
        reply = self.take(lambda message: message.get("request_seq") == number)
        if not reply["success"]:
            raise Refused(reply["message"])
        return reply["body"]

    def request(self, command, **arguments):
        return self.response(self.send(command, **arguments))

    def event(self, name):
        """The oldest of that name that has not been taken."""
        return self.take(lambda message: message.get("event") == name)["body"]

    def start(self, launch, configure=None, **client):
        """In VS Code's order. Gives the first stop."""
        client = {"adapterID": "inspector", "supportsVariablePaging": True, **client}
        self.capabilities = self.request("initialize", **client)
        self.request("launch", **launch)
        self.event("initialized")
        if configure:
            configure(self)
        self.request("configurationDone")
        return self.event("stopped")

    def move(self, command, **arguments):
        self.request(command, threadId=1, **arguments)
        return self.event("stopped")

    def frames(self):
        return self.request("stackTrace", threadId=1)["stackFrames"]

    def names(self):
        return [frame["name"] for frame in self.frames()]

    def scopes(self, frame=None):
        scopes = self.request("scopes", frameId=(frame or self.frames()[0])["id"])["scopes"]
        return {scope["name"]: scope for scope in scopes}

    def variables(self, parent, **paging):
        body = self.request("variables", variablesReference=parent["variablesReference"], **paging)
        return {variable["name"]: variable for variable in body["variables"]}

    def values(self, parent, **paging):
        return {name: each["value"] for name, each in self.variables(parent, **paging).items()}

    def evaluate(self, expression, context="watch"):
        frame = self.frames()[0]["id"]
        return self.request("evaluate", expression=expression, frameId=frame, context=context)

    def type(self, line):
        """In the console."""
        return self.evaluate(line, "repl")["result"]

    def do(self, line):
        """A command that ends in a stop."""
        self.type(line)
        return self.event("stopped")

    @property
    def output(self):
        events = [message for message in self.received if message.get("event") == "output"]
        return "".join(event["body"]["output"] for event in events)

    def close(self):
        """As an editor that dies. Gives the adapter's exit status."""
        self.process.stdin.close()
        try:
            return self.process.wait(_PATIENCE_SECONDS)
        finally:
            self.process.kill()

    def take(self, matches):
        with self._news:
            self._news.wait_for(
                lambda: self._ending or any(map(matches, self._unread)), _PATIENCE_SECONDS
            )
            for at, message in enumerate(self._unread):
                if matches(message):
                    return self._unread.pop(at)
        raise AssertionError(f"{self._ending or 'It never came'}, after {self.received[-5:]}")

    def _read(self):
        """Strictly, so that a stray print fails the test."""
        with self.process.stdout as stream:
            while (header := stream.readline()).startswith(b"Content-Length: "):
                stream.readline()
                message = json.loads(stream.read(int(header.split()[1])))
                with self._news:
                    self.received.append(message)
                    self._unread.append(message)
                    self._news.notify_all()
        with self._news:
            self._ending = f"The output ended with {header!r}"
            self._news.notify_all()
