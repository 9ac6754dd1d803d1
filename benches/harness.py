"""A throwaway project, a scripted model and a terminal, for the benchmarks in wide.py."""

import json
import os
import random
import select
import socket
import socketserver
import statistics
import subprocess
import sys
import tempfile
import termios
import threading
import time
from pathlib import Path

WORDS = "gate worker crew ticket model session parser stream budget mount rule token".split()


def prose(size):
    return " ".join(random.choices(WORDS, k=size // 6))


def per_call(expression, times=5000):
    return f"export default await (async () => {{ {timed(expression, times)} }})();"


class Project:
    ork = "ork"

    def __init__(self, settings=None):
        self.folder = tempfile.TemporaryDirectory(prefix="ork-bench-")
        self.root, self.home = (Path(self.folder.name, name) for name in ("project", "home"))
        self.root.mkdir()
        self.env = {"PATH": os.environ["PATH"], "HOME": self.folder.name, "ORKEON_CODE_HOME": str(self.home), "TERM": "xterm"}
        self.write("~/appsettings.json", json.dumps(settings or {}))

    def write(self, path, text):
        """`~/` is ork's own folder."""
        file = self.home / path[2:] if path.startswith("~/") else self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def command(self, name, body):
        self.write(f"~/commands/{name}.cmd.ts", f"defineCommand({{ name: '{name}', description: 'x', async handler(args, ctx) {{ {body} }} }});")

    def run(self, *args, stdin="", program=None, code=0):
        """Milliseconds, and stdout."""
        started = time.perf_counter()
        ran = subprocess.run([program or self.ork, *args], input=stdin.encode(), cwd=self.root, env=self.env, capture_output=True)
        assert ran.returncode == code, ran.stderr[-500:]
        return (time.perf_counter() - started) * 1e3, ran.stdout.decode()

    def time(self, *args, runs=5, **options):
        """The median, after one run that warms the caches."""
        return statistics.median([self.run(*args, **options)[0] for _ in range(runs + 1)][1:])

    def script(self, source, *flags):
        """The script's result."""
        self.write("x.ork.ts", source)
        return json.loads(self.run("run", "x.ork.ts", *flags)[1])["result"]

    def peak_mib(self, *args):
        """The most that ork and its workers held together, with shared pages counted once."""
        child = subprocess.Popen([self.ork, *args], cwd=self.root, env=self.env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        peak = 0
        while child.poll() is None:
            peak = max(peak, memory_mib(child.pid))
            time.sleep(0.02)
        return peak


def family(pid):
    return [pid, *map(int, subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split())]


def memory_mib(pid):
    total = 0
    for each in family(pid):
        try:
            total += sum(int(line.split()[1]) for line in Path(f"/proc/{each}/smaps_rollup").read_text().splitlines() if line.startswith("Pss:"))
        except OSError:
            pass  # It has just ended.
    return total / 1024


def cpu_ticks(pid):
    return sum(sum(map(int, Path(f"/proc/{each}/stat").read_text().rpartition(")")[2].split()[11:13])) for each in family(pid))


class Terminal:
    def __init__(self, project, *flags):
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (40, 100))
        self.child = subprocess.Popen([project.ork, *flags], cwd=project.root, env=project.env, stdin=slave, stdout=slave, stderr=slave, start_new_session=True)
        os.close(slave)
        self.until("> ")

    def until(self, text, keys=""):
        """Types `keys`, and gives the milliseconds until `text` is shown."""
        started, tail = time.perf_counter(), b""
        os.write(self.master, keys.encode())
        while text.encode() not in tail:
            assert select.select([self.master], [], [], 60)[0], f"{text!r} never came: {tail[-300:]}"
            tail = tail[-100:] + os.read(self.master, 1 << 16)
        return (time.perf_counter() - started) * 1e3

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.kill()
        self.child.wait()


def each_way(project, body, *flags):
    """The same work as a command in the REPL and through -p, and as a script through run."""
    project.command("work", f"{body}; return ctx.continue('done')")
    project.write("work.ork.ts", body)
    with Terminal(project, *flags) as terminal:
        yield "  in the REPL", statistics.median(terminal.until("done\r\n", "/work\r") for _ in range(7)), "ms"
    yield "  through -p", project.time("-p", "/work", *flags), "ms"
    yield "  through run", project.time("run", "work.ork.ts", *flags), "ms"


def in_agent(body):
    """A script that runs `body` as an agent's, and gives its result."""
    return f"const agent = agentBuilder().name('a').role('r').goal('g').body(async (_, ctx) => {{ {body} }}).build(); export default await crewBuilder().withAgent(agent).build().runAgent(agent);"


def timed(expression, times):
    """Statements that return the microseconds that `expression` takes. It may use `n`."""
    return f"const start = performance.now(); for (let n = 0; n < {times}; n++) await {expression}; return (performance.now() - start) * 1000 / {times};"


def show(figures):
    for what, figure, unit in figures:
        print(f"{what:62} {figure:9.2f} {unit}", flush=True)


def http(body, kind="application/json"):
    return b"HTTP/1.1 200 OK\r\ncontent-type: %s\r\ncontent-length: %d\r\n\r\n%s" % (kind.encode(), len(body), body)


def reply(deltas):
    events = [{"choices": [{"delta": delta}]} for delta in deltas] + [{"choices": [{"delta": {}, "finish_reason": "stop"}]}]
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode()
    return http(body, "text/event-stream")


def bare_step(model, size, runs=51):
    """What a client that does nothing else pays to send a request of `size` bytes and read the reply."""
    request = b"POST / HTTP/1.1\r\ncontent-length: %d\r\n\r\n%s" % (size, b"x" * size)
    with socket.create_connection(model.server_address) as connection:
        for _ in range(runs):
            connection.sendall(request)
            connection.recv(1 << 16)
    return statistics.median(model.gaps()[1 - runs :])


class Model(socketserver.ThreadingTCPServer):
    """`answer` gets the number of earlier requests. `sizes` has the length of each, and `body` is the last."""

    daemon_threads, request_queue_size = True, 1024

    def __init__(self, answer):
        times, sizes = self.times, self.sizes = [], []
        model = self

        class Handler(socketserver.StreamRequestHandler):
            disable_nagle_algorithm = True

            def handle(self):
                while self.rfile.readline():
                    headers = dict(line.lower().split(b":", 1) for line in iter(self.rfile.readline, b"\r\n"))
                    model.body = self.rfile.read(int(headers.get(b"content-length", 0)))
                    sizes.append(len(model.body))
                    data = answer(len(times))
                    times.append(time.perf_counter())
                    self.wfile.write(data)

        super().__init__(("127.0.0.1", 0), Handler)
        self.settings = {"Llm": {"BaseUrl": f"http://127.0.0.1:{self.server_address[1]}", "Model": "mock", "ContextWindow": 10**8}}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def gaps(self):
        """The milliseconds from each reply to the next."""
        return [(after - before) * 1e3 for before, after in zip(self.times, self.times[1:])]

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), ConnectionError):  # A terminal's ork is killed.
            raise
