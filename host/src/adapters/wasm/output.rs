//! What a guest prints: the start and the end are kept, since a panic's message comes last.

use bytes::Bytes;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

const KEPT_START: usize = 20_000;
const KEPT_END: usize = 5_000;
const MAX_PRINTED_BYTES: usize = 64 << 20;
const MAX_WRITE_BYTES: usize = 1 << 20;

/// A guest's stdout and stderr, as one stream. Clones write to the same buffer.
#[derive(Clone, Default)]
pub(crate) struct Output(Arc<Mutex<Kept>>);

#[derive(Default)]
struct Kept {
    start: Vec<u8>,
    end: VecDeque<u8>,
    total: usize,
    /// What `total` was at each call.
    calls: Vec<usize>,
}

/// What a guest printed between two calls.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Printed {
    pub start: String,
    /// How many bytes are missing between `start` and `end`.
    pub cut: usize,
    pub end: String,
}

impl Kept {
    fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        let room = KEPT_START - self.start.len();
        let (start, rest) = bytes.split_at(bytes.len().min(room));
        self.start.extend(start);
        self.end
            .extend(&rest[rest.len().saturating_sub(KEPT_END)..]);
        self.end.drain(..self.end.len().saturating_sub(KEPT_END));
    }
}

impl Output {
    pub(crate) fn mark_call(&self) {
        let kept = &mut *self.0.lock().unwrap();
        kept.calls.push(kept.total);
    }

    pub(crate) fn pieces(&self) -> Vec<Printed> {
        let Kept {
            start,
            end,
            total,
            calls,
        } = &mut *self.0.lock().unwrap();
        let (end, bounds) = (
            &*end.make_contiguous(),
            [&[0], &calls[..], &[*total]].concat(),
        );
        let piece = |bounds: &[usize]| {
            let part = |kept: &'_ [u8], offset: usize| {
                let [from, to] = [bounds[0], bounds[1]]
                    .map(|bound| bound.saturating_sub(offset).min(kept.len()));
                (
                    String::from_utf8_lossy(&kept[from..to]).into_owned(),
                    to - from,
                )
            };
            let ((start, first_bytes), (end, last_bytes)) =
                (part(start, 0), part(end, *total - end.len()));
            Printed {
                start,
                cut: bounds[1] - bounds[0] - first_bytes - last_bytes,
                end,
            }
        };
        bounds.windows(2).map(piece).collect()
    }

    pub(crate) fn into_text(self) -> String {
        let Kept {
            start: mut bytes,
            end,
            total,
            ..
        } = std::mem::take(&mut *self.0.lock().unwrap());
        let cut = total - bytes.len() - end.len();
        if cut > 0 {
            let note = format!(
                "\n[{cut} of {total} bytes were cut here. Print less, or in several programs.]\n"
            );
            bytes.extend(note.bytes());
        }
        bytes.extend(end);
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let mut kept = self.0.lock().unwrap();
        if kept.total + bytes.len() > MAX_PRINTED_BYTES {
            let problem = format!(
                "its output is over the limit of {} MB",
                MAX_PRINTED_BYTES >> 20
            );
            return Err(StreamError::trap(&problem));
        }
        kept.push(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}

#[async_trait::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Output {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 uses this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}
