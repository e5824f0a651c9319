use std::fs;
use std::os::unix::fs::symlink;

use tempfile::TempDir;

use super::*;
use crate::run::Tokens;

/// A directory that is the user's home, Bullswarm's home and all of PATH.
fn machine(files: &[(&str, &str)], programs: &[&str]) -> TempDir {
    let dir = TempDir::new().unwrap();
    for (name, text) in files {
        fs::create_dir_all(dir.path().join(name).parent().unwrap()).unwrap();
        fs::write(dir.path().join(name), text).unwrap();
    }
    programs.iter().for_each(|name| symlink("/bin/sh", dir.path().join(name)).unwrap());
    dir
}

fn load(dir: &TempDir) -> Result<Config, String> {
    let machine =
        Machine { path: dir.path().into(), user_home: Some(dir.path().into()), built_ins: true };
    Config::load_on(dir.path(), machine).map_err(|error| shown(&error, dir))
}

fn shown(error: &ConfigError, dir: &TempDir) -> String {
    error.to_string().replace(&format!("{}/", dir.path().display()), "")
}

fn pools(config: &Config) -> Vec<&str> {
    config.accounts.iter().map(|account| account.name.as_str()).collect()
}

#[test]
fn the_built_in_data_loads() {
    let config = load(&machine(&[], &[])).unwrap();
    let names: Vec<&str> = config.connectors.iter().map(|one| one.name.as_str()).collect();
    assert_eq!(names, BUILT_IN.iter().map(|(name, _)| *name).collect::<Vec<_>>());
    assert!(!Connector::default().error_rules().is_empty());
    assert!(config.problems.is_empty() && config.accounts.is_empty());
    assert!(config.price(Some("openai/gpt-6-sol"), "any").is_some());
}

#[test]
fn every_line_of_the_template_can_be_turned_on() {
    let on = |line: &'static str| {
        line.strip_prefix('#').filter(|rest| !rest.starts_with(' ')).unwrap_or(line)
    };
    let text = edit::TEMPLATE.lines().map(on).collect::<Vec<_>>().join("\n");
    assert_eq!(Settings::parse(&text, Path::new("config.toml")).unwrap().pools.len(), 2);
}

#[test]
fn each_account_of_an_installed_cli_is_a_pool() {
    let settings =
        "[pools.'codex:team']\ndir = '~/team'\n[pools.'codex:lost']\nfree = true\n[pools.codx]";
    let files = [
        ("config.toml", settings),
        (".claude-work/.claude.json", ""),
        (".claude-plugin/notes", ""),
    ];
    let dir = machine(&files, &["claude", "codex"]);
    let config = load(&dir).unwrap();
    assert_eq!(pools(&config), ["claude-code", "claude-code:work", "codex", "codex:team"]);
    assert_eq!(Path::new(&config.accounts[3].env["CODEX_HOME"]), dir.path().join("team"));
    assert_eq!(
        config.problems.iter().map(|problem| shown(problem, &dir)).collect::<Vec<_>>(),
        [
            "config.toml: [pools.\"codex:lost\"]: set `dir` or `env` to say which account it is",
            "config.toml: [pools.\"codx\"]: no connector is named codx",
        ]
    );
}

#[test]
fn a_broken_connector_names_its_place_and_stops_no_other() {
    let mine =
        "\u{feff}{\"name\": \"mine\",\r\n\"spawn\": {\"cmd\": [\"claude\"]}, \"costRank\": 3}\r\n";
    let files =
        [("connectors/codex.json", "{\n  \"name\": \"codex\",\n}"), ("connectors/mine.json", mine)];
    let dir = machine(&files, &["claude", "codex"]);
    let config = load(&dir).unwrap();
    assert_eq!(pools(&config), ["claude-code", "mine"]);
    assert_eq!(shown(&config.problems[0], &dir), "connectors/codex.json:3:1: trailing comma");
}

#[test]
fn a_mistake_in_the_settings_names_its_place() {
    let error = |text| load(&machine(&[("config.toml", text)], &[])).unwrap_err();
    assert!(
        error("\r\n[pools.codex]\r\nreserve = 3")
            .starts_with("config.toml:3:1: unknown field `reserve`")
    );
    assert_eq!(
        error("pools.codex.reserve_pct = 130"),
        "config.toml:1:27: 130 is not a percentage from 0 to 100"
    );
    assert!(error("[projects.'.']\nnetwork = true").ends_with("must start with / or ~"));
}

#[test]
fn the_innermost_project_applies() {
    let settings = "[projects.'~/app']\nnetwork = true\n[projects.'~/app/é web']\nsetup = 'npm ci'";
    let dir = machine(&[("config.toml", settings), ("app/é web/src/a", ""), ("apple/a", "")], &[]);
    let project = |path| load(&dir).unwrap().project(&dir.path().join(path));
    assert!(project("app").allow().network);
    let inner = project("app/é web/src");
    assert_eq!((inner.allow().network, inner.setup.as_deref()), (false, Some("npm ci")));
    assert_eq!(project("apple"), Project::default());
}

#[test]
fn the_users_price_wins_and_a_class_without_a_rate_leaves_the_cost_unknown() {
    let config =
        load(&machine(&[("config.toml", "[prices.'gpt-6-*']\ninput = 1\noutput = 4")], &[]))
            .unwrap();
    let (price, basis) = config.price(Some("gpt-6-sol"), "codex").unwrap();
    let tokens = Tokens {
        standard_read: Some(1_000_000),
        cache_read: Some(0),
        reasoning: Some(500_000),
        ..Tokens::default()
    };
    assert_eq!((price.of(&tokens), basis.as_str()), (Some(3.0), "config.toml"));
    assert_eq!(price.of(&Tokens { cache_read: Some(1), ..tokens }), None);
    assert_eq!(config.price(None, "codex"), None);
}

#[test]
fn an_edit_keeps_comments_line_ends_and_the_link() {
    let before = "# mine\r\n[pools.codex] # work\r\nreserve_pct = 10 # for Fridays\r\n# away\r\nhold = true\r\n";
    let dir = machine(&[("dotfiles/bs.toml", before)], &[]);
    symlink(dir.path().join("dotfiles/bs.toml"), dir.path().join("config.toml")).unwrap();
    let set = |keys| edit::set(dir.path(), &["pools", "codex"], keys);
    set(vec![("reserve_pct", Some(30.into())), ("hold", None)]).unwrap();
    set(vec![("reserve_pct", Some(300.into()))]).unwrap_err();
    assert_eq!(
        fs::read_to_string(dir.path().join("dotfiles/bs.toml")).unwrap(),
        "# mine\r\n[pools.codex] # work\r\nreserve_pct = 30 # for Fridays\r\n# away\r\n"
    );
}
