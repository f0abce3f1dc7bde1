//! The options that describe a grid.

use std::str::FromStr;

use hsa_dispatch::Grid;

#[derive(Debug, Clone, clap::Args)]
#[command(group = clap::ArgGroup::new("extent").required(true))]
pub(crate) struct GridOptions {
    /// The grid in work-items, as HSA and OpenCL count it
    #[arg(long, group = "extent", value_name = "X[,Y[,Z]]")]
    items: Option<Sizes>,

    /// The grid in groups, as HIP counts it
    #[arg(long, group = "extent", value_name = "X[,Y[,Z]]")]
    groups: Option<Sizes>,

    /// The work-items in each group
    #[arg(long, value_name = "X[,Y[,Z]]")]
    group_size: Sizes,

    /// Dynamic LDS for each group, beyond what the kernel declares
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    lds: u32,

    /// The stack of each work-item, for a kernel that recurses [default: 1024]
    #[arg(long, value_name = "BYTES")]
    stack: Option<u32>,

    /// What OpenCL's get_global_id starts from
    #[arg(long, value_name = "X[,Y[,Z]]")]
    offset: Option<Sizes>,
}

/// One to three numbers. How many there are becomes the packet's number of dimensions.
#[derive(Debug, Clone, Copy)]
enum Sizes {
    One([u64; 1]),
    Two([u64; 2]),
    Three([u64; 3]),
}

/// Calls `$function` with the array in `$sizes`, whose length is part of its type.
macro_rules! with_array {
    ($sizes:expr, $function:expr) => {
        match $sizes {
            Sizes::One(array) => $function(array),
            Sizes::Two(array) => $function(array),
            Sizes::Three(array) => $function(array),
        }
    };
}

impl GridOptions {
    pub(crate) fn grid(&self) -> Grid {
        let mut grid = match (self.items, self.groups) {
            (Some(items), _) => with_array!(items, Grid::items),
            (_, Some(groups)) => with_array!(groups, Grid::groups),
            (None, None) => unreachable!("clap requires one of the group `extent`"),
        };
        grid = with_array!(self.group_size, |size| grid.group_size(size)).lds(self.lds);
        if let Some(offset) = self.offset {
            grid = with_array!(offset, |offset| grid.offset(offset));
        }
        self.stack.map_or(grid, |bytes| grid.stack(bytes))
    }
}

impl FromStr for Sizes {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers: Result<Vec<u64>, _> =
            text.split(',').map(|part| part.trim().parse()).collect();
        match numbers.as_deref() {
            Ok(&[x]) => Ok(Self::One([x])),
            Ok(&[x, y]) => Ok(Self::Two([x, y])),
            Ok(&[x, y, z]) => Ok(Self::Three([x, y, z])),
            _ => Err("expected one to three whole numbers, as in 256 or 16,16"),
        }
    }
}
