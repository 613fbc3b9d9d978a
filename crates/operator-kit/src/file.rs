//! Reads users' text files.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use memmap2::MmapMut;

/// Reads a text file of at most `limit_mib` MiB. The path `-` is standard input.
pub fn read(path: &Path, limit_mib: u64) -> anyhow::Result<String> {
    let text = read_bytes(path, limit_mib).and_then(|bytes| decode(&bytes));
    text.with_context(|| format!("cannot read {}", path.display()))
}

/// Like [`read`], for a regular file that may be very large. The text is lent to `use_text`.
pub fn read_large<T>(
    path: &Path,
    limit_mib: u64,
    use_text: impl FnOnce(&str) -> T,
) -> anyhow::Result<T> {
    let cannot_read = || format!("cannot read {}", path.display());
    let bytes = read_into_huge_pages(path, limit_mib).with_context(cannot_read)?;
    let text = text_of(&bytes).with_context(cannot_read)?;
    Ok(use_text(&text))
}

fn read_bytes(path: &Path, limit_mib: u64) -> anyhow::Result<Vec<u8>> {
    let one_too_many = (limit_mib << 20) + 1;
    let mut bytes = Vec::new();
    if path == Path::new("-") {
        std::io::stdin()
            .take(one_too_many)
            .read_to_end(&mut bytes)?;
    } else {
        let (file, _) = open(path, limit_mib)?;
        file.take(one_too_many).read_to_end(&mut bytes)?;
    }
    check_size(bytes.len() as u64, limit_mib)?;
    Ok(bytes)
}

/// With pages of 4 kB, the page faults take longer than the reading.
fn read_into_huge_pages(path: &Path, limit_mib: u64) -> anyhow::Result<MmapMut> {
    let (mut file, size) = open(path, limit_mib)?;
    let mut bytes = MmapMut::map_anon(size as usize)?;
    #[cfg(target_os = "linux")]
    let _only_a_hint = bytes.advise(memmap2::Advice::HugePage);
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// A regular file is refused by its size, before any of it is read. A pipe or a device has the size 0.
fn open(path: &Path, limit_mib: u64) -> anyhow::Result<(File, u64)> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    check_size(size, limit_mib)?;
    Ok((file, size))
}

fn check_size(size: u64, limit_mib: u64) -> anyhow::Result<()> {
    ensure!(size <= limit_mib << 20, "it is larger than {limit_mib} MiB");
    Ok(())
}

/// Decodes UTF-8, or UTF-16 if a byte order mark says so, as in the files that PowerShell writes.
pub fn decode(bytes: &[u8]) -> anyhow::Result<String> {
    text_of(bytes).map(Cow::into_owned)
}

fn text_of(bytes: &[u8]) -> anyhow::Result<Cow<'_, str>> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // The start shows the encoding, and a large file is not worth another pass.
    let start = &text[..text.floor_char_boundary(1 << 20)];
    ensure!(
        !start.contains('\0'),
        "it has NUL bytes, as UTF-16 without a byte order mark does; save it as UTF-8"
    );
    if is_malformed {
        let valid = text
            .split(char::REPLACEMENT_CHARACTER)
            .next()
            .unwrap_or_default();
        let line = valid.matches('\n').count() + 1;
        bail!("line {line} is not {}; save it as UTF-8", encoding.name());
    }
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn a_byte_order_mark_chooses_the_encoding() {
        let marked = "\u{feff}a: é";
        for bytes in [
            "a: é".into(),
            marked.into(),
            utf16(marked, u16::to_le_bytes),
            utf16(marked, u16::to_be_bytes),
        ] {
            assert_eq!(decode(&bytes).unwrap(), "a: é");
        }
    }

    #[test]
    fn another_encoding_is_refused_with_the_cause() {
        let refusal = |bytes: Vec<u8>| decode(&bytes).unwrap_err().to_string();
        assert_eq!(
            refusal(b"a\nb\xe9".to_vec()),
            "line 2 is not UTF-8; save it as UTF-8"
        );
        assert!(refusal(utf16("a: b", u16::to_le_bytes)).contains("without a byte order mark"));
    }

    #[test]
    fn a_large_file_reads_like_any_other() {
        let folder = testbed::Scratch::new().unwrap();
        let path = folder.path().join("saved.json");
        let read_both_ways = |bytes: &[u8]| {
            std::fs::write(&path, bytes).unwrap();
            let describe = |error| format!("{error:#}");
            let lent = read_large(&path, 1, str::to_owned).map_err(describe);
            assert_eq!(lent, read(&path, 1).map_err(describe));
            lent
        };
        assert_eq!(read_both_ways(b"").unwrap(), "");
        let marked = utf16("\u{feff}é", u16::to_le_bytes);
        assert_eq!(read_both_ways(&marked).unwrap(), "é");
        let refusal = read_both_ways(&vec![b' '; (1 << 20) + 1]).unwrap_err();
        assert!(refusal.ends_with("it is larger than 1 MiB"), "{refusal}");
    }

    #[test]
    fn an_endless_file_is_refused() {
        let error = read(Path::new("/dev/zero"), 1).unwrap_err();
        assert_eq!(
            format!("{error:#}"),
            "cannot read /dev/zero: it is larger than 1 MiB"
        );
    }
}
