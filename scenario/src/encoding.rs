//! Text as editors, shells and Windows save it, read as UTF-8.

use std::io::{self, Cursor, Read};

use encoding_rs::{UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Wraps `source` so that it yields UTF-8 with no byte-order mark.
///
/// UTF-16 is recognised by its mark or, lacking one, by the zero bytes of its first two
/// characters. Anything else passes through unchecked.
pub fn utf8_reader<R: Read>(mut source: R) -> io::Result<impl Read> {
    let mut head = Vec::with_capacity(4);
    source.by_ref().take(4).read_to_end(&mut head)?;
    let unmarked = match head[..] {
        [1..=0x7f, 0, 1..=0x7f, 0] => Some(UTF_16LE),
        [0, 1..=0x7f, 0, 1..=0x7f] => Some(UTF_16BE),
        _ => None,
    };
    Ok(DecodeReaderBytesBuilder::new()
        .encoding(unmarked)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(Cursor::new(head).chain(source)))
}

/// A whole file as text with `\n` line ends. Bytes that are not Unicode are read as Windows-1252.
pub(crate) fn decode(bytes: &[u8]) -> io::Result<String> {
    let mut utf8 = Vec::with_capacity(bytes.len());
    utf8_reader(bytes)?.read_to_end(&mut utf8)?;
    let text = String::from_utf8(utf8)
        .unwrap_or_else(|error| WINDOWS_1252.decode(error.as_bytes()).0.into_owned());
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // Text copied from a web page has no-break spaces, which look right and are not YAML's.
    Ok(text.replace('\u{a0}', " "))
}
