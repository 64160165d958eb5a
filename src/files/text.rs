//! Reads text however an editor saved it.

use std::{
    fs::File,
    io::{ErrorKind, Read},
    path::Path,
};

use super::{Error, line_of};

const MAX_BYTES: u64 = 16 << 20;

/// Reads UTF-8, or the encoding that a byte order mark names. Line ends are left to the parsers.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let mut bytes = Vec::new();
    // A pipe or a device has no size to ask for.
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    read.map_err(|error| match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => {
            Error { missing: true, ..Error::new(path, "no such file") }
        }
        ErrorKind::IsADirectory => Error::new(path, "this is a folder; name a file"),
        _ => Error::new(path, format!("cannot be read: {error}")),
    })?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::new(path, "larger than 16 MiB; check that it is the right file"));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let line = text.find(char::REPLACEMENT_CHARACTER).map(|offset| line_of(text.as_bytes(), offset));
        return Err(Error::new(path, "not UTF-8 or UTF-16 text; save it as UTF-8").at(line));
    }
    Ok(text.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_text(file.path()).map_err(|error| error.to_string())
    }

    #[test]
    fn a_byte_order_mark_names_the_encoding() {
        let marked = "\u{feff}a: 한\n";
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in ["a: 한\n".as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(read(bytes).unwrap(), "a: 한\n", "{bytes:?}");
        }
    }

    #[test]
    fn another_encoding_is_refused_with_its_line() {
        assert!(read(b"a: 1\nb: caf\xe9\n").unwrap_err().contains("line 2: not UTF-8"));
        assert!(read(b"\xff\xfea\0b").unwrap_err().contains("not UTF-8 or UTF-16"));
    }

    #[test]
    #[cfg(unix)]
    fn an_endless_device_is_refused() {
        assert!(read_text(Path::new("/dev/zero")).unwrap_err().to_string().contains("larger than 16 MiB"));
    }

    #[test]
    fn a_missing_file_is_told_from_a_folder() {
        let folder = tempfile::tempdir().unwrap();
        assert!(read_text(&folder.path().join("none")).unwrap_err().is_missing());
        assert!(!read_text(folder.path()).unwrap_err().is_missing());
    }
}
