//! Reads the signatures of kernels from PTX, which may be damaged.

use std::{collections::BTreeMap, iter};

/// The bytes of each parameter, for each kernel whose signature is well formed.
pub(crate) type Signatures = BTreeMap<String, Vec<usize>>;

pub(crate) fn signatures(ptx: &str) -> Signatures {
    let (mut tokens, mut signatures) = (tokens(ptx), Signatures::new());
    while let Some(entry) = next_entry(&mut tokens) {
        if let Some(sizes) = parameter_sizes(&mut tokens) {
            signatures.entry(entry.to_owned()).or_insert(sizes);
        }
    }
    signatures
}

fn parameter_sizes<'a>(tokens: &mut impl Iterator<Item = &'a str>) -> Option<Vec<usize>> {
    let mut sizes = Vec::new();
    if tokens.next()? != "(" {
        return Some(sizes);
    }
    let mut size: Option<usize> = None;
    loop {
        match tokens.next()? {
            ")" if sizes.is_empty() && size.is_none() => return Some(sizes),
            end @ ("," | ")") => {
                sizes.push(size.take()?);
                if end == ")" {
                    return Some(sizes);
                }
            }
            "[" => size = Some(size?.checked_mul(tokens.next()?.parse().ok()?)?),
            word => size = size.or_else(|| word.split('.').skip(1).find_map(type_bytes)),
        }
    }
}

fn next_entry<'a>(tokens: &mut impl Iterator<Item = &'a str>) -> Option<&'a str> {
    tokens.find(|&token| token == ".entry")?;
    tokens.next()
}

fn type_bytes(name: &str) -> Option<usize> {
    match name.strip_prefix(['b', 's', 'u', 'f'])? {
        "8" => Some(1),
        "16" => Some(2),
        "32" => Some(4),
        "64" => Some(8),
        "128" => Some(16),
        _ => None,
    }
}

/// Words and single punctuation marks, without comments and strings.
fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    const SKIPPED: [(&str, &str); 3] = [("//", "\n"), ("/*", "*/"), ("\"", "\"")];
    iter::from_fn(move || {
        loop {
            rest = rest.trim_start();
            let Some((open, close)) = SKIPPED.iter().find(|(open, _)| rest.starts_with(open))
            else {
                break;
            };
            rest = rest[open.len()..].split_once(close)?.1;
        }
        let first = rest.chars().next()?;
        let word = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"_$%.".contains(c));
        let token;
        (token, rest) = rest.split_at(word.unwrap_or(rest.len()).max(first.len_utf8()));
        Some(token)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PTX: &str = r#"
        // .entry in_a_comment(.param .u32 x)
        .file 1 "a .entry in_a_string.cu"
        .func (.param .b32 result) helper(.param .b32 x) { ret; }
        .visible .entry scale_twice(.param .u8 flag) { ret; }
        .visible .entry scale(
            .param .u64 .ptr .global .align 16 pointer, /* é */
            .param .f32 b64,
            .param .align 8 .b8 fields[40],
            .param.u16 pairs[2]
        )
        .maxntid 256, 1, 1
        { ret; }
        .entry empty() { ret; }
        .entry bare { ret; }
    "#;

    fn entry_parameter_sizes(ptx: &str, entry: &str) -> Option<Vec<usize>> {
        signatures(ptx).remove(entry)
    }

    #[test]
    fn lists_only_kernels() {
        assert!(signatures(PTX).keys().eq(["bare", "empty", "scale", "scale_twice"]));
    }

    #[test]
    fn sizes_scalars_pointers_and_structs() {
        assert_eq!(entry_parameter_sizes(PTX, "scale"), Some(vec![8, 4, 40, 4]));
        assert_eq!(entry_parameter_sizes(PTX, "empty"), Some(vec![]));
        assert_eq!(entry_parameter_sizes(PTX, "bare"), Some(vec![]));
        assert_eq!(entry_parameter_sizes(PTX, "helper"), None);
    }

    #[test]
    fn damaged_text_gives_no_sizes() {
        let end = PTX.find("pairs[2]").unwrap();
        for (cut, _) in PTX[..end].char_indices() {
            assert_eq!(entry_parameter_sizes(&PTX[..cut], "scale"), None);
        }
        for list in [".param .u64 a[18446744073709551615]", ".param a, .param .u8 b", ".u8 a,"] {
            assert_eq!(entry_parameter_sizes(&format!(".entry k({list})"), "k"), None);
        }
    }
}
