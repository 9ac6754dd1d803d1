//! The several ways in which models, rules and hooks spell one name.

/// What other agents call our tools.
#[rustfmt::skip]
const ALIASES: [(&str, &str); 19] = [
    ("bash", "shell_command"), ("shell", "shell_command"), ("start_background_process", "shell_command"),
    ("read", "file_read"), ("read_file", "file_read"), ("write", "file_write"), ("write_file", "file_write"),
    ("edit", "edit_file"), ("multiedit", "multi_edit"), ("list_directory", "directory_read"), ("ls", "directory_read"),
    ("web_fetch", "web_scrape"), ("webfetch", "web_scrape"), ("websearch", "web_search"), ("fetch", "http_api"),
    ("ask_user", "human_input"), ("rename_file", "move_file"), ("mkdir", "create_directory"), ("stop_process", "shell_command"),
];

/// `filePath`, `file-path` and `FILE_PATH` are one name.
pub fn same_name(a: &str, b: &str) -> bool {
    let letters =
        |name| str::bytes(name).filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase());
    letters(a).eq(letters(b))
}

/// Whether `given` is a way to name the tool `own`.
pub fn means(given: &str, own: &str) -> bool {
    let given = given.trim();
    same_name(given, own)
        || ALIASES.iter().any(|(alias, meant)| *meant == own && alias.eq_ignore_ascii_case(given))
}
