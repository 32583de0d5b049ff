//! Copies 32 bytes whose source other threads may be writing.
//!
//! Rust has no wide atomic load, and a plain one that races is undefined even if its result is ignored. Assembly may
//! stand for relaxed loads of whatever width the bytes are otherwise accessed with.

/// Bytes moved by one [`copy`].
pub(crate) const BYTES: usize = 32;

/// # Safety
/// `from` must be readable for [`BYTES`] bytes, and `to` writable for as many by this thread alone.
#[inline(always)]
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promise covers the two loads and the store.
    unsafe {
        let (low, high): (std::arch::x86_64::__m128i, std::arch::x86_64::__m128i);
        std::arch::asm!(
            "movups {low}, [{from}]", "movups {high}, [{from} + 16]",
            from = in(reg) from, low = out(xmm_reg) low, high = out(xmm_reg) high,
            options(nostack, readonly, preserves_flags),
        );
        to.cast::<[std::arch::x86_64::__m128i; 2]>().write_unaligned([low, high]);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the caller's promise covers the load and the store.
    unsafe {
        let (low, high): (std::arch::aarch64::uint8x16_t, std::arch::aarch64::uint8x16_t);
        std::arch::asm!(
            "ldp {low:q}, {high:q}, [{from}]",
            from = in(reg) from, low = out(vreg) low, high = out(vreg) high,
            options(nostack, readonly, preserves_flags),
        );
        to.cast::<[std::arch::aarch64::uint8x16_t; 2]>().write_unaligned([low, high]);
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    compile_error!("gclab runs on x86-64 and AArch64");
}
