//! The serializable view-model: what every front end shows of a run. Pure.

mod commands;
mod glyphs;
mod narrate;
mod needs;
mod observed;
mod outcome;
mod phase;
mod planner;
mod proof;
mod quota;
pub mod receipt;
mod row;
mod run;
mod schedule;
mod spend;
mod step;
mod story;
pub mod units;

pub use commands::Commands;
pub use glyphs::{Glyphs, Mark};
use narrate::narrate;
pub use needs::{BLANK, Choice, Need, NeedKind};
pub use observed::{Observed, Origin, Standing};
pub use outcome::{Outcome, diff_stat, some_names};
pub use phase::{PhaseView, Phases};
pub use planner::PlannerView;
pub use proof::Proof;
pub use quota::{NextInLine, PoolStatus, PoolView, QuotaView, WindowView};
pub use row::{HANDBACK_WINDOW, Row};
pub use run::{Live, RunView};
pub use schedule::{Bar, Track};
pub use spend::{Amount, Share, Spend, Spent};
pub use step::{AttemptView, StepView};
use step::{check_output, staffing};
pub use story::{Moment, Story, Weight};
