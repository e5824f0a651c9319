//! What an attempt used, in tokens and in dollars at API rates.

use super::decode::Counted;
use crate::config::Price;
use crate::run::{TokenSource, Tokens, Usage};

/// `exchanged` is the bytes of the task and of the reply, for a CLI that counts nothing.
pub fn usage(
    counted: &Counted,
    exchanged: (usize, usize),
    price: impl FnOnce() -> Option<(Price, String)>,
) -> Usage {
    let estimate = |bytes: usize| Some(bytes.div_ceil(4) as u64);
    let (tokens, token_source) = match exchanged {
        _ if counted.tokens.total().is_some() => (counted.tokens, TokenSource::ProviderReported),
        (_, 0) => (Tokens::default(), TokenSource::Unknown),
        (task, reply) => {
            let (standard_read, output) = (estimate(task), estimate(reply));
            (Tokens { standard_read, output, ..Tokens::default() }, TokenSource::Estimated)
        }
    };
    // A CLI that doesn't know its model's price says that the tokens cost nothing.
    let reported = counted.cost_usd.filter(|&usd| usd > 0.0 || tokens.total() == Some(0));
    let priced = reported.map(|usd| (usd, "provider-reported".to_owned())).or_else(|| {
        let (price, basis) = price()?;
        Some((price.of(&tokens)?, basis))
    });
    let (api_usd, api_basis) = priced.unzip();
    Usage { tokens, token_source, api_usd, api_basis, ..Usage::default() }
}
