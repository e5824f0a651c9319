use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// The running executable, found once: after an upgrade, asking again names a deleted file.
pub static EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::current_exe().and_then(std::fs::canonicalize).unwrap_or_else(|_| "bullswarm".into())
});

/// What to type to start this executable: its bare name only when PATH resolves to it.
pub fn launcher() -> String {
    let on_path = which::which("bullswarm").ok().and_then(|path| path.canonicalize().ok());
    let is_on_path = on_path.as_ref() == Some(&*EXECUTABLE);
    let path = if is_on_path { Path::new("bullswarm") } else { &EXECUTABLE };
    path.to_string_lossy().into_owned()
}
