//! What holds for every verb.

use crate::harness::Sandbox;

#[test]
fn an_unknown_flag_exits_2_before_anything_is_created() {
    let sandbox = Sandbox::without_agents();
    let ran = sandbox.run(&["man", "--nope"]).exits(2);
    assert!(ran.stderr.starts_with("✗ unknown flag --nope\n"), "{ran:?}");
    assert!(ran.stderr.contains("usage: bullswarm man"), "{ran:?}");
    assert_eq!(sandbox.run(&["man", "--nope", "--json"]).exits(2).json()["error"], "usage");
    assert!(!sandbox.home.exists());
}
