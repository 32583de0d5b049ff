//! Processor features that change speed and never results.

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch cannot fault, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch cannot fault and changes no state.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    let _ = address;
}

/// Runs `body`, compiled for hardware popcount and bit shifts if this processor has them. Baseline x86-64 does not,
/// and an installed binary has no build flags. Only code inlined into `body` gains.
#[inline(always)]
pub(crate) fn with_popcount<R>(body: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "popcnt,bmi1,bmi2,avx2")]
        fn enhanced<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        use std::arch::is_x86_feature_detected as has;
        if has!("popcnt") && has!("bmi1") && has!("bmi2") && has!("avx2") {
            // SAFETY: the features were just detected.
            return unsafe { enhanced(body) };
        }
    }
    body()
}
