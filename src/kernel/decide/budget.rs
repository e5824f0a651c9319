//! The caps that stop new launches. Running workers are never cut short by one.

use jiff::Timestamp;

use crate::run::Run;

/// Why nothing may start at `time`, not even a shell step.
pub fn out_of_time(run: &Run, time: Timestamp) -> Option<String> {
    let stop_at = run.settings().caps.stop_at.filter(|&stop_at| time >= stop_at)?;
    Some(format!("--stop-at {stop_at:.0} allows no later launch"))
}

/// Why no agent may start. An unknown figure is never taken for zero.
pub fn spent(run: &Run, now: Timestamp) -> Option<String> {
    let caps = run.settings().caps;
    let usd = run.usage.api_known_subtotal_usd.unwrap_or_default();
    let tokens = run.usage.tokens.unwrap_or_default();
    let dispatches = caps.max_dispatches.filter(|&max| run.dispatches >= max);
    let dispatches = dispatches.map(|max| format!("--max-dispatches {max} is used up"));
    let money = caps.max_usd.and_then(|max| match run.unpriced {
        _ if usd >= max => Some(format!("--max-usd {max} is used up, at ${usd:.2}")),
        0 => None,
        _ => Some(format!(
            "--max-usd {max} can't be kept, as an attempt has no known price; \
             add its model's price to config.toml, or use --max-tokens"
        )),
    });
    let tokens = caps.max_tokens.and_then(|max| match run.uncounted {
        _ if tokens >= max => Some(format!("--max-tokens {max} is used up, at {tokens}")),
        0 => None,
        _ => Some(format!("--max-tokens {max} can't be kept, as an attempt has no token count")),
    });
    out_of_time(run, now).or(dispatches).or(money).or(tokens)
}
