//! What the tests of every crate share: compilers, fixtures and process isolation.
//!
//! It depends on no other crate of the workspace, so the dispatcher and the virtual GPU can both
//! use it and still share no definitions.

mod compile;
mod corpus;
mod hip;
mod machine;
mod process;

pub use compile::Compile;
pub use corpus::{corpus, corpus_names};
pub use hip::{hip_library, hip_link_flags};
pub use machine::{runtime_knows, runtime_library, skip, workspace_root};
pub use process::{Finished, isolated, isolated_with, run};
