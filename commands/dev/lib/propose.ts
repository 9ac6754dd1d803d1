// Proposes a repository pack from a project's manifests.

export interface Survey {
  /** The files and folders at the top of the checkout. */
  names: string[];
  /** The text of package.json, if there is one. */
  packageJson?: string;
}

interface Proposal {
  from: string;
  layout: Record<string, string | string[]>;
  commands: Record<string, string | undefined>;
  /** How the language begins a comment. */
  comment: string;
}

type Detector = (survey: Survey, first: (...names: string[]) => string | undefined) => Proposal | undefined;

const cargo: Detector = (_, first) => {
  if (!first("Cargo.toml")) return;
  const isWorkspace = !first("src");
  return {
    from: "Cargo.toml",
    layout: {
      domain: first("src", "crates") ?? ".",
      ...(isWorkspace ? { test_files: ["*/tests/*"] } : { tests: "tests" }),
      build_outputs: ["target"],
    },
    commands: { build: "cargo build", test: "cargo test", test_class: "cargo test --test <name>" },
    comment: "//",
  };
};

function scriptsOf(packageJson = "{}"): Record<string, string | undefined> {
  try {
    return JSON.parse(packageJson).scripts ?? {};
  } catch {
    throw new Error("package.json is not valid JSON, so no pack can be proposed from it");
  }
}

const npm: Detector = ({ packageJson }, first) => {
  if (!first("package.json")) return;
  const { build, test = "" } = scriptsOf(packageJson);
  const hasRunner = test !== "" && !test.includes("no test specified");
  const runner = ["vitest run", "jest", "mocha"].find((each) => test.includes(each.replace(" run", "")));
  const isBuiltIn = !hasRunner || /^node --test\b/.test(test);
  const manager = first("pnpm-lock.yaml") ? "pnpm" : first("yarn.lock") ? "yarn" : "npm";
  return {
    from: "package.json",
    layout: {
      domain: first("src", "lib") ?? ".",
      tests: first("test", "tests", "__tests__") ?? "test",
      test_files: ["*.test.*", "*.spec.*"],
      build_outputs: ["node_modules", "dist", "coverage"],
    },
    commands: {
      build: build && `${manager} run build`,
      test: hasRunner ? `${manager} test` : "node --test",
      test_class: isBuiltIn ? "node --test <file>" : runner && `npx ${runner} <file>`,
    },
    comment: "//",
  };
};

const python: Detector = (_, first) => {
  const from = first("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt");
  if (!from) return;
  const pytest = `${first(".venv") ? ".venv/bin/python" : "python3"} -m pytest`;
  return {
    from,
    layout: {
      domain: first("src") ?? ".",
      tests: first("tests", "test") ?? "tests",
      test_files: ["conftest.py", "*/conftest.py"],
    },
    commands: { test: pytest, test_class: `${pytest} <file>` },
    comment: "#",
  };
};

const go: Detector = (_, first) => {
  if (!first("go.mod")) return;
  return {
    from: "go.mod",
    layout: { domain: ".", test_files: ["*_test.go", "testdata/*", "*/testdata/*"] },
    commands: { build: "go build ./...", test: "go test ./...", test_project: "go test ./<package>" },
    comment: "//",
  };
};

const dotnet: Detector = ({ names }, first) => {
  const from = names.find((name) => /\.(slnx?|[cf]sproj)$/.test(name));
  if (!from) return;
  return {
    from,
    layout: {
      domain: first("src") ?? ".",
      tests: first("tests", "test") ?? "tests",
      build_outputs: ["bin", "obj"],
    },
    commands: {
      restore: "dotnet restore",
      build: "dotnet build",
      test: "dotnet test",
      test_class: "dotnet test --filter <class>",
    },
    comment: "//",
  };
};

/** The text of a pack, or null if no manifest is known. npm comes last, as it is often only the tooling. */
export function proposePack(survey: Survey): string | null {
  const first = (...names: string[]) => names.find((name) => survey.names.includes(name));
  for (const detect of [cargo, go, dotnet, python, npm]) {
    const found = detect(survey, first);
    if (found) return asYaml(found);
  }
  return null;
}

function asYaml({ from, layout, commands, comment }: Proposal): string {
  const tests = { rule_trait: "rule", trait_pattern: `${comment} <name>: <id>` };
  const block = ([name, fields]: [string, object]) => [
    `${name}:`,
    ...Object.entries(fields)
      .filter(([, value]) => value)
      .map(([key, value]) => `  ${key}: ${JSON.stringify(value)}`),
  ];
  const blocks = Object.entries({ layout, commands, tests }).flatMap(block);
  return [`# Proposed from ${from.replace(/\s/g, " ")}. Correct what is wrong.`, ...blocks, ""].join("\n");
}
