//! HotSpot's syntax for sizes.
//!
//! Invariant: [`parse_size`] reads back exactly what [`format_size`] writes.

use crate::ConfigError;

const SIZE_SUFFIXES: [(char, u32); 4] = [('t', 40), ('g', 30), ('m', 20), ('k', 10)];

/// Reads HotSpot's syntax for a number: digits, then perhaps `k`, `m`, `g` or `t` in either case.
pub fn parse_size(text: &str) -> Result<u64, ConfigError> {
    let lower = text.to_ascii_lowercase();
    let suffixed = SIZE_SUFFIXES.iter().find_map(|&(suffix, shift)| Some((lower.strip_suffix(suffix)?, shift)));
    let (digits, shift) = suffixed.unwrap_or((&lower, 0));
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(ConfigError(format!("`{text}` is not a whole number with an optional k, m or g")));
    }
    let number = digits.parse::<u64>().ok().and_then(|number| number.checked_mul(1 << shift));
    number.ok_or_else(|| ConfigError(format!("`{text}` overflows 64 bits")))
}

/// Writes `bytes` exactly, in the shortest form that [`parse_size`] reads.
pub fn format_size(bytes: u64) -> String {
    let unit = SIZE_SUFFIXES.iter().find(|(_, shift)| bytes != 0 && bytes.trailing_zeros() >= *shift);
    unit.map_or(bytes.to_string(), |(suffix, shift)| format!("{}{suffix}", bytes >> shift))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_follow_hotspot_syntax_and_never_wrap() {
        assert_eq!(["64", "64k", "64M", "2g"].map(|text| parse_size(text).unwrap()), [64, 64 << 10, 64 << 20, 2 << 30]);
        for bad in ["", "m", "-1", "+1", "1.5g", "64mb", "99999999999g", "18446744073709551616"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
        assert_eq!([0, 1025, 3 << 20].map(format_size), ["0", "1025", "3m"]);
    }
}
