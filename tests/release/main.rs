//! The last release's examples, unchanged, on today's libraries. Each checks its own results.
//!
//! `frozen` holds them as they were released, with that release's C header. Never edit it.

mod c;
mod rust;

/// The device that the suite runs on.
fn device() -> String {
    std::env::var("HSA_DISPATCH_DEVICE").unwrap_or_else(|_| "virtual".into())
}
