//! Where each function is in the tables that the runtime hands to a tool.
//!
//! The wrong offset calls another function, so a layout that is not known is refused. Tables of
//! version 1 moved their entries as they grew, and are known by their exact size. Those of version 2
//! only add entries at the end, so any that is long enough will do.

/// The entries of `CoreApiTable`, without `hsa_`.
const CORE: &str = "
    init shut_down system_get_info system_extension_supported system_get_extension_table
    iterate_agents agent_get_info queue_create soft_queue_create queue_destroy queue_inactivate
    queue_load_read_index_scacquire queue_load_read_index_relaxed queue_load_write_index_scacquire
    queue_load_write_index_relaxed queue_store_write_index_relaxed queue_store_write_index_screlease
    queue_cas_write_index_scacq_screl queue_cas_write_index_scacquire queue_cas_write_index_relaxed
    queue_cas_write_index_screlease queue_add_write_index_scacq_screl
    queue_add_write_index_scacquire queue_add_write_index_relaxed queue_add_write_index_screlease
    queue_store_read_index_relaxed queue_store_read_index_screlease agent_iterate_regions
    region_get_info agent_get_exception_policies agent_extension_supported memory_register
    memory_deregister memory_allocate memory_free memory_copy memory_assign_agent signal_create
    signal_destroy signal_load_relaxed signal_load_scacquire signal_store_relaxed
    signal_store_screlease signal_wait_relaxed signal_wait_scacquire signal_and_relaxed
    signal_and_scacquire signal_and_screlease signal_and_scacq_screl signal_or_relaxed
    signal_or_scacquire signal_or_screlease signal_or_scacq_screl signal_xor_relaxed
    signal_xor_scacquire signal_xor_screlease signal_xor_scacq_screl signal_exchange_relaxed
    signal_exchange_scacquire signal_exchange_screlease signal_exchange_scacq_screl
    signal_add_relaxed signal_add_scacquire signal_add_screlease signal_add_scacq_screl
    signal_subtract_relaxed signal_subtract_scacquire signal_subtract_screlease
    signal_subtract_scacq_screl signal_cas_relaxed signal_cas_scacquire signal_cas_screlease
    signal_cas_scacq_screl isa_from_name isa_get_info isa_compatible code_object_serialize
    code_object_deserialize code_object_destroy code_object_get_info code_object_get_symbol
    code_symbol_get_info code_object_iterate_symbols executable_create executable_destroy
    executable_load_code_object executable_freeze executable_get_info
    executable_global_variable_define executable_agent_global_variable_define
    executable_readonly_variable_define executable_validate executable_get_symbol
    executable_symbol_get_info executable_iterate_symbols status_string extension_get_name
    system_major_extension_supported system_get_major_extension_table
    agent_major_extension_supported cache_get_info agent_iterate_caches signal_silent_store_relaxed
    signal_silent_store_screlease signal_group_create signal_group_destroy
    signal_group_wait_any_scacquire signal_group_wait_any_relaxed agent_iterate_isas
    isa_get_info_alt isa_get_exception_policies isa_get_round_method wavefront_get_info
    isa_iterate_wavefronts code_object_get_symbol_from_name code_object_reader_create_from_file
    code_object_reader_create_from_memory code_object_reader_destroy executable_create_alt
    executable_load_program_code_object executable_load_agent_code_object executable_validate_alt
    executable_get_symbol_by_name executable_iterate_agent_symbols
    executable_iterate_program_symbols";

/// The entries of `AmdExtTable` in ROCr 5.2, without `hsa_amd_`.
const AMD_5_2: &str = "
    coherency_get_type coherency_set_type profiling_set_profiler_enabled profiling_async_copy_enable
    profiling_get_dispatch_time profiling_get_async_copy_time
    profiling_convert_tick_to_system_domain signal_async_handler async_function signal_wait_any
    queue_cu_set_mask memory_pool_get_info agent_iterate_memory_pools memory_pool_allocate
    memory_pool_free memory_async_copy agent_memory_pool_get_info agents_allow_access
    memory_pool_can_migrate memory_migrate memory_lock memory_unlock memory_fill interop_map_buffer
    interop_unmap_buffer image_create pointer_info pointer_info_set_userdata ipc_memory_create
    ipc_memory_attach ipc_memory_detach signal_create ipc_signal_create ipc_signal_attach
    register_system_event_handler queue_intercept_create queue_intercept_register queue_set_priority
    memory_async_copy_rect runtime_queue_create_register memory_lock_to_pool
    register_deallocation_callback deregister_deallocation_callback signal_value_pointer
    svm_attributes_set svm_attributes_get svm_prefetch_async queue_cu_get_mask";

/// The same in ROCr 6.3.
const AMD_6_3: &str = "
    coherency_get_type coherency_set_type profiling_set_profiler_enabled profiling_async_copy_enable
    profiling_get_dispatch_time profiling_get_async_copy_time
    profiling_convert_tick_to_system_domain signal_async_handler async_function signal_wait_any
    queue_cu_set_mask memory_pool_get_info agent_iterate_memory_pools memory_pool_allocate
    memory_pool_free memory_async_copy memory_async_copy_on_engine memory_copy_engine_status
    agent_memory_pool_get_info agents_allow_access memory_pool_can_migrate memory_migrate
    memory_lock memory_unlock memory_fill interop_map_buffer interop_unmap_buffer image_create
    pointer_info pointer_info_set_userdata ipc_memory_create ipc_memory_attach ipc_memory_detach
    signal_create ipc_signal_create ipc_signal_attach register_system_event_handler
    queue_intercept_create queue_intercept_register queue_set_priority memory_async_copy_rect
    runtime_queue_create_register memory_lock_to_pool register_deallocation_callback
    deregister_deallocation_callback signal_value_pointer svm_attributes_set svm_attributes_get
    svm_prefetch_async spm_acquire spm_release spm_set_dest_buffer queue_cu_get_mask
    portable_export_dmabuf portable_close_dmabuf vmem_address_reserve vmem_address_free
    vmem_handle_create vmem_handle_release vmem_map vmem_unmap vmem_set_access vmem_get_access
    vmem_export_shareable_handle vmem_import_shareable_handle vmem_retain_alloc_handle
    vmem_get_alloc_properties_from_handle agent_set_async_scratch_limit queue_get_info
    vmem_address_reserve_align enable_logging";

/// What later runtimes have added, as far as it is known: ROCr 7.2 has the first five.
const AMD_LATER: &str = "
    signal_wait_all memory_get_preferred_copy_engine portable_export_dmabuf_v2 ais_file_write
    ais_file_read counted_queue_acquire counted_queue_release memory_async_batch_copy agent_preload
    svm_discard_batch_async signal_get_event_id external_semaphore_handle_open
    external_semaphore_handle_close vmem_export_fabric_handle vmem_import_fabric_handle queue_create";

/// The start of every table.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub(super) struct Version {
    major: u32,
    /// The runtime keeps the table's size in the minor version.
    bytes: u32,
    step: u32,
    reserved: u32,
}

/// The start of `HsaApiTable`.
#[repr(C)]
pub(crate) struct Tables {
    version: Version,
    core: *mut Version,
    amd: *mut Version,
}

struct Layout {
    /// The major version of `HsaApiTable`.
    outer: u32,
    /// The major version of the two tables in it.
    inner: u32,
    amd: &'static str,
    /// What may follow `amd`, if the tables only grow.
    later: Option<&'static str>,
}

const KNOWN: [Layout; 2] = [
    Layout { outer: 1, inner: 1, amd: AMD_5_2, later: None },
    Layout { outer: 3, inner: 2, amd: AMD_6_3, later: Some(AMD_LATER) },
];

impl Tables {
    pub(super) fn is_rocm_6_or_later(&self) -> bool {
        self.version.major > 1
    }

    /// The name and address of every entry that is known, or why the layout is refused.
    ///
    /// # Safety
    /// The runtime made these tables.
    pub(super) unsafe fn entries(&self) -> Result<Vec<(String, *mut usize)>, String> {
        let refusal = |found: String| {
            format!(
                "HSA calls and packets are not traced: the runtime's API table ({found}) has a \
                 layout that is not known. Those of ROCr 5.2, and of 6.3 and later, are"
            )
        };
        let outer = self.version.major;
        let layout = KNOWN.iter().find(|layout| layout.outer == outer);
        let layout = layout.ok_or_else(|| refusal(format!("version {outer}")))?;
        let mut entries = Vec::new();
        for (table, prefix, names, later) in [
            (self.core, "hsa_", CORE, ""),
            (self.amd, "hsa_amd_", layout.amd, layout.later.unwrap_or_default()),
        ] {
            // SAFETY: in this version the pointer is to a table, which starts with its version.
            let Version { major, bytes, .. } = unsafe { table.read() };
            let length = (bytes as usize).saturating_sub(size_of::<Version>()) / size_of::<usize>();
            let least = names.split_whitespace().count();
            let fits = length == least || length > least && layout.later.is_some();
            if major != layout.inner || !fits {
                return Err(refusal(format!(
                    "version {outer}.{major}, {bytes} bytes of {prefix}*"
                )));
            }
            let first = table.wrapping_add(1).cast::<usize>();
            let named = |(index, name)| (format!("{prefix}{name}"), first.wrapping_add(index));
            let names = names.split_whitespace().chain(later.split_whitespace()).take(length);
            entries.extend(names.enumerate().map(named));
        }
        Ok(entries)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use test_support::{Compile, run, runtime_library};

    use super::*;

    fn entries(outer: u32, inner: u32, sizes: [u32; 2]) -> Result<Vec<(String, usize)>, String> {
        let version = |major, bytes| Version { major, bytes, step: 0, reserved: 0 };
        let [mut core, mut amd] = sizes.map(|bytes| version(inner, bytes));
        let tables = Tables { version: version(outer, 0), core: &raw mut core, amd: &raw mut amd };
        // SAFETY: only the versions are read.
        let entries = unsafe { tables.entries() }?;
        let offset = |(name, entry): (String, *mut usize)| {
            let table = if name.starts_with("hsa_amd_") { tables.amd } else { tables.core };
            (name, entry.addr() - table.addr())
        };
        Ok(entries.into_iter().map(offset).collect())
    }

    /// What `statements` print, compiled against the header of the runtime under test.
    fn ask_header(statements: &str) -> Vec<u32> {
        let beside = runtime_library().with_file_name("../include/hsa");
        let folder = if beside.is_absolute() && beside.is_dir() {
            beside
        } else {
            "/usr/include/hsa".into()
        };
        let source = format!(
            "#include <cstdio>\n#include <cstddef>\n#include \"hsa_api_trace.h\"\n\
             #define P(x) printf(\"%u \", unsigned(x));\nint main() {{ {statements} }}"
        );
        let flags = format!("-DAMD_INTERNAL_BUILD -I{}", folder.display());
        let program = Compile::new("g++", "cpp", &source).flags(&flags).build();
        let printed = run(&mut Command::new(program)).expect_code(0).stdout;
        printed.split_whitespace().map(|number| number.parse().unwrap()).collect()
    }

    #[test]
    fn every_entry_is_where_the_runtimes_header_has_it() {
        let facts = ask_header(
            "P(HSA_API_TABLE_MAJOR_VERSION) P(HSA_AMD_EXT_API_TABLE_MAJOR_VERSION) \
             P(sizeof(CoreApiTable)) P(sizeof(AmdExtTable))",
        );
        let entries = entries(facts[0], facts[1], [facts[2], facts[3]]).unwrap();
        let question = |(name, _): &(String, usize)| {
            let table = if name.starts_with("hsa_amd_") { "AmdExtTable" } else { "CoreApiTable" };
            format!("P(offsetof({table}, {name}_fn))")
        };
        let offsets = ask_header(&entries.iter().map(question).collect::<String>());
        assert_eq!(offsets, entries.iter().map(|&(_, offset)| offset as u32).collect::<Vec<_>>());
    }

    #[test]
    fn a_layout_of_another_version_or_that_may_have_moved_is_refused() {
        assert!(entries(1, 1, [1016, 400]).is_ok() && entries(3, 2, [1016, 584]).is_ok());
        let unknown =
            [(2, 2, [1016, 584]), (3, 3, [1016, 584]), (1, 1, [1016, 440]), (3, 2, [1016, 576])];
        for (outer, inner, sizes) in unknown {
            assert!(entries(outer, inner, sizes).unwrap_err().contains("not known"));
        }
    }

    #[test]
    fn a_table_that_has_grown_is_used_as_far_as_both_it_and_the_list_go() {
        let last = |bytes| entries(3, 2, [1024, bytes]).unwrap().pop().unwrap();
        assert_eq!(last(592), ("hsa_amd_signal_wait_all".into(), 584));
        // AMD's header has this function as the 87th.
        assert_eq!(last(4096), ("hsa_amd_queue_create".into(), 16 + 86 * 8));
    }
}
