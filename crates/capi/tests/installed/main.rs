//! The library as its users get it: installed under a prefix, with programs built beside that.

mod examples;
mod prefix;
mod programs;
