//! Clang's compressed bundle (`CCOB`), versions 1 to 3.

use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::bytes::{Cursor, slice};
use crate::error::{Error, Result, ensure, within_limit};
use crate::limits;

pub(super) const MAGIC: &[u8] = b"CCOB";

const CHUNK: usize = 64 << 10;

/// Returns the plain form of the bundle at the start of `data`, and its compressed size.
pub(super) fn expand(data: &[u8]) -> Result<(Vec<u8>, usize)> {
    let mut header = Cursor::new(data, "a compressed bundle's header", MAGIC.len() as u64);
    let (version, method) = (header.u16()?, header.u16()?);
    let (total, plain_size) = match version {
        1 => (None, header.u32()?.into()),
        2 => (Some(header.u32()?.into()), header.u32()?.into()),
        3 => (Some(header.u64()?), header.u64()?),
        _ => return Err(unknown("version", version)),
    };
    let hash: [u8; 8] = header.array()?;
    let bundle = total.map_or(Ok(data), |total| slice(data, "a compressed bundle", 0, total))?;
    ensure!(header.offset < bundle.len() as u64, "a compressed bundle has no data");
    let limit = (bundle.len() as u64)
        .saturating_mul(limits::COMPRESSION_RATIO)
        .clamp(limits::DECOMPRESSED_SIZE_AT_ANY_RATIO, limits::DECOMPRESSED_SIZE);
    within_limit("a compressed bundle's expanded size", plain_size, limit)?;

    let mut input = &bundle[header.offset as usize..];
    let mut output = Output { bytes: Vec::new(), claimed: plain_size };
    match method {
        0 => zlib(&mut input, &mut output)?,
        1 => zstd(&mut input, &mut output)?,
        _ => return Err(unknown("method", method)),
    }
    let size = output.bytes.len() as u64;
    ensure!(size == plain_size, "a compressed bundle expands to {size} bytes, not {plain_size}");
    // LLVM's zstd frames have no checksum, so only this catches a flipped bit.
    ensure!(md5::compute(&output.bytes).starts_with(&hash), "a compressed bundle fails its hash");
    // Version 1 has no total size: it ends where its stream does.
    Ok((output.bytes, bundle.len() - if total.is_some() { 0 } else { input.len() }))
}

/// Grows with the bytes that really arrive, and never past what the header claims.
struct Output {
    bytes: Vec<u8>,
    claimed: u64,
}

impl Output {
    fn append(&mut self, chunk: &[u8]) -> Result<()> {
        let (length, claimed) = (self.bytes.len(), self.claimed);
        let room = claimed - length as u64;
        ensure!(chunk.len() as u64 <= room, "a compressed bundle expands past its {claimed} bytes");
        if self.bytes.capacity() - length < chunk.len() {
            let more = room.min(length.max(chunk.len()) as u64) as usize;
            self.bytes.try_reserve_exact(more).map_err(|_| Error::OutOfMemory(claimed))?;
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }
}

fn zlib(input: &mut &[u8], output: &mut Output) -> Result<()> {
    let mut state = InflateState::new_boxed(DataFormat::Zlib);
    let mut chunk = vec![0; CHUNK];
    loop {
        let step = inflate(&mut state, input, &mut chunk, MZFlush::None);
        *input = &input[step.bytes_consumed..];
        output.append(&chunk[..step.bytes_written])?;
        match step.status {
            Ok(MZStatus::StreamEnd) => return Ok(()),
            Ok(MZStatus::Ok) if step.bytes_consumed + step.bytes_written > 0 => {}
            _ => return Err(damaged("zlib")),
        }
    }
}

fn zstd(input: &mut &[u8], output: &mut Output) -> Result<()> {
    let mut decoder = FrameDecoder::new();
    decoder.init(&mut *input).map_err(|_| damaged("zstd"))?;
    let mut chunk = vec![0; CHUNK];
    while !decoder.is_finished() {
        let step = BlockDecodingStrategy::UptoBytes(CHUNK);
        decoder.decode_blocks(&mut *input, step).map_err(|_| damaged("zstd"))?;
        while decoder.can_collect() > 0 {
            let size =
                std::io::Read::read(&mut decoder, &mut chunk).map_err(|_| damaged("zstd"))?;
            output.append(&chunk[..size])?;
        }
    }
    Ok(())
}

fn damaged(method: &str) -> Error {
    Error::Corrupt(format!("a compressed bundle's {method} stream is damaged or cut short"))
}

fn unknown(field: &str, value: u16) -> Error {
    Error::Unsupported(format!(
        "this compressed bundle has the unknown {field} {value}; compile without --offload-compress"
    ))
}
