//! Expands a gzip or zstd body within its limit and the byte budget.
//!
//! A body is expanded in one step, into room that the budget has already granted. That room is zstd's whole window,
//! whatever the frame asks for, and no decoder lives across a wait. If the room is too small, it starts over with more.

use std::{io::Read, time::Instant};

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use hyper::{HeaderMap, header::CONTENT_ENCODING};
use zstd::zstd_safe::{self, zstd_sys::ZSTD_ErrorCode::ZSTD_error_dstSize_tooSmall};

use crate::ingest::{Budget, Cause, Lease, Refusal, Unit};

pub const CODINGS: &str = "gzip, zstd";

/// Each try has this many times the room of the last, so all the failed ones cost a third of one more.
const GROWTH: usize = 4;

#[derive(Clone, Copy)]
pub enum Coding {
    Gzip,
    Zstd,
}

impl Coding {
    pub fn of(headers: &HeaderMap) -> Result<Option<Self>, Refusal> {
        let names =
            headers.get_all(CONTENT_ENCODING).into_iter().flat_map(|value| value.as_bytes().split(|b| *b == b','));
        let mut coding = None;
        for name in names {
            coding = match (coding, &name.trim_ascii().to_ascii_lowercase()[..]) {
                (_, b"" | b"identity") => coding,
                (None, b"gzip" | b"x-gzip") => Some(Self::Gzip),
                (None, b"zstd") => Some(Self::Zstd),
                _ => {
                    let advice = "this Content-Encoding is not supported; use one of gzip and zstd, or none";
                    return Err(Cause::UnsupportedEncoding.because(advice));
                }
            };
        }
        Ok(coding)
    }

    /// The most that a body within `limit` takes when packed: one that does not compress grows a little.
    pub fn packed_limit(limit: usize) -> usize {
        limit + limit / 64 + 1024
    }

    /// The expanded body, and a lease on its `cost`.
    pub async fn expand(
        self,
        packed: &[u8],
        limit: usize,
        budget: &'static Budget,
        cost: impl Fn(usize) -> usize,
        deadline: Instant,
    ) -> Result<(Bytes, Lease), Refusal> {
        let claimed = self.claimed_length(packed);
        let mut room = claimed.unwrap_or(GROWTH * packed.len()).min(limit);
        loop {
            // A new lease each time, since requests that kept theirs could all be waiting for each other.
            let mut lease = budget.lease();
            lease.cover(cost(room), deadline).await?;
            match self.expand_within(packed, room) {
                Ok(Some(body)) => return Ok((body.into(), lease)),
                Ok(None) if room < limit => room = (GROWTH * room.max(packed.len())).min(limit),
                Ok(None) => return Err(too_large(limit, claimed.unwrap_or(0).max(limit + 1))),
                Err(why) => {
                    return Err(Cause::Malformed.because(format!(
                        "the body is not what Content-Encoding says: {why}; compress it that way, or remove the header"
                    )));
                }
            }
        }
    }

    /// Only a first guess: it may be false, or cover one part of several.
    fn claimed_length(self, packed: &[u8]) -> Option<usize> {
        match self {
            Self::Gzip => packed.last_chunk().map(|trailer| u32::from_le_bytes(*trailer) as usize),
            Self::Zstd => zstd_safe::get_frame_content_size(packed).ok()??.try_into().ok(),
        }
    }

    /// `None` if it does not fit.
    fn expand_within(self, packed: &[u8], room: usize) -> Result<Option<Vec<u8>>, String> {
        let mut body = Vec::with_capacity(room + 1);
        match self {
            Self::Gzip => match MultiGzDecoder::new(packed).take(room as u64 + 1).read_to_end(&mut body) {
                Ok(length) => Ok((length <= room).then_some(body)),
                Err(error) => Err(format!("gzip: {error}")),
            },
            Self::Zstd => match zstd_safe::decompress(&mut body, packed) {
                Ok(length) => Ok((length <= room).then_some(body)),
                Err(code) if zstd_safe::is_error_kind(code, ZSTD_error_dstSize_tooSmall) => Ok(None),
                Err(code) => Err(format!("zstd: {}", zstd_safe::get_error_name(code))),
            },
        }
    }
}

fn too_large(limit: usize, actual: usize) -> Refusal {
    let message = format!("the request's body expands past the limit of {limit} bytes; send less at a time");
    Cause::TooLarge { limit, actual, unit: Unit::Bytes }.because(message)
}
