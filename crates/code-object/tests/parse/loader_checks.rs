//! Each index, offset and link that the runtime's loader follows unchecked.

use crate::assert_refused;
use crate::build::Patch;

const FAR: &[u8] = &0x7fff_0000_u32.to_le_bytes();

/// It has variables, relocations and four loadable segments.
fn file() -> Patch {
    Patch::of("hip19-ctor-gfx90a.co")
}

#[track_caller]
fn refused(offset: usize, bytes: &[u8], words: &str) {
    assert_refused(&file().set(offset, bytes).0, words);
}

#[test]
fn the_header_is_checked() {
    refused(16, &[4], "ELF type is 4");
    refused(20, &[0], "ELF version");
    refused(32, FAR, "the program header table");
    refused(40, FAR, "the section header table");
    refused(58, &[8], "entries of 8 bytes");
    refused(62, &[200], "section count");
    refused(62, &[1], "section 1 is not a string table");
}

#[test]
fn segments_are_checked() {
    let text = 64 + 2 * 56;
    refused(64 + 56 + 16, &[3], "no loadable segment at address 0");
    refused(text + 8, FAR, "a segment needs");
    refused(text + 16, FAR, "out of order");
    refused(text + 40, &[1, 0], "larger in the file than loaded");
    refused(text + 47, &[0x70], "loaded size");
}

#[test]
fn sections_are_checked() {
    let header = |name| file().section(name).0;
    refused(header(".text"), FAR, "has no name");
    refused(header(".text") + 4, &[0], "wrong type");
    refused(header(".note") + 4, &[0xff], "wrong type for its name");
    refused(header(".text") + 24, FAR, "a section needs");
    refused(header(".text") + 48, &[3], "alignment");
    refused(header(".bss") + 24, FAR, "starts past its end");
    refused(header(".rodata") + 16, FAR, "outside what is loaded");
    refused(header(".symtab") + 32, &[1], "cannot be read");
    refused(header(".symtab") + 40, &[7], "section 7 is not a string table");
    refused(header(".dynsym") + 40, &[99], "section 99 is not a string table");
    refused(file().section(".note").1 + 4, FAR, "a note needs");
}

#[test]
fn symbols_are_checked() {
    let symbol = file().symbol("get.kd");
    refused(symbol, FAR, "outside its string table");
    refused(symbol + 6, &[0xf1, 0xff], "`get.kd` is in no section");
    refused(symbol + 6, &[0, 0], "uses `get.kd` without defining it");
    refused(symbol + 8, FAR, "`get.kd` lies outside what is loaded");
    refused(file().symbol("g") + 16, FAR, "`g` lies outside what is loaded");
    refused(file().section(".rodata").1 + 16, FAR, "`get` starts outside the code");
}

#[test]
fn relocations_are_checked() {
    let (header, first) = file().section(".rela.dyn");
    refused(header + 40, &[99], "refers to no section");
    refused(header + 40, &[8], "has no symbol table");
    refused(header + 44, &[99], "refers to no section");
    refused(first, FAR, "lies outside what is loaded");
    refused(first + 8, &[77], "relocation type 77");
    refused(first + 12, &[99], "has no symbol");
}

#[test]
fn the_notes_of_v2_are_checked() {
    let file = || Patch::of("cl15-v2-gfx906.co");
    let notes = file().section(".note").1;
    assert_refused(&file().set(notes + 8, &[99]).0, "lacks its version or ISA note");
    assert_refused(&file().set(notes + 16, &[1]).0, "older than v2");
    assert_refused(&file().set(notes + 40, &[0xff, 0xff]).0, "the ISA note needs");
}
