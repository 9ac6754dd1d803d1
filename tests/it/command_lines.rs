//! Random command lines, held against bash itself: a line that the gate claims to understand runs
//! and writes only what the gate saw in it. `ORK_FUZZ=N` tries N lines.

use std::process::{Command, Stdio};

use fastrand::Rng;
use ork::bash::{Line, Simple, parse};

#[rustfmt::skip]
const WORDS: [&str; 30] = [
    "a", "-", "-x", "1", "'c d'", "\"c d\"", "$v", "\"$v\"", "${v}", "$(q r)", "\"$(q r)\"", "`q r`", "<(q r)", "a\\ b", "x=y", "{a,b}",
    "{1..2}", "*", "a#b", "'$(q)'", "\"\\$(q)\"", "$'a\\'b'", "\"a'b\"", "'a\"b'", "é", "==", "!", "\"a\nb\"", "\"\"", "{}",
];
#[rustfmt::skip]
const REDIRECTIONS: [&str; 14] = [
    ">f", ">>f", "2>f", "&>f", "2>&1", ">&2", ">/dev/null", "</dev/null", "<<<a", ">|f", "<<E\na\nE\n", "<<'E'\n$(q r)\nE\n", "<<-E\n\ta $v\n\tE\n", "<<E | q\na\nE\n",
];
/// No loop that could go on for ever, and no way out of the folder.
#[rustfmt::skip]
const NOISE: [&str; 44] = [
    " ", "\t", "\n", "\\", "\\\n", "'", "\"", "`", "$", "$(", "${", "(", ")", "{", "}", "[", "]", "#", " #", ";", "&", "|", "<", ">", "<<", "=", "-", "!", "~",
    "E", "\nE\n", "q", " q ", "1", "\u{a0}", "\u{2003}", "\u{2028}", "\\ ", "\\\\", "$\"", "$'", ",", "@", "\nq\n",
];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

fn statement(random: &mut Rng, depth: u32) -> String {
    let shapes = [
        "% ; %",
        "% && %",
        "% | %",
        "% & %",
        "%\n%",
        "% # c\n%",
        "( % )",
        "{ %; }",
        "if %; then %; fi",
        "for v in a b; do %; done",
        "case a in a) %;; esac",
        "v=$(%); %",
        "[ -n a ] && %",
        "! %",
    ];
    if depth > 0 && random.bool() {
        let mut parts = pick(random, &shapes).split('%');
        let first = parts.next().unwrap().to_owned();
        return parts.fold(first, |line, part| line + &statement(random, depth - 1) + part);
    }
    let mut command = pick(random, &["p", "p", "q", "v=a p", "'p'", "\\p"]).to_owned();
    for _ in 0..random.usize(..4) {
        command += pick(random, &[" ", " ", " ", ""]);
        command += pick(random, &WORDS);
    }
    if random.usize(..3) == 0 { command + " " + pick(random, &REDIRECTIONS) } else { command }
}

fn random_line(random: &mut Rng) -> String {
    let mut line = statement(random, 2);
    for _ in 0..random.usize(..4) {
        let at = line.floor_char_boundary(random.usize(..=line.len()));
        match random.usize(..4) {
            0 if at < line.len() => drop(line.remove(at)),
            _ => line.insert_str(at, pick(random, &NOISE)),
        }
    }
    line
}

/// The programs that bash starts, each with its arguments, and the files that it makes.
fn observe(line: &str) -> (Vec<Vec<String>>, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    // No program is found, so each comes to this function, which reports it in one write.
    let report = r#"exec 9>&1 >/dev/null; command_not_found_handle() { local IFS=$'\1'; local all="$*"; printf '%s\0' "${all//$'\n'/$'\2'}" >&9; }; PATH=/none; eval -- "$0""#;
    let mut bash = Command::new("/bin/bash");
    bash.args(["-c", report, line]).current_dir(&folder).env_clear().env("HOME", folder.path());
    let ran = bash.stdin(Stdio::null()).stderr(Stdio::null()).output().unwrap();
    let words = |call: &str| call.split('\u{1}').map(|word| word.replace('\u{2}', "\n")).collect();
    let files = folder.path().read_dir().unwrap();
    (
        String::from_utf8_lossy(&ran.stdout).split_terminator('\0').map(words).collect(),
        files.map(|file| file.unwrap().file_name().to_string_lossy().into()).collect(),
    )
}

fn foresaw(command: &Simple, started: &[String]) -> bool {
    let known = command.words.iter().take_while(|word| !word.dynamic && !word.glob).count();
    let same = command.words[..known].iter().map(|word| &word.text).eq(started.iter().take(known));
    same && (known < command.words.len() || known == started.len())
}

fn surprise(line: &Line) -> Option<String> {
    let (started, files) = observe(&line.text);
    let unseen = started.iter().find(|words| !line.commands.iter().any(|command| foresaw(command, words)));
    let unnamed = files
        .iter()
        .find(|file| !line.writes.iter().any(|word| word.dynamic || word.glob || word.text == **file));
    let seen: Vec<Vec<_>> =
        line.commands.iter().map(|command| command.words.iter().map(|word| &word.text).collect()).collect();
    let unseen = unseen.map(|words| format!("{:?} ran {words:?}, but was read as {seen:?}", line.text));
    unseen.or(unnamed.map(|file| format!("{:?} wrote {file:?}", line.text)))
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it needs bash 4")]
fn bash_does_only_what_the_gate_read() {
    let count = std::env::var("ORK_FUZZ").map_or(1000, |count| count.parse().unwrap());
    let mut random = Rng::with_seed(count as u64);
    let lines = (0..count).map(|_| parse(&random_line(&mut random)));
    let understood: Vec<_> = lines.filter(|line| line.opaque.is_none()).collect();
    let mut surprises: Vec<_> = understood.iter().filter_map(surprise).collect();
    surprises.sort_by_key(String::len);
    assert!(surprises.is_empty(), "{} lines:\n{:.12000}", surprises.len(), surprises.join("\n"));
    assert!(understood.len() > count / 4, "only {} lines were understood", understood.len());
}

/// A needless question is a fault too: it pushes people to allow everything.
#[test]
fn everyday_lines_are_understood() {
    for line in [
        "git log --format='%h %s' -n 5 HEAD~3..HEAD -- src/*.rs 2>/dev/null | head -20",
        "git diff HEAD^ @{u} stash@{0} && echo \"done: $?\" >&2",
        "grep -rn \"fn main$\" --include=*.rs . || true",
        "grep -E '^(a|b)$' f|sort|uniq -c;ls -la&&pwd",
        "find . -name \\*.ts -not -path './node_modules/*' \\( -newer a -o -size +1k \\) -exec wc -l {} \\;",
        "cargo test \\\n  --workspace \\\n  -- --nocapture 2>&1 | tail -n 40",
        "cd \"a b\"/c && RUST_LOG=debug npm run build -- --mode=production > out.log 2>&1 &",
        "for f in src/*.ts; do\n  wc -l \"$f\"\ndone",
        "while read -r line; do echo $line; done < list.txt",
        "if [ -f a ]; then cat a; else echo none; fi",
        "! grep -q x f",
        "cat - < a | diff - b 2>&1; tar cf - . > c; git checkout - >/dev/null; cd - && jq . - <<< '1'",
        "(cd a; make -j4) && { ls; ls ..; }",
        "git commit -m \"$(cat <<'EOF'\nAdd it\n\nIt's `fine`.\nEOF\n)\"",
        "cat > a.py << 'EOF'\nprint('$x')\n\nEOF\npython3 a.py",
        "cat <<EOF > a.txt\n  $name and ${other}\nEOF",
        "python3 - <<-\"END\" | tail -1\n\tprint(1)\n\tEND",
        "echo $(date +%s) `whoami` a\\ b é # a comment\nls",
        "awk -F: '{ print $1 }' a; sed -n '1,10p' b; mkdir -p a/{b,c}",
        "curl -s 'https://a.example/?a=1&b=2' -H \"X-A: b\" | jq '.a[0]' >& log.txt",
        "pip install a==1.0 'b>=2' && name=x && echo ${name}.txt",
    ] {
        assert_eq!(parse(line).opaque, None, "{line}");
    }
}

#[test]
fn lines_that_the_grammar_misreads_are_not_trusted() {
    for line in [
        "ls\n\\rm x",
        "ls # c\n\\rm x",
        "! { rm x; }",
        "v=$(ls)\\ls rm x",
        "echo $(v=$(ls)\\ls rm x)",
        "ls 1# $(rm x)",
        "find . -delete<<E\nE",
        "echo `ls` `rm x`",
        "\\ ls",
        "1v=a ls",
        "ls >&'$(rm x)'",
        "cat <<E |\nE\nls\nrm x\nE",
    ] {
        assert!(parse(line).opaque.is_some(), "{line}");
    }
}
