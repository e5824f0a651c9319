//! Sign-ins, API keys and meters.

use serde_json::{Value, json};

use super::{Real, attempts, recorded};
use crate::harness::Ran;

fn billed_a_key(real: &Real) -> bool {
    let program = json!({"steps": [{"id": "ask", "prompt": "Say hello."}]});
    let run = real.complete(json!([{"turns": [{"text": "Hello."}]}]), program, &[]);
    attempts(&run, "ask")[0].worked().unwrap().notes.iter().any(|note| note.contains("API key"))
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_subscription_never_bills_an_inherited_key_and_a_key_alone_works() {
    assert!(!billed_a_key(&Real {
        env: vec!["ANTHROPIC_API_KEY=dummy"],
        ..Real::new(&["claude-code"])
    }));
    assert!(!billed_a_key(&Real { env: vec!["CODEX_API_KEY=dummy"], ..Real::new(&["codex"]) }));
    assert!(billed_a_key(&Real { auth: "key", ..Real::new(&["claude-code"]) }));
}

#[test]
#[ignore = "needs the real CLIs"]
fn an_inherited_token_signs_in_only_the_main_account() {
    let real = Real::new(&["claude-code"]);
    let (file, dir) = (real.home.join("config.toml"), real.root.join("work"));
    let account = format!("[pools.'claude-code:work']\ndir = '{}'\n", dir.display());
    std::fs::write(&file, std::fs::read_to_string(&file).unwrap() + &account).unwrap();
    let report = Ran::of(&mut real.inside(json!([]), &["doctor", "--json"])).exits(1).json();
    let failed = report["checks"].as_array().unwrap().iter().filter(|check| check["ok"] == false);
    assert_eq!(failed.map(|check| &check["id"]).collect::<Vec<_>>(), ["claude-code:work sign-in"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn meters_come_from_claude_codes_stream_and_from_codexs_own_command() {
    let real = Real::new(&["claude-code", "codex"]);
    let rules = json!([recorded("openai", "/wham/usage", ""), recorded("anthropic", "hello", "")]);
    let program = json!({"steps": [{"id": "ask", "prompt": "Say hello.", "route": {"pools": {"use": ["claude-code"]}}}]});
    real.complete(rules.clone(), program, &[]);
    let pools =
        Ran::of(&mut real.inside(rules, &["pools", "--json", "--pool", "claude-code,codex"]))
            .exits(0)
            .json();
    for pool in pools["pools"].as_array().unwrap() {
        let used = |at: usize| pool["windows"][at]["usedPct"].as_f64();
        assert_eq!((used(0), used(1)), (Some(42.0), Some(17.0)), "{pool}");
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn doctor_passes_every_cli_and_finds_an_account_that_is_signed_out() {
    let real = Real::new(&super::POOLS);
    let doctor = || Ran::of(&mut real.inside(json!([]), &["doctor", "--json"]));
    let checks = |report: Value, key: &str, value: bool| {
        let checks =
            report["checks"].as_array().unwrap().iter().filter(|check| check[key] == value);
        checks.map(|check| format!("{}: {}", check["id"], check["fix"])).collect::<Vec<_>>()
    };
    assert_eq!(checks(doctor().exits(0).json(), "warning", true), [""; 0]);

    std::fs::create_dir(real.root.join("work")).unwrap();
    let dir = real.root.join("work").display().to_string();
    let settings = format!("[pools.'codex:work']\ndir = '{dir}'\n");
    crate::harness::write(&real.home.join("config.toml"), &settings);
    let fix = format!("\"codex:work sign-in\": \"CODEX_HOME={dir} codex login\"");
    assert_eq!(checks(doctor().exits(1).json(), "ok", false), [fix]);
}
