//! DLP: its detectors, and each action on each channel.

use ork::privacy::{self, Channel, SECRETS, Stream};

use crate::gate::attempt;
use crate::secrets::{KEY, assert_finds, spelled};
use crate::support::*;

const ADDRESS: &str = "mara.quill@brightmail.org";

fn with(project: Project, mut dlp: Value) -> Project {
    dlp["Enabled"] = true.into();
    project.settings(json!({ "Orkeon": { "Dlp": dlp } }));
    project
}

/// Every other channel allows.
fn only(project: Project, channel: &str, action: &str) -> Project {
    with(project, json!({ "DefaultAction": "Allow", "Channels": { channel: action } }))
}

#[test]
fn a_value_needs_its_layout_and_its_checksum() {
    let settings = json!({ "Patterns": { "Staff ID": r"\bEMP-\d{6}\b" }, "AllowedValues": ["Help@Shop.io"] });
    let rows = [
        ("<josé.r+x@mail.example.co.uk>.", Some("email")),
        ("?to=mara%40brightmail.org", Some("email")),
        ("git@github.com:a/b logo@2x.png react@18.2.0 ssh://me@host.org help@shop.io", None),
        ("call +33 6 12 34 56 78.", Some("phone")),
        ("+14155550132", Some("phone")),
        ("(415) 555-0132", Some("phone")),
        ("tel 06 12 34 56 78", Some("phone")),
        ("+2147483647 +0.123456789012 2027-01-04 192.168.100.200 ff 01 02 03 04 05 06 07", None),
        ("qty 2 4111 1111 1111 1111", Some("card")),
        ("5555-5555-5555-4444", Some("card")),
        ("a,378282246310005,b", Some("card")),
        ("4111111111111112 0.4111111111111111 x4111111111111111 1700000000000004", None),
        ("DE89370400440532013000", Some("iban")),
        ("FR14 2004 1010 0505 0001 3M02 606", Some("iban")),
        ("DE89370400440532013001", None),
        ("SSN 536-90-4399", Some("national-id")),
        ("2 55 08 14 168 025 38", Some("national-id")),
        ("AB 12 34 56 C", Some("national-id")),
        ("12345678Z", Some("national-id")),
        ("529.982.247-25", Some("national-id")),
        ("130-692-544", Some("national-id")),
        ("000-12-3456 255081416802539 12345678A 529.982.247-26 130-692-545", None),
        ("by EMP-004211", Some("staff-id")),
    ];
    assert_finds(&with(Project::new(), settings), &rows);
    let no_email = with(Project::new(), json!({ "Detectors": { "Email": false } }));
    assert_finds(&no_email, &[(ADDRESS, None), ("536-90-4399", Some("national-id"))]);
}

#[test]
fn a_bad_pattern_or_policy_stops_the_start() {
    for (dlp, key) in [
        (json!({ "Patterns": { "Staff": "EMP-(" } }), "Orkeon:Dlp:Patterns:Staff"),
        (json!({ "Patterns": { "Staff": r"\d*" } }), "Orkeon:Dlp:Patterns:Staff"),
        (json!({ "Channels": { "Logs": "Hide" } }), "Orkeon:Dlp:Channels:Logs"),
        (json!({ "Channels": { "Log": "Block" } }), "Orkeon:Dlp:Channels:Log; did you mean Logs?"),
        (json!({ "DefaultAction": "Warn" }), "Orkeon:Dlp:DefaultAction"),
    ] {
        with(Project::new(), dlp).print("/help").exits(1).says(key);
    }
    Project::new()
        .env("ORKEON_Orkeon__Dlp__Enable", "true")
        .print("/help")
        .exits(1)
        .says("did you mean Enabled?");
}

#[test]
fn it_is_off_unless_it_is_turned_on() {
    let project = Project::new();
    project.write("a", ADDRESS);
    assert_eq!(attempt(project, &[], &[("file_read", json!({ "path": "a" }))]).1, [ADDRESS]);
}

/// What got through a channel, or why nothing did.
fn passed(channel: &str, action: &str) -> String {
    let site = Server::new([Reply::of(200, "text/plain", "")]);
    let delegation = call("spawn_agent", json!({ "agent": "child", "input": ADDRESS }));
    let model = Server::new([delegation, text("done")]);
    let project = only(Project::with_model(&model), channel, action);
    let script = match channel {
        "ToolOutput" => "return (await tools.fileRead({ path: 'a' })).content;".into(),
        "Logs" => format!("console.log('{ADDRESS}');"),
        "Memory" => format!(
            "await tools.memoryStore({{ operation: 'add', content: '{ADDRESS}' }});
             return (await tools.memoryStore()).entries[0].content;"
        ),
        "ExternalOutput" => format!("await fetch('{}', {{ method: 'POST', body: '{ADDRESS}' }});", site.url),
        _ => "const agent = (name) => agentBuilder().name(name).role('r').goal('g')
                  .body((input, ctx) => (name === 'child' ? void console.log(input) : ctx.llm.act('go')))
                  .build();
              await crewBuilder().withAgents([agent('parent'), agent('child')]).build().runAgent('parent');"
            .into(),
    };
    project
        .write("a", ADDRESS)
        .write("x.ork.ts", format!("export default await (async () => {{ {script} }})();"));
    let allow = format!("http_api({})", site.host());
    let ran = project.ork(&["run", "x.ork.ts", "--mode", "bypassPermissions", "--allow", &allow]);
    let sent: String = site.seen().iter().map(|seen| seen.body.to_string()).collect();
    let results: String = model.seen().iter().flat_map(Seen::results).collect();
    [ran.out, ran.err, sent, results].concat()
}

#[test]
fn each_channel_allows_masks_or_blocks() {
    for channel in ["ToolOutput", "Delegation", "Logs", "Memory", "ExternalOutput"] {
        contains(passed(channel, "Allow"), ADDRESS);
        let mask = if channel == "ExternalOutput" { "[redacted email]" } else { "[masked:email:" };
        for (action, wanted) in
            [("Mask", mask), ("Block", &format!("(email), which Orkeon:Dlp:Channels:{channel} blocks"))]
        {
            // An error shows the script's own line.
            let seen: String = passed(channel, action).lines().filter(|line| !line.contains(" | ")).collect();
            contains(&seen, wanted);
            assert!(!seen.contains(ADDRESS), "{channel} {action}: {seen}");
        }
    }
}

#[test]
fn a_blocked_prompt_is_not_sent_and_the_session_goes_on() {
    let model = Server::new([spelled(&format!("Ask {ADDRESS} or +1 415 555 0132"))]);
    let project = only(Project::with_model(&model), "ExternalOutput", "Block");
    let ran = project.piped(&[], &format!("Write to {ADDRESS}\nWho, then?\n"));
    ran.says("the prompt holds personal data (email)").says("] or [masked:phone:").hides(ADDRESS);
    assert_eq!(model.seen().len(), 1);
    assert!(!model.last().body.to_string().contains(ADDRESS));
}

#[test]
fn an_edit_keeps_the_personal_data_around_it() {
    let project = with(Project::new(), json!({}));
    project.write("a.csv", format!("mara,{ADDRESS},4111 1111 1111 1111\n"));
    let (project, results) = attempt(project, &[], &[("file_read", json!({ "path": "a.csv" }))]);
    let content = format!("{}new,new@brightmail.org\n", results[0].replace("mara", "Mara"));
    let write = ("file_write", json!({ "path": "a.csv", "content": content }));
    let (project, _) = attempt(project, &["--mode", "acceptEdits"], &[write]);
    assert_eq!(
        project.read("a.csv"),
        format!("Mara,{ADDRESS},4111 1111 1111 1111\nnew,new@brightmail.org\n")
    );
}

/// In this process, as a socket does not let a test choose where a stream is parted.
#[test]
fn a_stream_is_masked_alike_wherever_it_is_parted() {
    let project = Project::new();
    let mut settings = ork::settings::Settings { home: project.home.clone(), ..Default::default() };
    settings.root.orkeon.dlp.enabled = true;
    privacy::start(&settings).unwrap();
    privacy::register(KEY);
    let text = format!(
        "é {ADDRESS}, 4111 1111 1111 1111 or GB29 NWBK 6016 1331 9268 19.\n\
         (415) 555-0132 日本{KEY}語 +33 6 12 34 56 78"
    );
    let guard = SECRETS.on(Channel::ExternalOutput);
    let whole = guard.mask(&text);
    assert_eq!(whole.matches("[masked:").count(), 6);
    assert_eq!(guard.mask(&whole), whole);
    let halves = text.char_indices().map(|(at, _)| vec![&text[..at], &text[at..]]);
    for pieces in halves.chain([text.split_inclusive(|_| true).collect()]) {
        let mut stream = Stream::new(guard);
        let handed: String = pieces.iter().map(|piece| stream.push(piece)).collect();
        assert_eq!(handed + &stream.finish(), whole, "{pieces:?}");
    }

    // No text makes a detector fail, and JSON stays JSON.
    let parts = [
        "-----BEGIN PRIVATE KEY-----",
        "-----END PRIVATE KEY-----",
        "\n",
        "\\",
        "n",
        "\"",
        "é",
        "@",
        "%40",
        "%",
        "+",
        "(",
        ")",
        " ",
        "-",
        ".",
        ":",
        "://",
        "[masked:",
        "]",
        "a.org",
        "4111",
        "0",
        "GB29",
        "AB",
        "Bearer ",
        "sk-",
        KEY,
        &KEY[3..],
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..3000 {
        let text: String = (0..random.usize(..14)).map(|_| parts[random.usize(..parts.len())]).collect();
        let masked: String = serde_json::from_str(&privacy::LOGS.mask_json(json!(text).to_string())).unwrap();
        assert!(!masked.contains(&KEY[3..]) && !privacy::LOGS.redact(&text).contains(&KEY[3..]), "{text}");
    }
}
