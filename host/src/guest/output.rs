//! What a guest prints: the start and the end are kept, since a panic's message comes last.

use std::collections::VecDeque;

const KEPT_START: usize = 20_000;
const KEPT_END: usize = 5_000;

#[derive(Default)]
pub struct Output {
    start: Vec<u8>,
    end: VecDeque<u8>,
    pub total: usize,
}

impl Output {
    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        let (start, rest) = bytes.split_at(bytes.len().min(KEPT_START - self.start.len()));
        self.start.extend(start);
        self.end.extend(&rest[rest.len().saturating_sub(KEPT_END)..]);
        self.end.drain(..self.end.len().saturating_sub(KEPT_END));
    }

    pub fn into_text(mut self) -> String {
        let cut = self.total - self.start.len() - self.end.len();
        if cut > 0 {
            let total = self.total;
            self.start.extend(
                format!("\n[{cut} of {total} bytes were cut here. Print less, or in several programs.]\n")
                    .bytes(),
            );
        }
        self.start.extend(self.end);
        String::from_utf8_lossy(&self.start).into_owned()
    }
}
