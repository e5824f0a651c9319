//! `workflow capabilities`: what a planning agent needs to know about this machine.

use jiff::Timestamp;
use serde_json::{Value, json};
use strum::VariantNames;

use crate::agent;
use crate::cli::{Context, Outcome};
use crate::config::{Account, Config};
use crate::program::{self, Effort, Lane, Reasoning};
use crate::view::{PoolView, QuotaView};

pub fn run(cx: &Context) -> Outcome {
    let (quota, now) = (super::open(cx)?, Timestamp::now());
    let (config, view) = (quota.config(), QuotaView::new(&quota.pools(now), now));
    let pools = config.accounts.iter().zip(&view.pools);
    cx.out.document(&json!({
        "schemaVersion": "bullswarm.workflow.capabilities.v1",
        "lanes": Lane::VARIANTS,
        "efforts": Effort::VARIANTS,
        "reasoning": Reasoning::VARIANTS,
        "engines": [program::SCHEMA_VERSION],
        "worktreeIsolation": config.machine.find("git").is_some(),
        "routing": { "next": view.next },
        "limits": {
            "depth": agent::process::depth(),
            "depthLimit": config.depth_limit,
            "steps": program::MAX_STEPS,
            "forEachItems": program::MAX_FOR_EACH,
        },
        "pools": Value::from_iter(pools.map(|(account, view)| pool(config, account, view))),
    }))
}

fn pool(config: &Config, account: &Account, view: &PoolView) -> Value {
    let pool = &account.pool;
    let confinement =
        |&lane| (Lane::to_string(&lane), agent::confinement(config, account, lane).into());
    let mut value = json!(view);
    value["capabilities"] = json!(account.connector.capabilities);
    value["models"] = json!(pool.models);
    value["reasoningLevels"] = json!(pool.reasoning_levels);
    value["rungs"] = json!(super::strategy::rungs_of(pool));
    value["maxConcurrent"] = json!(pool.max_concurrent);
    value["confinement"] = Value::Object(pool.lanes.iter().map(confinement).collect());
    value
}
