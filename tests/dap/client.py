"""A small client of the Debug Adapter Protocol, which drives a real adapter process."""

import itertools
import json
import queue
import subprocess
import sys
import tempfile
import threading

TIMEOUT = 120


class RefusedError(Exception):
    """A request has failed. The argument is its response's message."""


class Client:
    """Messages that have come but were not waited for are kept in `backlog`. `check` is called with each."""

    def __init__(self, check=lambda message: None):
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        command = [sys.executable, "-m", "warpforth", "dap"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors)
        self.backlog, self.thread_id, self.capabilities = [], None, None
        self._check, self._numbers, self._incoming = check, itertools.count(1), queue.SimpleQueue()
        self._is_configured = False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._reader.join()
        for stream in (self.process.stdin, self.process.stdout, self._errors):
            stream.close()

    def _read(self):
        """Anything but well-formed messages on standard output ends the reading, and fails the next wait."""
        stream = self.process.stdout
        while (header := stream.readline()).startswith(b"Content-Length: ") and stream.readline() == b"\r\n":
            self._incoming.put(json.loads(stream.read(int(header.split()[1]))))
        self._incoming.put(EOFError(f"the adapter's output ends with {header!r}"))

    @property
    def standard_error(self):
        self._errors.seek(0)
        return self._errors.read().decode()

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def write_body(self, body):
        self.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def send(self, command, /, **arguments):
        """Sends a request without waiting, and returns its number."""
        seq = next(self._numbers)
        self.write_body(
            json.dumps({"seq": seq, "type": "request", "command": command, "arguments": arguments}).encode()
        )
        return seq

    def wait(self, is_wanted):
        while not (found := [each for each in self.backlog if is_wanted(each)]):
            message = self._incoming.get(timeout=TIMEOUT)
            if isinstance(message, EOFError):
                raise message
            self._check(message)
            self.backlog.append(message)
        self.backlog.remove(found[0])
        return found[0]

    def response(self, seq):
        return self.wait(lambda message: message.get("request_seq") == seq)

    def ask(self, command, /, **arguments):
        """The body of a request's response. Raises `RefusedError`."""
        response = self.response(self.send(command, **arguments))
        if not response["success"]:
            raise RefusedError(response["message"])
        return response["body"]

    def event(self, *names):
        return self.wait(lambda message: message.get("event") in names)

    def events(self, name):
        """Takes the bodies of the events of one name that have come so far."""
        found = [each for each in self.backlog if each.get("event") == name]
        self.backlog = [each for each in self.backlog if each not in found]
        return [each["body"] for each in found]

    def output(self, category):
        """Takes the output of one category that has come so far."""
        found = [each for each in self.backlog if each.get("body", {}).get("category") == category]
        self.backlog = [each for each in self.backlog if each not in found]
        return "".join(each["body"]["output"] for each in found)

    def initialize(self, **client):
        self.capabilities = self.ask("initialize", adapterID="warpforth", **client)
        self.event("initialized")

    def launch(self, program, **arguments):
        """Launches a kernel in place of any earlier one, and lets it run."""
        if self.capabilities is None:
            self.initialize()
        if self._is_configured:
            self.ask("terminate")
            self.event("terminated")
            self.backlog.clear()
        self.ask("launch", program=str(program), **arguments)
        if not self._is_configured:
            self._is_configured = True
            self.ask("configurationDone")

    def start(self, program, **arguments):
        self.launch(program, **arguments)
        return self.stop()

    def stop(self):
        """Waits for the next stop, and returns its event's body, or None if the session ends."""
        event = self.event("stopped", "terminated")
        if event["event"] == "terminated":
            return None
        self.thread_id = event["body"]["threadId"]
        return event["body"]

    def move(self, command, /, **arguments):
        self.ask(command, **{"threadId": self.thread_id, **arguments})
        return self.stop()

    def frames(self, thread_id=None):
        return self.ask("stackTrace", threadId=thread_id or self.thread_id)["stackFrames"]

    def top(self):
        return self.frames()[0]

    def variables(self, parent, **paging):
        """The children of a scope or a variable, by name."""
        found = self.ask("variables", variablesReference=parent["variablesReference"], **paging)["variables"]
        return {each["name"]: each for each in found}

    def scope(self, name, frame=None):
        scopes = self.ask("scopes", frameId=(frame or self.top())["id"])["scopes"]
        return self.variables(next(each for each in scopes if each["name"] == name))

    def values(self, name, frame=None):
        return {name: variable["value"] for name, variable in self.scope(name, frame).items()}

    def evaluate(self, expression, frame=None):
        return self.ask("evaluate", expression=expression, frameId=(frame or self.top())["id"])["result"]

    def set_breakpoints(self, path, *breakpoints):
        """Each is a line, or a dictionary as the protocol has it."""
        wanted = [each if isinstance(each, dict) else {"line": each} for each in breakpoints]
        return self.ask("setBreakpoints", source={"path": str(path)}, breakpoints=wanted)["breakpoints"]
