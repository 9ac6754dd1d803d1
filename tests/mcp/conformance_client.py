"""The client that conformance.sh hands to the suite: it declares the scenario's server, and types into ork's REPL."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
oauth = {
    "ClientId": context.get("client_id"),
    "ClientSecret": context.get("client_secret"),
    "ClientMetadataUrl": "https://conformance-test.local/client-metadata.json",
}

with tempfile.TemporaryDirectory() as top:
    home, project = Path(top, "home"), Path(top, "project")
    (home / "commands").mkdir(parents=True)
    project.mkdir()
    shutil.copy(HERE / "conformance.cmd.ts", home / "commands")
    settings = {"MCP": {"Servers": {"suite": {"Url": sys.argv[-1], "OAuth": oauth, "ConnectTimeout": "90s"}}}}
    (home / "appsettings.json").write_text(json.dumps(settings))
    (project / "calls.json").write_text(json.dumps(context.get("toolCalls", [])))
    lines = ["/exercise with login"]
    if scenario.startswith("elicitation"):
        # The user agrees, and takes each default. The last one is a yes.
        lines += ["y"] + [""] * 5
    elif scenario.startswith("sep-2322"):
        lines += ["y"] * 8
    variables = {**os.environ, "ORKEON_CODE_HOME": str(home), "BROWSER": str(HERE / "browser.py")}
    typed = "".join(f"{line}\n" for line in lines)
    ork = subprocess.run([os.environ["ORK"], "--llm-mock"], input=typed, text=True, cwd=project, env=variables)
    sys.exit(ork.returncode)
