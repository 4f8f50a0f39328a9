//! Bounds the memory of bodies that are still arriving, before anyone is authenticated.

use std::collections::HashMap;
use std::net::IpAddr;

use parking_lot::Mutex;

use crate::domain::Refusal;

/// What a request costs before any of its body has come.
const REQUEST_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Arriving(Mutex<Held>);

#[derive(Default)]
struct Held {
    total: usize,
    by_source: HashMap<IpAddr, usize>,
}

/// One body's part, held until dropped.
pub struct Share<'a> {
    arriving: &'a Arriving,
    source: IpAddr,
    capacity: usize,
    bytes: usize,
}

impl Arriving {
    pub fn begin(&self, source: IpAddr, capacity: usize) -> Result<Share<'_>, Refusal> {
        let mut share = Share { arriving: self, source, capacity, bytes: 0 };
        share.grow(REQUEST_BYTES)?;
        Ok(share)
    }
}

impl Share<'_> {
    /// A source may hold less than what is still free, so one alone takes about half at most.
    pub fn grow(&mut self, bytes: usize) -> Result<(), Refusal> {
        let Held { total, by_source } = &mut *self.arriving.0.lock();
        let own = by_source.entry(self.source).or_default();
        if *own >= self.capacity.saturating_sub(*total) {
            return Err(Refusal::TooManyBodies);
        }
        [total, own, &mut self.bytes].into_iter().for_each(|count| *count += bytes);
        Ok(())
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        let Held { total, by_source } = &mut *self.arriving.0.lock();
        *total -= self.bytes;
        match by_source.get_mut(&self.source) {
            Some(own) if *own > self.bytes => *own -= self.bytes,
            _ => _ = by_source.remove(&self.source),
        }
    }
}
