//! Splits server-sent events. Every protocol repeats an event's name in its data, so only that is kept.

#[derive(Default)]
pub struct Splitter {
    line: Vec<u8>,
    data: Vec<String>,
    after_carriage_return: bool,
}

impl Splitter {
    /// The data of each event that these bytes complete.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<String> {
        let mut events = Vec::new();
        for &byte in bytes {
            match byte {
                b'\n' if self.after_carriage_return => {}
                b'\n' | b'\r' => events.extend(self.end_line()),
                _ => self.line.push(byte),
            }
            self.after_carriage_return = byte == b'\r';
        }
        events
    }

    /// An event whose lines are whole, but which lacks the blank line after it.
    pub fn end_event(&mut self) -> Option<String> {
        Some(std::mem::take(&mut self.data).join("\n")).filter(|data| !data.is_empty())
    }

    fn end_line(&mut self) -> Option<String> {
        let line = std::mem::take(&mut self.line);
        if line.is_empty() {
            return self.end_event();
        }
        let line = String::from_utf8_lossy(&line);
        match line.trim_start_matches('\u{feff}').split_once(':') {
            Some(("data", data)) => self.data.push(data.strip_prefix(' ').unwrap_or(data).into()),
            // Older llama.cpp servers report errors in a field of their own.
            Some(("error", error)) => self.data.push(format!("{{\"error\":{error}}}")),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::Splitter;

    #[test]
    fn events_are_the_same_wherever_the_bytes_are_split() {
        let stream = "\u{feff}data: é\r\n\r\n: ping\n\nevent: x\ndata:a\ndata: b\r\rdata: cut".as_bytes();
        for size in 1..=stream.len() {
            let mut splitter = Splitter::default();
            let events: Vec<_> = stream.chunks(size).flat_map(|bytes| splitter.push(bytes)).collect();
            assert_eq!(events, ["é", "a\nb"]);
            assert_eq!(splitter.end_event(), None);
        }
    }
}
