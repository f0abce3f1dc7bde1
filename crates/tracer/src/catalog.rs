//! What the trace says about each function, worked out from its name and its types as written.

use hsa_dispatch_timeline::format::{Function, Group, Parameter, Shape};

use crate::{hip, hsa};

/// HSA's functions are numbered from zero, and HIP's from here.
pub(crate) const FIRST_HIP: u16 = 256;
/// More than any function's number.
pub(crate) const FUNCTIONS: usize = 512;

const _: () = assert!(hsa::SIGNATURES.len() <= FIRST_HIP as usize);
const _: () = assert!(FIRST_HIP as usize + hip::SIGNATURES.len() <= FUNCTIONS);

/// A function's declaration, as text.
pub(crate) struct Signature {
    pub(crate) name: &'static str,
    pub(crate) parameters: &'static [(&'static str, &'static str)],
    pub(crate) result: &'static str,
}

/// How to record a function's calls.
#[derive(Clone, Copy, Default)]
pub(crate) struct Plan {
    /// It only reads a value, so repeats with the same result are counted instead of recorded.
    pub(crate) is_load: bool,
    /// It waits for the GPU, so packets have probably finished when it returns.
    pub(crate) is_wait: bool,
    /// The argument word that points to its output.
    pub(crate) output: Option<u8>,
    /// The argument word that points to its text.
    pub(crate) text: Option<u8>,
}

/// Parameters that the callee is sure to read as a string.
const TEXT_PARAMETERS: [&str; 3] = ["name", "symbol_name", "variable_name"];

/// Types that wrap a 64-bit handle.
const HANDLES: [&str; 19] = [
    "hsa_agent_t",
    "hsa_amd_deallocation_callback_t",
    "hsa_amd_memory_pool_t",
    "hsa_amd_signal_handler",
    "hsa_amd_system_event_callback_t",
    "hsa_amd_vmem_alloc_handle_t",
    "hsa_cache_t",
    "hsa_callback_data_t",
    "hsa_code_object_reader_t",
    "hsa_code_object_t",
    "hsa_code_symbol_t",
    "hsa_executable_symbol_t",
    "hsa_executable_t",
    "hsa_isa_t",
    "hsa_loaded_code_object_t",
    "hsa_region_t",
    "hsa_signal_group_t",
    "hsa_signal_t",
    "hsa_wavefront_t",
];

/// Every function that can be recorded.
pub(crate) fn functions() -> impl Iterator<Item = (Function, Plan)> {
    let all = (0..).zip(hsa::SIGNATURES).chain((FIRST_HIP..).zip(hip::SIGNATURES));
    all.map(|(id, signature)| {
        let function = describe(id, signature);
        let plan = plan(&function);
        (function, plan)
    })
}

fn describe(id: u16, Signature { name, parameters, result }: &Signature) -> Function {
    let parameter = |(position, &(parameter, written)): (usize, &(&str, &str))| {
        let written = written.replace(' ', "");
        // HSA returns handles through the last parameter. This one function may leave it unset.
        let may_be_output = position + 1 == parameters.len() && *name != "hsa_amd_pointer_info";
        let shape = match written.strip_prefix("*mut") {
            Some(to) if may_be_output && (to.starts_with("*mut") || HANDLES.contains(&to)) => {
                Shape::Output
            }
            _ if written == "*const::core::ffi::c_char" && TEXT_PARAMETERS.contains(&parameter) => {
                Shape::Text
            }
            _ => shape(&written),
        };
        Parameter { name: parameter.trim_end_matches('_').into(), shape }
    };
    Function {
        id,
        name: (*name).into(),
        group: group(name),
        parameters: parameters.iter().enumerate().map(parameter).collect(),
        result: (!result.is_empty()).then(|| shape(result)),
    }
}

fn shape(written: &str) -> Shape {
    match written {
        "hsa_status_t" | "Status" => Shape::Status,
        "i32" | "::core::ffi::c_int" | "hsa_file_t" => Shape::Int,
        "hsa_signal_value_t" => Shape::Long,
        "Dim3" => Shape::Dim3,
        "Output" => Shape::Output,
        "Text" => Shape::Text,
        "Pointer" => Shape::Address,
        _ if written.starts_with('*') || written.contains("Option<") => Shape::Address,
        _ if HANDLES.contains(&written) => Shape::Address,
        _ => Shape::Unsigned,
    }
}

fn group(name: &str) -> Group {
    let is_signal = name.starts_with("hsa_signal_") || name.starts_with("hsa_amd_signal_wait_");
    if name.starts_with("hip") {
        Group::Hip
    } else if name.starts_with("hsa_queue_") && name.contains("_index_") {
        Group::Indices
    } else if is_signal && !name.ends_with("_create") && !name.ends_with("_destroy") {
        Group::Signals
    } else {
        Group::Hsa
    }
}

fn plan(Function { name, parameters, .. }: &Function) -> Plan {
    let word_of = |wanted| {
        let position = parameters.iter().position(|parameter| parameter.shape == wanted)?;
        let wide = parameters[..position].iter().filter(|earlier| earlier.shape == Shape::Dim3);
        Some((position + wide.count()) as u8)
    };
    Plan {
        is_load: name.starts_with("hsa_signal_load_") || name.starts_with("hsa_queue_load_"),
        is_wait: name.contains("_wait_") || name.contains("Synchronize"),
        output: word_of(Shape::Output),
        text: word_of(Shape::Text),
    }
}
