//! The web tools and `fetch`, against servers that the test started.

use crate::support::*;

fn allowed(project: &Project, site: &Server, tool: &str, input: Value) -> Ran {
    project.tool(&["--allow", &format!("http_api({})", site.host())], tool, input)
}

#[test]
fn a_host_needs_a_rule_that_names_it() {
    let project = Project::new();
    let site = Server::new([Reply::of(404, "text/plain", "none")]);
    let get = json!({ "url": site.url });
    project.tool(&[], "http_api", get.clone()).exits(2).says("private address");
    project.tool(&["--allow", "http_api"], "http_api", get.clone()).exits(2);
    project
        .tool(
            &["--allow", &format!("web_scrape({})", site.host())],
            "http_api",
            json!({ "url": site.url, "method": "post" }),
        )
        .exits(2);
    project.tool(&[], "http_api", json!({ "url": "file:///a" })).exits(2).says("only http");
    assert!(site.seen().is_empty());
    let reply = allowed(&project, &site, "http_api", get).json();
    assert_eq!(
        (&reply["status_code"], &reply["is_success"], &reply["body"]),
        (&json!(404), &json!(false), &json!("none"))
    );
}

#[test]
fn each_redirect_is_judged_and_drops_credentials() {
    let project = Project::new();
    let far = Server::new([Reply::of(200, "text/plain", "far")]);
    let near = Server::new([Reply::of(302, "text/plain", "").header("location", &far.url)]);
    let request = json!({ "url": near.url, "headers": { "Authorization": "mine", "X-Key": "mine" } });
    allowed(&project, &near, "http_api", request.clone()).exits(2).says(far.host());
    assert!(far.seen().is_empty());
    project.tool(&["--allow", "http_api(127.0.0.1)"], "http_api", request).ok().says("\"body\": \"far\"");
    assert!(!far.last().headers.values().any(|value| value == "mine"));
    let circle = Server::new([Reply::of(301, "text/plain", "").header("location", "/again")]);
    allowed(&project, &circle, "http_api", json!({ "url": circle.url })).exits(2).says("redirects more than");
}

#[test]
fn pages_are_scraped() {
    let page = "<title> Docs </title><script>hidden()</script><h1>Head</h1><p>See <a class=x href=/a>this</a> and <a class=x href=/b>that</a>";
    let project = Project::new();
    let site = Server::new([Reply::of(200, "text/html", page)]);
    let scraped = allowed(&project, &site, "web_scrape", json!({ "url": site.url })).json();
    assert_eq!(
        (&scraped["title"], &scraped["content"]),
        (&json!("Docs"), &json!("# Head\n\nSee [this](/a) and [that](/b)"))
    );
    let found = allowed(
        &project,
        &site,
        "scrape_element",
        json!({ "url": site.url, "css_selector": "a.x", "max_elements": 1, "extract_attributes": ["href"] }),
    )
    .json();
    assert_eq!(
        (&found["elements"], &found["element_count"]),
        (&json!([{ "index": 0, "text": "this", "attributes": { "href": "/a" } }]), &json!(2))
    );
}

#[test]
fn github_pages_and_search_asks_searxng() {
    let site = Server::with(|seen, _| match seen.line.as_str() {
        line if line.ends_with("page=1") => Reply::json(
            200,
            json!([{ "number": 1, "title": "tok-12345" }, { "number": 2, "pull_request": {} }]),
        )
        .header("link", "<x>; rel=\"next\""),
        line if line.starts_with("GET /search") => {
            Reply::json(200, json!({ "results": [{ "title": "T", "url": "u", "score": 1 }] }))
        }
        _ => Reply::json(200, json!([{ "number": 3 }])),
    });
    let project = Project::new().env("GITHUB_TOKEN", "tok-12345");
    project.tool(&[], "web_search", json!({ "query": "a" })).exits(2).says("WebSearch:Endpoint");
    project.settings(json!({ "Orkeon": { "Tools": { "GitHub": { "BaseUrl": site.url }, "WebSearch": { "Endpoint": site.url } } } }));
    let listed = allowed(
        &project,
        &site,
        "github",
        json!({ "action": "list_issues", "owner": "o/../x", "repo": "r" }),
    )
    .json();
    assert_eq!(
        (&listed["total_count"], &listed["items"][0]["title"], &listed["items"][1]["number"]),
        (&json!(2), &json!("***"), &json!(3))
    );
    assert_eq!(
        (&site.last().line[..], &site.last().headers["authorization"][..]),
        ("GET /repos/o%2F..%2Fx/r/issues?per_page=100&page=2", "Bearer tok-12345")
    );
    allowed(
        &project,
        &site,
        "github",
        json!({ "action": "create_issue", "owner": "o", "repo": "r", "title": "t" }),
    )
    .exits(2)
    .says("github action=create_issue");
    assert_eq!(
        allowed(&project, &site, "web_search", json!({ "query": "a&b" })).json()["results"][0]["title"],
        "T"
    );
    assert_eq!(site.last().line, "GET /search?q=a%26b&format=json");
}

#[test]
fn fetch_goes_through_the_gate_and_can_be_aborted() {
    let site = Server::with(|seen, _| {
        if seen.line.contains("slow") { stall("") } else { Reply::json(201, json!({ "got": seen.body })) }
    });
    let project = Project::new();
    let body = "const reply = await fetch(args.raw[0], { method: 'POST', body: JSON.stringify({ é: 1 }), headers: { 'Content-Type': 'application/json' } });
        const late = await fetch(args.raw[0] + '/slow', { signal: AbortSignal.timeout(50) }).catch((error) => error.name);
        return ctx.continue(JSON.stringify([reply.status, reply.ok, reply.headers.get('Content-Type'), await reply.json(), late]));";
    let line = format!("/get {}", site.url);
    project.command("get", body).print(&line).exits(2).says("nobody is there to ask");
    assert_eq!(
        project.ork(&["--allow", &format!("fetch({})", site.host()), "-p", &line]).json(),
        json!([201, true, "application/json", { "got": { "é": 1 } }, "TimeoutError"])
    );
}

#[test]
fn a_secret_reaches_only_its_hosts_and_never_the_script() {
    let echo = || Server::with(|seen, _| Reply::of(200, "text/plain", &seen.headers["authorization"]));
    let jira = echo();
    let other = echo();
    let project = Project::new().env("JIRA_TOKEN", "real-value");
    project.settings(json!({ "Secrets": { "JIRA_TOKEN": { "Hosts": [jira.host()] } } }));
    let body = "for (const Authorization of [`Bearer ${secret('JIRA_TOKEN')}`, `Basic ${btoa(`me:${secret('JIRA_TOKEN')}`)}`]) ctx.writeLine(await (await fetch(args.raw[0], { headers: { Authorization } })).text());";
    project
        .command("jira", body)
        .print(&format!("/jira {}", jira.url))
        .ok()
        .says("Bearer ork-secret-")
        .hides("real-value")
        .hides("bWU6cmVhbC12YWx1ZQ");
    assert_eq!(
        jira.seen().iter().map(|seen| seen.headers["authorization"].clone()).collect::<Vec<_>>(),
        ["Bearer real-value", "Basic bWU6cmVhbC12YWx1ZQ=="]
    );
    project
        .ork(&["--allow", "fetch(127.0.0.1)", "-p", &format!("/jira {}", other.url)])
        .exits(2)
        .says("Secrets:JIRA_TOKEN:Hosts");
    assert!(other.seen().is_empty());
}

#[test]
fn a_page_that_stands_for_far_more_than_itself_is_refused() {
    let open_tags: String = (0..20)
        .map(|n| format!("<b a={n} {}>", (0..500).map(|n| format!("a{n} ")).collect::<String>()))
        .collect();
    for (tool, page, why) in [
        ("web_scrape", "<div>".repeat(1_000_000), "nested more than 400 deep"),
        ("scrape_element", "<div>".repeat(1_000_000), "nested more than 400 deep"),
        ("web_scrape", format!("<p>{open_tags}{}", "<p>x".repeat(100_000)), "the page "),
        (
            "web_scrape",
            format!("<table><tr>{}{}", "<th>".repeat(5000), "<tr><td>".repeat(5000)),
            "too large to write",
        ),
        ("web_scrape", "<blockquote>".repeat(300) + &"<p>a".repeat(2000), "too large to write"),
    ] {
        let site = Server::new([Reply::of(200, "text/html", page)]);
        let mut input = json!({ "url": site.url });
        if tool == "scrape_element" {
            input["css_selector"] = "div".into();
        }
        allowed(&Project::new(), &site, tool, input).exits(2).says(why);
    }
}

#[test]
fn a_page_is_read_in_its_encoding_and_says_each_thing_once() {
    let table = b"<table><tr><th>a long heading<tr><td>b</table>";
    for (kind, head) in
        [("text/html; Charset=latin1; x=y", ""), ("TEXT/HTML", "<meta charset='windows-1252'>")]
    {
        let chunks = vec![[head.as_bytes(), b"<div><div>caf\xe9</div>", table].concat()];
        let site = Server::new([Reply { chunks, ..Reply::of(200, kind, "") }]);
        let page =
            allowed(&Project::new(), &site, "web_scrape", json!({ "url": site.url, "selector": "div" }))
                .json();
        let content = page["content"].as_str().unwrap();
        assert!(content.matches("café").count() == 1 && !content.contains("b      "), "{content}");
    }
}

#[test]
fn a_label_in_a_page_does_not_garble_utf8() {
    let site = Server::new([Reply::of(200, "text/html", "<!-- <meta charset=latin1> --><p>café")]);
    allowed(&Project::new(), &site, "web_scrape", json!({ "url": site.url })).ok().says("café");
}

#[test]
fn a_search_that_failed_in_part_says_so() {
    let site = Server::new(
        [
            json!({ "results": [{ "title": "No address", "url": null }, { "url": "u" }] }),
            json!({ "results": [], "unresponsive_engines": [["brave", "timeout"]] }),
            json!({ "items": [], "total_count": 0, "incomplete_results": true }),
        ]
        .map(|body| Reply::json(200, body)),
    );
    let project = Project::new();
    project.settings(json!({ "Orkeon": { "Tools": { "GitHub": { "BaseUrl": site.url }, "WebSearch": { "Endpoint": site.url } } } }));
    let search = || allowed(&project, &site, "web_search", json!({ "query": "a" }));
    assert_eq!(search().json()["results"][0]["url"], "u");
    search().exits(2).says("brave");
    let found = allowed(&project, &site, "github", json!({ "action": "search_repos", "query": "a" }));
    assert_eq!(found.json()["truncated"], true);
}
