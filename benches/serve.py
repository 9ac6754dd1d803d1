#!/usr/bin/env python3
"""Runs a second of one, two and three `ork serve` on one PostgreSQL, and of three while one is killed
again and again. It fails if a run is lost, or finished twice.

    benches/serve.py target/release/ork [RUNS]
"""

import glob
import http.client
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import Model, Project, reply

TOKEN = "a-token-for-the-benchmark"
LATENCY = 0.2
CREW = """
const agent = agentBuilder().name('a').role('r').goal('g').body(async (_, ctx) => {
  const content = await ctx.llm.complete(inputs.text);
  await tools.fileWrite({ path: `out/${inputs.text}`, content, append: true });
}).build();
await crewBuilder().withAgent(agent).build().run();
"""
WATCH = """
CREATE TABLE public.changes (id text, state text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.changes VALUES (NEW.id, NEW.state); RETURN NULL; END';
CREATE TRIGGER note AFTER UPDATE OF state ON ork.runs FOR EACH ROW EXECUTE FUNCTION note()
"""


class Postgres:
    """With its default settings, so every commit waits for the disk."""

    def __enter__(self):
        self.programs = Path(shutil.which("initdb") or glob.glob("/usr/lib/postgresql/*/bin/initdb")[-1]).resolve().parent
        self.folder = tempfile.TemporaryDirectory(dir="/tmp")
        os.chmod(self.folder.name, 0o777)
        self.url = f"postgres:///postgres?user=ork&host={self.folder.name}"
        self.run("initdb", "--auth=trust", "--username=ork", "--encoding=UTF8", "--no-locale")
        self.run("pg_ctl", "start", "--wait", "--log=log", "-o", f"-c listen_addresses= -k {self.folder.name}")
        return self

    def __exit__(self, *_):
        self.run("pg_ctl", "stop", "--mode=immediate")

    def run(self, program, *args):
        user = {"user": 65534} if os.geteuid() == 0 else {}  # It refuses to run as root.
        place = {"cwd": self.folder.name, "env": {"PGDATA": f"{self.folder.name}/data"}}
        return subprocess.run([self.programs / program, *args], check=True, capture_output=True, text=True, **place, **user).stdout

    def sql(self, sql):
        return self.run("psql", "-At", "-d", self.url, "-c", sql)

    def count(self, state):
        return int(self.sql(f"SELECT count(*) FROM changes WHERE state = '{state}'"))


def start(project):
    args = [project.ork, "serve", "--crew", "work", "--listen", "0"]
    server = subprocess.Popen(args, cwd=project.root, env=project.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    server.address = server.stdout.readline().split("/")[2]
    return server


def submit(server, runs):
    connection = http.client.HTTPConnection(server.address)
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json", "A2A-Version": "1.0"}
    for number in range(runs):
        message = {"messageId": str(number), "role": "ROLE_USER", "parts": [{"text": str(number)}]}
        body = json.dumps({"message": message, "configuration": {"returnImmediately": True}})
        connection.request("POST", "/a2a/work/message:send", body.encode(), headers)
        assert "task" in json.load(connection.getresponse())


def measure(processes, runs, kills):
    answer = reply([{"content": "once"}])
    with Postgres() as store:
        project = Project(Model(lambda _: time.sleep(LATENCY) or answer).settings)
        project.env.update(ORK_SERVE_TOKEN=TOKEN, ORKEON_Orkeon__Runs__DatabaseUrl=store.url)
        project.write("~/crews/work/crew.ork.ts", CREW)
        project.run("runs")
        store.sql(WATCH)
        servers, killed = [start(project) for _ in range(processes)], 0
        try:
            started = time.perf_counter()
            submit(servers[0], runs)
            while store.count("done") < runs:
                assert time.perf_counter() - started < 600, "runs were lost"
                time.sleep(0.4)
                if kills:
                    servers[-1].kill()
                    servers[-1].wait()
                    servers[-1], killed = start(project), killed + 1
            seconds = time.perf_counter() - started
        finally:
            for server in servers:
                server.kill()
        assert store.count("done") == runs, "a run was finished twice"
        assert all((project.root / f"out/{number}").read_text() == "once" for number in range(runs))
        assert not kills or store.count("interrupted"), "no kill met a run; ask for more runs"
        note = f", after {killed} kills that interrupted {store.count('interrupted')} runs" if kills else ""
        print(f"{processes} of ork serve: {runs / seconds:.1f} runs a second{note}", flush=True)


if __name__ == "__main__":
    Project.ork = os.path.abspath(sys.argv[1])
    for processes, kills in [(1, False), (2, False), (3, False), (3, True)]:
        measure(processes, int(sys.argv[2]) if sys.argv[2:] else 1000, kills)
