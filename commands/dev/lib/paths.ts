// Paths, relative to the top of the checkout.

/** Whether it stays in the checkout, and means the same in a command line, a rule and a table. */
export function isPlainPath(path: string): boolean {
  const isPlain = (part: string) =>
    !/^(\.{0,2}|\.git|-.*)$/i.test(part) && !/[\p{C}*?\\|,`"'$;<>:]/u.test(part);
  return path.split("/").every(isPlain);
}

export function tidy(path: string): string {
  return path.trim().replace(/^(\.\/)+|\/+$/g, "") || ".";
}

export function isUnder(path: string, folder: string): boolean {
  return folder === "." || path === folder || path.startsWith(`${folder}/`);
}

/** A tool's path, from `root`. Null if it lies elsewhere. */
export function relativeTo(root: string, path: string): string | null {
  const parts: string[] = [];
  for (const part of (path.startsWith("/") ? path : `${root}/${path}`).split("/")) {
    if (part === "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  const whole = `/${parts.join("/")}`;
  return whole.startsWith(`${root}/`) ? whole.slice(root.length + 1) : null;
}

export function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** In the pack's patterns, `*` is any run of characters, `/` included. */
export function matches(path: string, pattern: string): boolean {
  return new RegExp(`^${pattern.split(/\*+/).map(escaped).join(".*")}$`).test(path);
}

/** The same pattern as the gate's rules spell it, where a lone `*` stays in its segment. */
export function gatePatterns(pattern: string): string[] {
  const [first = "", ...rest] = pattern.split(/\*+/);
  return rest.reduce(
    (starts, part) => starts.flatMap((start) => [`${start}*${part}`, `${start}*/**/*${part}`]),
    [first],
  );
}
