"""The dev workflow's own time: the model answers at once, and the tests are one-line shell scripts."""

import json
import re

from harness import Model, Project, reply

PACK = "layout:\n  domain: src\n  tests: test\ncommands:\n  test: sh test/all.sh\n  test_class: sh <file>\n"


def spec(count):
    rules = [{"name": f"Rule {n}", "statement": f"Part {n} is done."} for n in range(1, count + 1)]
    empty = "vocabulary data states cross_cutting relations out_of_scope assumptions questions".split()
    return {"title": "Parts", "context": "Parts.", "overview": "Parts.", "use_cases": [{"name": "Use", "steps": ["Use it."]}], "rules": rules} | dict.fromkeys(empty, [])


def plan(count, task):
    rules = re.findall(r"^- ([A-Z]+-\d+):", task.split("The design rules:\n")[1], re.M)
    design = [{"rule": rule, "applied": True, "reason": "It is small."} for rule in rules]

    def batch(n):
        test = {"name": f"part {n}", "ids": [f"BR-0{n}"], "asserts": "It is done."}
        step = {"title": f"Part {n}", "test_file": f"test/p{n}.sh", "doubles": [], "stubs": [], "tests": [test], "production": [f"src/p{n}.txt"]}
        element = {"name": f"p{n}", "path": f"src/p{n}.txt", "owns": test["ids"]}
        return {"name": f"add part {n}", "intent": "A part.", "depends_on": [], "reason": "One rule.", "design": design, "decisions": [], "assumptions": [], "elements": [element], "steps": [step]}

    return {"scope": "Parts.", "design": "Files.", "batches": [batch(n) for n in range(1, count + 1)], "questions": []}


def play(count, messages):
    role, task = re.match(r"You are the ([^.]+)", messages[0]["content"])[1], messages[1]["content"]
    if role in ("test author", "implementer") and messages[-1]["role"] != "tool":
        n = re.search(r"Your task is F(\d)", task)[1]
        test = {"path": f"test/p{n}.sh", "content": f"# BR-0{n} part {n}\ngrep -q done src/p{n}.txt\n"}
        arguments = test if role == "test author" else {"path": f"src/p{n}.txt", "content": "done\n"}
        return {"tool_calls": [{"id": "c", "function": {"name": "file_write", "arguments": json.dumps(arguments)}}]}
    done = {"summary": "Done.", "io_calls": []}
    answers = {"analyst": spec(count), "auditor": {"gaps": []}, "test author": done, "implementer": done}
    return {"content": json.dumps(plan(count, task) if role == "planner" else answers.get(role, {"questions": []}))}


def dev_workflow():
    for count, files in ((1, 500), (8, 5000)):
        model = Model(lambda _: reply([play(count, json.loads(model.body)["messages"])]))
        project = Project(model.settings)
        for path, text in {".orkeon/repo.yaml": PACK, "test/all.sh": "true\n", **{f"src/d{n % 50}/f{n}.txt": "text\n" for n in range(files)}}.items():
            project.write(path, text)
        for git in ("init -b main", "config user.name Bench", "config user.email bench@example.test", "add .", "commit -m start"):
            project.run(*git.split(), program="git")
        for line in ("/dev-spec parts Add the parts", "/dev-plan", "/dev-batches", "/dev-status"):
            yield f"{line.split()[0]} of {count} batches, among {files} files", project.run("-p", line)[0], "ms"


BENCHES = (dev_workflow,)
