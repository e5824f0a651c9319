use std::fs;
use std::time::Duration;

use super::{ControlError, Following, refuse, request};
use crate::run::Request;
use crate::store::{Lease, RunDir, cannot};

/// Removes a run's records. Its worktrees and save points are left to `home prune`.
pub fn delete(dir: &RunDir, force: bool) -> Result<(), ControlError> {
    match Following::open(dir) {
        Ok(following) if following.run.status.is_finished() => {}
        Ok(_) if force => drop(request(dir, &Request::Cancel, Duration::from_secs(30))?),
        Ok(_) => return refuse("the run has not finished; cancel it first, or add --force"),
        // A damaged run can only be deleted.
        Err(ControlError::Store(_)) => {}
        Err(error) => return Err(error),
    }
    let Some(_lease) = Lease::take_from_leaver(dir)? else {
        return refuse("the run's kernel is still running");
    };
    // Under a draft's name, no reader sees it half gone.
    let doomed = dir.path.with_file_name(format!(".{}", dir.id));
    fs::rename(&dir.path, &doomed)
        .and_then(|()| fs::remove_dir_all(&doomed))
        .map_err(cannot("delete", &dir.path))?;
    dir.stderr_log().parent().map(fs::remove_dir_all);
    Ok(())
}
