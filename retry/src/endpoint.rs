//! Telling a host's endpoints apart, so that one broken route does not speak for the rest.

use crate::gate::{GROUP_BITS, GROUPS};

/// Hashes of the method and path in which all ids look alike: `/users/17` and `/users/18` are one
/// endpoint.
///
/// A name cannot be told from a route, so beside the whole path's hash stand those of three wider
/// groups: the paths that differ from it only in the segment before the last, only in the last,
/// and only in the last three but for the first.
pub(crate) fn key(method: &str, path: &str) -> u64 {
    // The hashes of the path so far, and of it without its last one, two and three segments.
    let mut heads = [mix(0xcbf2_9ce4_8422_2325, method.as_bytes()); 4];
    let (mut length, mut last) = (0, &[][..]);
    for segment in path.as_bytes().split(|&byte| byte == b'/') {
        last = if is_id(segment) { b"*" } else { segment };
        heads = [mix(heads[0], last), heads[0], heads[1], heads[2]];
        length += 1;
    }
    // The first segment is the empty one before the leading slash.
    let root = heads[usize::saturating_sub(length, 2).min(3)] ^ length as u64;
    let groups: [u64; GROUPS as usize] = [root, heads[1], mix(heads[2], last), heads[0]];
    // The last multiplication carries every byte into the high bits.
    let high = |hash: u64| hash.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - GROUP_BITS);
    (groups.into_iter()).fold(0, |key, hash| key << GROUP_BITS | high(hash))
}

/// Numbers, UUIDs and tokens are ids. Names such as `v2`, `oauth2` and `shop.v1.Orders` are not.
fn is_id(segment: &[u8]) -> bool {
    let digits = segment.iter().filter(|byte| byte.is_ascii_digit()).count();
    digits > 2 || (digits > 0 && digits == segment.len())
}

/// FNV-1a, closed with a separator. A collision only merges two endpoints' health.
fn mix(hash: u64, bytes: &[u8]) -> u64 {
    bytes.iter().chain(b"/").fold(hash, |hash, &byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get(path: &str) -> u64 {
        key("GET", path)
    }

    #[test]
    fn ids_do_not_make_new_endpoints() {
        for id in ["18", "123456", "67e55044-10b1-426f-9247-bb680e5fe0c8"] {
            assert_eq!(get("/users/7/cart"), get(&format!("/users/{id}/cart")));
        }
    }

    #[test]
    fn names_versions_and_methods_do() {
        assert_ne!(get("/users/7"), get("/orders/7"));
        assert_ne!(get("/v1/users"), get("/v2/users"));
        assert_ne!(get("/ab/c"), get("/a/bc"));
        assert_ne!(get("/shop.v1.Orders/Get"), get("/shop.v1.Users/Get"));
        assert_ne!(get("/users"), key("PUT", "/users"));
    }
}
