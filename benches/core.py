"""Commands, tools, the gate, turns and sessions."""

import json
import os
import shutil
import statistics
import time

from harness import Model, Project, Terminal, bare_step, cpu_ticks, each_way, http, memory_mib, per_call, prose, reply


def calls():
    project = Project()
    project.command("hi", "return ctx.continue('done')")
    project.write("a.txt", prose(2000))
    with Terminal(project) as terminal:
        yield "a loaded command, in the REPL", statistics.median(time.sleep(0.002) or terminal.until("done\r\n", "/hi\r") for _ in range(200)), "ms"
    yield "a command through -p", project.time("-p", "/hi", runs=21), "ms"
    yield "tools.listMounts from a script", project.script(per_call("tools.listMounts()")), "µs"
    yield "tools.fileRead of 2 KB", project.script(per_call("tools.fileRead({ path: 'a.txt' })")), "µs"
    yield "tools.shellCommand, confined", project.script(per_call("tools.shellCommand({ command: 'echo' })", 50)) / 1000, "ms"
    yield "a script through run", project.write("x.ork.ts", "1") or project.time("run", "x.ork.ts", runs=21), "ms"


def rules():
    refused = per_call("tools.shellCommand({ command: 'make check | tee log' }).catch(() => {})", 2000)
    times = []
    for count in (0, 1000):
        patterns = [f"Bash(tool{n} run *)" if n % 4 < 2 else f"file_read(dir{n}/**)" for n in range(count)]
        times.append(Project({"Orkeon": {"Security": {"PermissionGate": {"Allow": patterns[::2], "Deny": patterns[1::2]}}}}).script(refused))
    yield "what 1,000 rules add to a verdict", times[1] - times[0], "µs"


def search():
    project = Project()
    for n in range(50_000):
        project.write(f"d{n % 50}/e{n % 999}/f{n}.{'ts' if n % 3 else 'md'}", prose(1500) + ("\nneedle\n" if n % 500 == 0 else "\n"))
    for tool, arguments, peer, flags in [("grep", "needle", "rg", ["-n", "needle", "."]), ("glob", "**/f1*7.md", shutil.which("fdfind") or "fd", ["-g", "f1*7.md"])]:
        ours = project.time("-p", f"/debug-tool-call {tool} {json.dumps({'pattern': arguments})}")
        yield f"{tool} in 50,000 files, through -p", ours, "ms"
        yield "  the call alone", project.script(per_call(f"tools.{tool}({{ pattern: '{arguments}' }})", 5)) / 1000, "ms"
        if shutil.which(peer):
            yield f"  {os.path.basename(peer)}", project.time(*flags, program=peer), "ms"


def scripts():
    times = {}
    for count in (1, 200, 2000):
        project = Project()
        for n in range(count):
            project.command(f"c{n}", f"return ctx.continue('{prose(300)}')")
        times[count] = project.time("-p", "/c0", runs=21)
        yield f"start-up with {count} commands", times[count], "ms"
    yield "  for each command", (times[2000] - times[1]) / 2, "µs"
    for n in range(500):
        project.write(f"~/crews/big/m{n}.ts", f"export const value{n}: string = '{prose(300)}';")
    project.write("~/crews/big/crew.ork.ts", "".join(f"import './m{n}.ts';\n" for n in range(500)))
    yield "  and running a crew of 500 modules", project.time("run", "big"), "ms"
    with Terminal(project) as terminal:
        time.sleep(1)
        for what, path, text in [("a command", "~/commands/c0.cmd.ts", "defineCommand({ name: 'c0', description: 'v%d', handler() {} });"), ("a module", "~/crews/big/m7.ts", "export const n = %d;")]:
            saves = [time.sleep(0.2) or project.write(path, text % n) or terminal.until("Reloaded") for n in range(9)]
            yield f"  reload after saving {what}", statistics.median(saves), "ms"


def steps():
    call = lambda n: {"tool_calls": [{"id": f"c{n}", "function": {"name": "file_read", "arguments": json.dumps({"path": "a", "offset": n + 1, "limit": 5})}}]}
    model = Model(lambda n: reply([call(n) if n < 1000 else {"content": "done"}]))
    project = Project(model.settings)
    project.write("a", "".join(prose(200) + "\n" for _ in range(1010)))
    project.command("long", "await ctx.llm.act('go', { tools: ['file_read'], maxIterations: 0, session: true })")
    project.run("-p", "/long")
    gaps, sizes = model.gaps(), list(model.sizes)
    for step in (10, 1000):
        yield f"step {step} of a turn, with a request of {sizes[step] // 1000} KB", statistics.median(gaps[step - 9 : step]), "ms"
        yield "  sending that request, and nothing else", bare_step(model, sizes[step]), "ms"


def hooks():
    for count in (0, 1, 10):
        project = Project()
        project.write("~/commands/guards.cmd.ts", "defineHook({ on: 'beforeTool', handler() {} });\n" * count)
        yield f"a tool call under {count} script hooks", project.script(per_call("tools.listMounts()", 1000)), "µs"
    yield from each_way(project, "for (let n = 0; n < 100; n++) await tools.listMounts()")


def compaction():
    answer = reply([{"content": prose(2000)}])
    for count in (200, 2000):
        project = Project(Model(lambda _: answer).settings)
        project.command("fill", f"await tools.sessionStore({{ operation: 'write_messages', messages: Array({count}).fill({{ role: 'user', content: '{prose(2000)}' }}) }}); return ctx.continue('done')")
        with Terminal(project) as terminal:
            times = [terminal.until("done\r\n", "/fill\r") and terminal.until("Compacted", "/compact\r") for _ in range(5)]
            yield f"compacting {count} messages, in the REPL", statistics.median(times), "ms"
        yield "  through -p", statistics.median(project.run("-p", "/fill") and project.run("-c", "-p", "/compact")[0] for _ in range(5)), "ms"


def web():
    for size in (100_000, 1_000_000):
        page = "".join(f"<h2>Part</h2><p>{prose(400)} <a href='/p{n}'>more</a></p>" for n in range(size // 450)).encode()
        site = Model(lambda _: http(page, "text/html"))
        url, project = site.settings["Llm"]["BaseUrl"], Project()
        flags = ("--allow", f"web_scrape({url[7:]}),http_api({url[7:]})")
        for tool in ("httpApi", "webScrape"):
            call = f"tools.{tool}({{ url: '{url}' }})"
            yield f"tools.{tool} of {size // 1000} KB", project.script(per_call(call, 20), *flags) / 1000, "ms"
        yield from each_way(project, f"await {call}", *flags)


def sessions():
    for count in (1000, 10_000):
        project = Project()
        project.script(f"await tools.sessionStore({{ operation: 'write_messages', messages: Array({count}).fill({{ role: 'user', content: '{prose(600)}' }}) }});")
        yield f"resuming {count} messages, through -p", project.time("-c", "-p", "/context"), "ms"
    project.env["ORKEON_CODE_SESSIONS_KEEP"] = "2000"
    project.script("for (let n = 0; n < 1000; n++) { services.get('session').reset(); await tools.sessionStore({ operation: 'append_note', note: 'n' }); }")
    yield "listing 1,000 sessions, through -p", project.time("-p", "/resume"), "ms"


def crowds():
    answer = reply([{"content": "ok"}])
    project = Project(Model(lambda _: time.sleep(2) or answer).settings)
    agents = "const agents = Array.from({ length: %d }, (_, n) => agentBuilder().name(`a${n}`).role('r').goal('g').body((_, ctx) => ctx.llm.act('go')).build()); const team = crewBuilder().withAgents(agents).build(); await Promise.all(agents.map((agent) => team.runAgent(agent)));"
    project.write("~/crews/one/crew.ork.ts", agents % 1)
    alone = project.peak_mib("run", "one")
    for count, what, source in [(200, "agent", agents % 200), (50, "crew", "await Promise.all(Array.from({ length: 50 }, () => services.get('script-host').run('one')));")]:
        project.write("x.ork.ts", source)
        yield f"{count} {what}s at once, on a model that takes 2 s", project.time("run", "x.ork.ts", runs=1), "ms"
        yield f"  memory for each {what}", (project.peak_mib("run", "x.ork.ts") - alone) / count, "MiB"


def streaming():
    for size in (100_000, 1_000_000):
        text = "".join(f"## Part\n{prose(600)} **bold**\n```rust\nlet total = items.len() + {n};\n```\n" for n in range(size // 700)) + "THE-END\n"
        answer = reply([{"content": text[at : at + 20]} for at in range(0, len(text), 20)])
        with Terminal(Project(Model(lambda _: answer).settings)) as terminal:
            yield f"rendering {size // 1000} KB in a terminal", terminal.until("THE-END", "go\r"), "ms"
    with Terminal(Project(Model(lambda _: answer).settings)) as terminal:
        terminal.until("items", "go\r")
        yield "  a key's echo meanwhile", terminal.until("Ω", "Ω"), "ms"


def bulk():
    project = Project()
    for megabytes in (5, 50):
        project.write("big", (prose(10_000) + "\r\n") * (megabytes * 100) + "mark")
        flip = "tools.editFile({ path: 'big', old_string: n % 2 ? 'MARK' : 'mark', new_string: n % 2 ? 'mark' : 'MARK' })"
        yield f"editing a file of {megabytes} MB", project.script(per_call(flip, 4)) / 1000, "ms"
    for megabytes in (100, 1000):
        project.write("x.ork.ts", f"await tools.shellCommand({{ command: 'yes | head -c {megabytes}000000' }});")
        flags = ("run", "x.ork.ts", "--mode", "bypassPermissions")
        yield f"{megabytes} MB of shell output", project.time(*flags, runs=1), "ms"
        yield "  memory", project.peak_mib(*flags), "MiB"


def endurance():
    project = Project()
    project.command("hi", "return ctx.continue('done')")
    with Terminal(project) as terminal:
        for round in range(1000):
            for _ in range(10):
                terminal.until("done\r\n", "/hi\r")
            project.command("hi", f"return ctx.continue('done') // {round}\n")
            terminal.until("Reloaded")
            if round in (99, 999):
                time.sleep(1.5)  # The last old workers go.
                yield f"memory after {round + 1} reloads and ten times as many commands", memory_mib(terminal.child.pid), "MiB"
        time.sleep(1)
        before = cpu_ticks(terminal.child.pid)
        time.sleep(5)
        yield "CPU in 5 idle seconds", (cpu_ticks(terminal.child.pid) - before) * 10, "ms"


BENCHES = calls, rules, search, scripts, steps, hooks, compaction, web, sessions, crowds, streaming, bulk, endurance
