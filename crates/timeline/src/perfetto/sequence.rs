//! One process's sequence of trace packets, with the names that it has interned.

use std::collections::HashMap;

use super::wire::{Message, annotation, event, interned, packet, trace};
use crate::Value;

#[derive(Debug)]
pub(super) struct Sequence {
    id: u32,
    /// Whole packets that have not been written out yet.
    pub(super) output: Message,
    /// The fields of the event in the making.
    event: Message,
    /// The names that this event is the first to use.
    new_names: Message,
    /// By the field of `InternedData`, less one.
    names: [HashMap<String, u64>; 3],
}

impl Sequence {
    pub(super) fn new(id: u32) -> Self {
        let (output, event, new_names, names) = Default::default();
        let mut sequence = Self { id, output, event, new_names, names };
        sequence.output.nested(trace::PACKET, |fields| {
            fields.number(packet::SEQUENCE_ID, id.into());
            fields.number(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED);
        });
        sequence
    }

    pub(super) fn describe_track(&mut self, fill: impl FnOnce(&mut Message)) {
        self.output.nested(trace::PACKET, |fields| {
            fields.number(packet::SEQUENCE_ID, self.id.into());
            fields.nested(packet::TRACK_DESCRIPTOR, fill);
        });
    }

    fn intern(&mut self, table: u32, name: &str) -> u64 {
        let names = &mut self.names[table as usize - 1];
        if let Some(&id) = names.get(name) {
            return id;
        }
        let id = names.len() as u64 + 1;
        names.insert(name.into(), id);
        self.new_names.nested(table, |fields| {
            fields.number(interned::ID, id);
            fields.bytes(interned::NAME, name);
        });
        id
    }

    /// Names the next event.
    pub(super) fn name(&mut self, category: &str, name: &str) {
        let category = self.intern(interned::CATEGORIES, category);
        let name = self.intern(interned::EVENT_NAMES, name);
        self.event.number(event::CATEGORY_ID, category);
        self.event.number(event::NAME_ID, name);
    }

    /// Gives the next event an argument.
    pub(super) fn annotate(&mut self, name: &str, value: Value<'_>) {
        let name = self.intern(interned::ANNOTATION_NAMES, name);
        self.event.nested(event::ANNOTATION, |fields| {
            fields.number(annotation::NAME_ID, name);
            match value {
                Value::Unsigned(number) => fields.number(annotation::UINT, number),
                Value::Signed(number) => fields.number(annotation::INT, number as u64),
                Value::Address(address) => fields.number(annotation::POINTER, address),
                Value::Flag(flag) => fields.number(annotation::BOOL, flag.into()),
                Value::Dim3(_) => fields.bytes(annotation::STRING, value.to_string()),
                Value::Name(text) | Value::Text(text) => fields.bytes(annotation::STRING, text),
            }
        });
    }

    /// Makes the next event one end of an arrow.
    pub(super) fn flow(&mut self, field: u32, id: u64) {
        self.event.fixed(field, id);
    }

    /// Emits the event that the calls since the last one have described.
    pub(super) fn emit(&mut self, kind: u64, track: u64, time: u64) {
        self.event.number(event::TYPE, kind);
        self.event.number(event::TRACK, track);
        self.output.nested(trace::PACKET, |fields| {
            fields.number(packet::TIMESTAMP, time);
            fields.number(packet::SEQUENCE_ID, self.id.into());
            fields.number(packet::SEQUENCE_FLAGS, packet::NEEDS_STATE);
            if !self.new_names.0.is_empty() {
                fields.bytes(packet::INTERNED_DATA, &self.new_names.0);
            }
            fields.bytes(packet::TRACK_EVENT, &self.event.0);
        });
        self.event.0.clear();
        self.new_names.0.clear();
    }
}
