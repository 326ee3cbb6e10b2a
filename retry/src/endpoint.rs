//! Telling a host's endpoints apart, so that one broken route does not speak for the rest.

/// A hash of the method and path in which all ids look alike: `/users/17` and `/users/18` are one
/// endpoint.
pub(crate) fn key(method: &str, path: &str) -> u64 {
    let start = mix(0xcbf2_9ce4_8422_2325, method.as_bytes());
    path.as_bytes()
        .split(|&byte| byte == b'/')
        .fold(start, |hash, segment| {
            mix(hash, if is_id(segment) { b"*" } else { segment })
        })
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
