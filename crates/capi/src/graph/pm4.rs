//! Graphs that are replayed as retained PM4.

use std::ffi::c_char;

use super::{already_built, built};
use crate::boundary::{array_mut, required};
use crate::handle::exclusive;
use crate::{guard, hsad_graph, hsad_status};

/// Like hsad_graph_build, for a graph that is replayed as one packet of PM4 commands.
///
/// THIS HAS NEVER RUN ON HARDWARE, AND A MISTAKE CAN RESET THE GPU. It needs a gfx1100, gfx1151 or
/// gfx1201, ROCr 6.3 or later, and kernels without scratch. If anything speaks against PM4, the call
/// still succeeds, the graph runs as AQL, and hsad_graph_pm4 tells why.
///
/// One thread per graph. The first call for a GPU waits for a short trial.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_build_pm4(graph: Option<&mut hsad_graph>) -> hsad_status {
    guard(|| {
        let state = exclusive(graph)?;
        // SAFETY: the caller accepts the risk.
        state.graph = Some(unsafe { state.builder.take().ok_or_else(already_built)?.build_pm4() });
        Ok(())
    })
}

/// Gives the commands of a graph that runs as PM4. If it runs as AQL, the error says why: it is
/// HSAD_ERROR_UNSUPPORTED if PM4 was not asked for or not allowed, and another if something failed.
///
/// Any thread. The words are the graph's, and last until it is patched or destroyed.
#[unsafe(no_mangle)]
pub extern "C" fn hsad_graph_pm4(
    graph: Option<&hsad_graph>,
    words: Option<&mut *const u32>,
    count: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        let (words, count) = (required(words, "words")?, required(count, "count")?);
        let commands = built(graph)?.pm4()?.words();
        (*words, *count) = (commands.as_ptr(), commands.len());
        Ok(())
    })
}

/// Writes those commands as text, one on each line, or fails as hsad_graph_pm4 does.
///
/// As with snprintf, `text` gets at most `capacity` bytes with the final zero, and `length` gets the
/// length of the whole text without it. Any thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hsad_graph_pm4_text(
    graph: Option<&hsad_graph>,
    text: *mut c_char,
    capacity: usize,
    length: Option<&mut usize>,
) -> hsad_status {
    guard(|| {
        // SAFETY: the caller has `capacity` bytes at `text`.
        let room = unsafe { array_mut(text.cast::<u8>(), capacity, "text") }?;
        let (length, whole) = (required(length, "length")?, built(graph)?.pm4()?.to_string());
        if let Some(most) = capacity.checked_sub(1) {
            let end = whole.len().min(most);
            room[..end].copy_from_slice(&whole.as_bytes()[..end]);
            room[end] = 0;
        }
        *length = whole.len();
        Ok(())
    })
}
