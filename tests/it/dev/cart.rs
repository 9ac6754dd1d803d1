//! A small project, and a model that plays every role in building two functions for it.

use crate::support::*;

pub struct Language {
    files: &'static [(&'static str, &'static str)],
    /// `NAME` stands for a batch's function, `ID` for its rule, and `WANT` for what it gives for 10.
    test_file: &'static str,
    test: &'static str,
    source_file: &'static str,
    source: &'static str,
}

pub const NODE: Language = Language {
    files: &[
        ("package.json", r#"{ "name": "cart" }"#),
        ("src/total.js", "// TODO\n"),
        ("src/discount.js", "// TODO\n"),
        ("test/old.test.js", "require('node:test')('old', () => {});\n"),
        ("README.md", "A cart.\n"),
    ],
    test_file: "test/NAME.test.js",
    test: "// rule: ID\nrequire('node:test')('NAME of ten', () => {\n  \
           require('node:assert').equal(require('../src/NAME.js').NAME(10), WANT);\n});\n",
    source_file: "src/NAME.js",
    source: "exports.NAME = (price) => price BY;",
};

pub const RUST: Language = Language {
    files: &[
        (
            "Cargo.toml",
            "[package]\nname = \"cart\"\nedition = \"2021\"\n[lib]\ndoctest = false\ntest = false\n",
        ),
        ("src/lib.rs", "pub mod discount;\npub mod total;\n"),
        ("src/total.rs", "// TODO\n"),
        ("src/discount.rs", "// TODO\n"),
    ],
    test_file: "tests/NAME.rs",
    test: "// rule: ID\n#[test]\nfn NAME_of_ten() {\n    assert_eq!(cart::NAME::NAME(10), WANT);\n}\n",
    source_file: "src/NAME.rs",
    source: "pub fn NAME(price: u32) -> u32 {\n    price BY\n}",
};

/// One request to the model.
pub struct Turn {
    pub role: String,
    pub task: String,
    /// What its tool calls gave. Empty at the start of a role's work.
    pub results: Vec<String>,
}

impl Turn {
    pub fn of(seen: &Seen) -> Self {
        let content = |at: usize| seen.body["messages"][at]["content"].as_str().unwrap();
        let role = content(0).trim_start_matches("You are the ").split('.').next().unwrap();
        Self { role: role.into(), task: content(1).into(), results: seen.results() }
    }

    /// As in `F1 step 1 RED`.
    pub fn begins(&self, phase: &str) -> bool {
        self.is(phase) && self.results.is_empty()
    }

    pub fn is(&self, phase: &str) -> bool {
        self.task.contains(&format!("Your task is {phase}"))
    }
}

pub fn answer(json: Value) -> Reply {
    finished(vec![delta(json!({ "content": json.to_string() }))])
}

pub fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("file_write", json!({ "path": path, "content": content }))
}

pub fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit_file", json!({ "path": path, "old_string": old, "new_string": new }))
}

fn fill(template: &str, batch: usize) -> String {
    let values = [["total", "BR-01", "12", "+ 2"], ["discount", "BR-02", "9", "- 1"]][batch];
    let slots = ["NAME", "ID", "WANT", "BY"].into_iter().zip(values);
    slots.fold(template.into(), |text, (slot, value)| text.replace(slot, value))
}

fn spec() -> Value {
    json!({
        "title": "Cart prices", "context": "A shop.", "vocabulary": [], "overview": "Prices.",
        "use_cases": [{ "name": "Pay", "steps": ["The buyer sees the price."] }],
        "rules": [
            { "name": "Total", "statement": "Shipping adds 2." },
            { "name": "Discount", "statement": "A coupon takes off 1." },
        ],
        "data": [], "states": [], "cross_cutting": [], "relations": [], "out_of_scope": [],
        "assumptions": [], "questions": [],
    })
}

impl Language {
    fn plan(&self, task: &str) -> Value {
        let rules = task.split("The design rules:\n").nth(1).unwrap().lines();
        let design: Vec<_> = rules
            .map_while(|line| line.strip_prefix("- ")?.split(':').next())
            .map(|rule| json!({ "rule": rule, "applied": true, "reason": "One pure function." }))
            .collect();
        let batch = json!({
            "name": "add NAME", "intent": "Gives the NAME.", "depends_on": [], "reason": "One rule.",
            "design": design, "decisions": [], "assumptions": [],
            "elements": [{ "name": "NAME", "path": self.source_file, "owns": ["ID"] }],
            "steps": [{
                "title": "NAME", "test_file": self.test_file, "doubles": [], "stubs": [],
                "tests": [{ "name": "NAME of ten", "ids": ["ID"], "asserts": "It is WANT." }],
                "production": [self.source_file],
            }],
        });
        let batches = [0, 1].map(|at| serde_json::from_str::<Value>(&fill(&batch.to_string(), at)).unwrap());
        json!({ "scope": "Prices.", "design": "Two functions.", "batches": batches, "questions": [] })
    }

    fn play(&self, turn: &Turn) -> Reply {
        let fill = |template| fill(template, usize::from(turn.is("F2")));
        let writes = turn.results.is_empty() && !turn.task.contains("— Correction");
        match turn.role.as_str() {
            "analyst" => answer(spec()),
            "planner" => answer(self.plan(&turn.task)),
            "auditor" => answer(json!({ "gaps": [] })),
            "test author" if writes => calls(&[write(&fill(self.test_file), &fill(self.test))]),
            "implementer" if writes => calls(&[edit(&fill(self.source_file), "// TODO", &fill(self.source))]),
            "test author" | "implementer" => answer(json!({ "summary": "Done.", "io_calls": [] })),
            _ => answer(json!({ "questions": [] })),
        }
    }

    /// A repository on `main` with a bare `origin`. The model plays well, but where `twist` answers for it.
    pub fn project(
        &'static self,
        twist: impl Fn(&Turn) -> Option<Reply> + Send + Sync + 'static,
    ) -> (Project, Server) {
        let model = Server::with(move |seen, _| {
            let turn = Turn::of(seen);
            twist(&turn).unwrap_or_else(|| self.play(&turn))
        });
        let mut project = Project::with_model(&model);
        for name in ["CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"] {
            if let Ok(value) = std::env::var(name) {
                project = project.env(name, &value);
            }
        }
        for (path, content) in self.files {
            project.write(path, content);
        }
        project.commit_all();
        let origin = project.outside().join("origin.git").display().to_string();
        project.git(&["clone", "--bare", ".", &origin]);
        project.git(&["remote", "add", "origin", &origin]);
        (project, model)
    }

    pub fn planned(
        &'static self,
        twist: impl Fn(&Turn) -> Option<Reply> + Send + Sync + 'static,
    ) -> (Project, Server) {
        let (project, model) = self.project(twist);
        project.print("/dev-spec cart Add shipping and coupons to the cart's price").ok();
        project.print("/dev-plan").ok();
        (project, model)
    }
}
