//! The table of the runtime's entry points.

use libloading::os::unix::Library;

use crate::generated::types::*;

macro_rules! field_type {
    (required $function:ty) => { $function };
    (optional $function:ty) => { Option<$function> };
}

macro_rules! field_value {
    (required $name:ident $found:expr) => {
        $found.ok_or(stringify!($name))?
    };
    (optional $name:ident $found:expr) => {
        $found
    };
}

macro_rules! define_api {
    ($($need:ident fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?;)*) => {
        /// The runtime's functions, named as in C. They stay callable until the process ends.
        ///
        /// A function is an `Option` if it is newer than ROCr 5.2 or belongs to the deprecated
        /// code object API. The loader extension's functions are not exported by the runtime:
        /// `hsa_system_get_major_extension_table` gives them.
        #[derive(Debug, Clone, Copy)]
        #[non_exhaustive]
        #[allow(missing_docs, clippy::type_complexity)]
        pub struct Api {
            $(pub $name: field_type!($need unsafe extern "C" fn($($argument: $type),*) $(-> $result)?),)*
        }

        impl Api {
            /// Looks up every function, or names the first required one that is missing.
            ///
            /// # Safety
            /// What `library` exports under these names has the HSA headers' signatures, and is
            /// never unloaded.
            pub(crate) unsafe fn resolve(library: &Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: the field's type is the header's, which the caller vouches for.
                    $($name: field_value!($need $name unsafe { symbol(library, stringify!($name)) }),)*
                })
            }
        }
    };
}

entry_points!(define_api);

/// # Safety
/// `F` is the type of a pointer to the function `name`.
unsafe fn symbol<F: Copy>(library: &Library, name: &str) -> Option<F> {
    // SAFETY: the caller vouches for the type.
    unsafe { library.get::<F>(name.as_bytes()) }.ok().map(|symbol| *symbol)
}
