//! Commands as text: one on each line, with its place, its meaning and its words.

use std::fmt;

use super::Pm4;
use super::words::{gcr, opcode, parse_header, register};
use crate::runtime::registry;

macro_rules! named {
    ($module:ident: $($name:ident)*) => { [$(($module::$name, stringify!($name))),*] };
}

const REGISTERS: &[(u32, &str)] = &named!(register: START_X NUM_THREAD_X PGM_LO PGM_RSRC1 PGM_RSRC2
    RESOURCE_LIMITS TMPRING_SIZE RESTART_X PGM_RSRC3 USER_DATA_0);
const CACHES: &[(u32, &str)] =
    &named!(gcr: GLI_INV GLM_WB GLM_INV GLK_WB GLK_INV GLV_INV GL1_INV GL2_INV GL2_WB SEQ);

impl fmt::Display for Pm4<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut steps, mut rest) = (self.encoded.steps.iter(), self.words());
        while let Some((&header, after)) = rest.split_first() {
            let (opcode, length) = parse_header(header);
            let Some((body, after)) = after.split_at_checked(length) else { break };
            write!(f, "{:>6} ", self.words().len() - rest.len())?;
            match (opcode, body) {
                (opcode::SET_SH_REG, [first, ..]) => {
                    let name = REGISTERS.iter().find(|(offset, _)| offset == first);
                    write!(f, "SET_SH_REG {}", name.map_or("?", |(_, name)| name))?;
                }
                (opcode::DISPATCH_DIRECT, [items @ .., _]) => {
                    let node = steps.next().map_or(0, |step| step.node);
                    let kernel = registry::kernel_name(self.nodes.list[node].packet.kernel_object);
                    let kernel = kernel.unwrap_or_default();
                    write!(f, "DISPATCH_DIRECT node={node} kernel={kernel} items={items:?}")?;
                }
                (opcode::EVENT_WRITE, _) => f.write_str("EVENT_WRITE CS_PARTIAL_FLUSH")?,
                (opcode::ACQUIRE_MEM, [.., control]) => {
                    f.write_str("ACQUIRE_MEM")?;
                    let mut caches = CACHES.iter().filter(|(bit, _)| control & bit != 0);
                    caches.try_for_each(|(_, name)| write!(f, " {name}"))?;
                }
                _ => f.write_str("?")?,
            }
            write!(f, ": {header:08x}")?;
            body.iter().try_for_each(|word| write!(f, " {word:08x}"))?;
            writeln!(f)?;
            rest = after;
        }
        Ok(())
    }
}

impl fmt::Debug for Pm4<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pm4({} words at {:p})", self.words().len(), self.words().as_ptr())
    }
}
