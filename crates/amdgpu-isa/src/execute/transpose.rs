//! The transposition that follows some loads, so that a matrix stored by rows feeds a matrix
//! instruction by columns.

use crate::rows::{Row, RowFile};

/// Transposes the `dwords` registers from `first`, which hold elements of `bits`.
///
/// Each group of `lanes` lanes holds a matrix with `lanes` columns, row after row. Afterwards each
/// lane holds one column.
pub(super) fn transpose(rows: &mut RowFile, first: u16, dwords: u16, bits: usize, lanes: usize) {
    let loaded: [Row; 4] = *rows.range(first);
    let (per_dword, mask) = (32 / bits, u32::MAX >> (32 - bits));
    let per_lane = per_dword * usize::from(dwords);
    for dword in 0..dwords {
        rows[first + dword] = Row::from_fn(|lane| {
            let (group, column) = (lane - lane % lanes, lane % lanes);
            (0..per_dword).fold(0, |packed, place| {
                let index = (usize::from(dword) * per_dword + place) * lanes + column;
                let (source, element) = (group + index / per_lane, index % per_lane);
                let value = loaded[element / per_dword][source] >> (element % per_dword * bits);
                packed | (value & mask) << (place * bits)
            })
        });
    }
}
