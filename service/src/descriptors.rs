//! File descriptors, of which every connection takes one at each end.

use std::error::Error;
use std::io;
use std::sync::OnceLock;

/// Raises the process's limit on open files as far as it may go, and returns it.
pub fn raise_limit() -> usize {
    // Where the limit is "none", the kernel still has one.
    const WANTED: u64 = 1 << 20;
    // The lowest default in common use, which is macOS's.
    const ASSUMED: u64 = 256;
    static LIMIT: OnceLock<u64> = OnceLock::new();
    let limit = LIMIT.get_or_init(|| rlimit::increase_nofile_limit(WANTED).unwrap_or(ASSUMED));
    (*limit).min(WANTED) as usize
}

/// Makes the kernel grow its table of descriptors now. Linux otherwise does so in the middle of a
/// burst, and with several threads running, each doubling stops them for tens of milliseconds.
/// Call it before starting any.
pub fn reserve_table() {
    const ENOUGH: usize = 16_384;
    if let (true, Ok((pipe, _))) = (cfg!(target_os = "linux"), io::pipe()) {
        let copies = (0..raise_limit().min(ENOUGH)).map_while(|_| pipe.try_clone().ok());
        drop(copies.collect::<Vec<_>>());
    }
}

/// How many connections this process may use at once, when it holds `ends` ends of each: 1, or 2
/// if both agents run in it. The rest is left for files, listeners, callers and spare connections.
pub fn connections(ends: usize) -> usize {
    (raise_limit().saturating_sub(32) * 4 / 5 / ends).max(1)
}

/// Whether `error`, or any cause of it, says that this machine ran out of descriptors or ports.
pub fn is_shortage(error: &(dyn Error + 'static)) -> bool {
    // `io::ErrorKind` has no stable name for these: ENFILE and EMFILE, or WSAEMFILE and WSAENOBUFS.
    const CODES: [i32; 2] = if cfg!(windows) {
        [10024, 10055]
    } else {
        [23, 24]
    };
    std::iter::successors(Some(error), |&error| error.source())
        .filter_map(|error| error.downcast_ref::<io::Error>())
        .any(|error| {
            error.kind() == io::ErrorKind::AddrNotAvailable
                || error.raw_os_error().is_some_and(|os| CODES.contains(&os))
        })
}
