//! A key-value cache: a chained hash table with an LRU list, byte-array values of varying size and skewed keys. A
//! request reads or overwrites some keys, and copies every value that it touches into a short-lived response.
//!
//! With a `rate`, latency counts from a request's scheduled start, so a pause is charged to every request that it
//! delays. Timing never affects the checksum.

use crate::params::INT;
use crate::traverse::{at, each_element, follow, starting_at};
use crate::{Hash, Key, Latencies, Params, Rng, SLICES, Workload};
use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Allocated, Array, Global, Mutator, Ref, Refs, Root};
use gclab_engine::{ConfigError, OutOfMemory, record};
use std::time::Instant;

const MIN_VALUE: usize = 32;
const SIZE_CLASSES: usize = 6;
/// The histogram is made for latencies up to this, so that it does not grow while it is timing.
const USUAL_LATENCY_NS: u64 = 10_000_000_000;

record! {
    pub struct Entry {
        refs { CHAIN: Entry, NEWER: Entry, OLDER: Entry, VALUE: Array<i8> }
        data { KEY: i32 }
    }
}

/// The `cache` workload. Each thread owns a shard.
#[derive(Clone, Copy)]
pub struct Cache {
    ops: u64,
    capacity: usize,
    keys: u64,
    batch: usize,
    write_percent: usize,
    rate: u64,
    bucket_bits: u32,
}

/// A shard between threads.
pub struct Resting {
    buckets: Global<Refs<Entry>>,
    newest: Global<Entry>,
    oldest: Global<Entry>,
    latencies: Latencies,
}

impl Workload for Cache {
    const NAME: &'static str = "cache";
    const SUMMARY: &'static str = "An LRU cache serving requests: latency, mixed sizes, a doubly linked list";
    const KEYS: &'static [Key] = &[
        Key::new("ops", 600_000, 15_000, 0..=INT, "Requests").divided(),
        Key::new("entries", 160_000, 6000, 2..=1 << 30, "Entries that the cache holds").divided(),
        Key::new("keys", 640_000, 24_000, 2..=INT, "Distinct keys; at least as many as entries").divided(),
        Key::new("batch", 4, 4, 1..=INT, "Keys in each request"),
        Key::new("writes", 10, 10, 0..=100, "Percentage of accesses that replace the value"),
        Key::new("rate", 0, 0, 0..=INT, "Requests scheduled per second; 0 runs them back to back").divided(),
    ];
    type Part = Resting;

    fn recommended_heap(params: &Params) -> u64 {
        params.heap_for_preset(256)
    }

    fn check(params: &Params) -> Result<(), ConfigError> {
        params.require_share("keys", params.share("entries") as u64)?;
        params.require_share("rate", u64::from(params.get("rate") > 0))
    }

    fn new<B: Barrier>(_: &mut Mutator<B>, params: &Params) -> Result<Self, OutOfMemory> {
        let [ops, keys, rate] = ["ops", "keys", "rate"].map(|key| params.share(key) as u64);
        let (capacity, batch, write_percent) = (params.share("entries"), params.get("batch"), params.get("writes"));
        Ok(Self { ops, capacity, keys, batch, write_percent, rate, bucket_bits: capacity.next_power_of_two().ilog2() })
    }

    fn run<B: Barrier>(&self, m: &mut Mutator<B>, _: usize, rng: Rng) -> Result<(u64, Self::Part), OutOfMemory> {
        self.with_table(m, |m, table| {
            m.root2(|m, entry, value| {
                let mut shard = Shard { cache: *self, table, entry, value, size: 0, rng };
                table.buckets.set(m.alloc_refs(1 << self.bucket_bits)?.1);
                for key in (0..self.capacity as i32).rev() {
                    shard.insert(m, key)?;
                }
                let (hash, latencies) = shard.serve_all(m)?;
                let [newest, oldest] = [table.newest, table.oldest].map(|end| m.global(end.get(m)));
                Ok((hash.0, Resting { buckets: m.global(table.buckets.get(m)), newest, oldest, latencies }))
            })
        })
    }

    /// Follows every link: the chains with their values, then the LRU list in both directions.
    fn walk<B: Barrier>(&self, m: &mut Mutator<B>, shard: &Self::Part) -> u64 {
        let mut hash = Hash::default();
        each_element(m, &shard.buckets, (0, 1), |m, _, head| {
            for entry in std::iter::successors(Some(head), |&entry| m.get(entry, Entry::CHAIN)) {
                hash.mix(m.read(entry, Entry::KEY));
                hash.mix_all(m.elements(at(m, entry, Entry::VALUE)));
            }
        });
        for (end, link) in [(&shard.newest, Entry::OLDER), (&shard.oldest, Entry::NEWER)] {
            starting_at(m, end, |m, cursor| {
                follow(m, cursor, |m, entry| {
                    hash.mix(m.read(entry, Entry::KEY));
                    m.get(entry, link)
                });
            });
        }
        hash.0
    }

    fn drop_slice<B: Barrier>(&self, m: &mut Mutator<B>, shard: &Self::Part, slice: usize) {
        self.with_table(m, |m, table| {
            table.buckets.set(shard.buckets.get(m));
            table.newest.set(shard.newest.get(m));
            table.oldest.set(shard.oldest.get(m));
            starting_at(m, &shard.newest, |m, cursor| {
                follow(m, cursor, |m, entry| {
                    let older = m.get(entry, Entry::OLDER);
                    if m.read(entry, Entry::KEY) as usize % SLICES == slice {
                        table.remove(m, entry);
                    }
                    older
                });
            });
            shard.newest.set(m, table.newest.get(m));
            shard.oldest.set(m, table.oldest.get(m));
        });
    }

    fn latencies(shard: &Self::Part) -> Option<&Latencies> {
        Some(&shard.latencies)
    }
}

impl Cache {
    #[inline(always)]
    fn with_table<B, R>(&self, m: &mut Mutator<B>, body: impl FnOnce(&mut Mutator<B>, Table) -> R) -> R {
        m.root(|m, buckets| {
            m.roots(|m, [newest, oldest]| body(m, Table { buckets, newest, oldest, shift: 32 - self.bucket_bits }))
        })
    }
}

/// The hash table and the LRU list.
#[derive(Clone, Copy)]
struct Table<'s> {
    buckets: Root<'s, Refs<Entry>>,
    newest: Root<'s, Entry>,
    oldest: Root<'s, Entry>,
    shift: u32,
}

impl Table<'_> {
    #[inline(always)]
    fn bucket_of(self, key: i32) -> usize {
        ((key as u32).wrapping_mul(0x9E37_79B9) >> self.shift) as usize
    }

    #[inline(always)]
    fn find<B: Barrier>(self, m: &Mutator<B>, key: i32) -> Option<Ref<'_, Entry>> {
        let mut entry = m.get(self.buckets.at(m), self.bucket_of(key))?;
        while m.read(entry, Entry::KEY) != key {
            entry = m.get(entry, Entry::CHAIN)?;
        }
        Some(entry)
    }

    /// Clears the entry's links too: a dead old entry would keep its young neighbours alive.
    #[inline(always)]
    fn remove<B: Barrier>(self, m: &Mutator<B>, entry: Ref<Entry>) {
        let (buckets, bucket) = (self.buckets.at(m), self.bucket_of(m.read(entry, Entry::KEY)));
        let mut before = at(m, buckets, bucket);
        if before == entry {
            m.set(buckets, bucket, m.get(entry, Entry::CHAIN));
        } else {
            while let Some(next) = m.get(before, Entry::CHAIN).filter(|&next| next != entry) {
                before = next;
            }
            m.set(before, Entry::CHAIN, m.get(entry, Entry::CHAIN));
        }
        self.unlink(m, entry);
        m.set(entry, Entry::CHAIN, None);
        m.set(entry, Entry::NEWER, None);
        m.set(entry, Entry::OLDER, None);
    }

    #[inline(always)]
    fn unlink<B: Barrier>(self, m: &Mutator<B>, entry: Ref<Entry>) {
        let (newer, older) = (m.get(entry, Entry::NEWER), m.get(entry, Entry::OLDER));
        match newer {
            Some(newer) => m.set(newer, Entry::OLDER, older),
            None => self.newest.set(older),
        }
        match older {
            Some(older) => m.set(older, Entry::NEWER, newer),
            None => self.oldest.set(newer),
        }
    }

    #[inline(always)]
    fn link_newest<'m, B: Barrier>(self, m: &'m Mutator<B>, entry: Ref<'m, Entry>) {
        let newest = self.newest.get(m);
        m.set(entry, Entry::NEWER, None);
        m.set(entry, Entry::OLDER, newest);
        match newest {
            Some(newest) => m.set(newest, Entry::NEWER, entry),
            None => self.oldest.set(entry),
        }
        self.newest.set(entry);
    }
}

/// A shard at work. `entry` and `value` are set only while they must survive an allocation.
struct Shard<'s> {
    cache: Cache,
    table: Table<'s>,
    entry: Root<'s, Entry>,
    value: Root<'s, Array<i8>>,
    size: usize,
    rng: Rng,
}

impl Shard<'_> {
    #[inline(always)]
    fn serve_all<B: Barrier>(&mut self, m: &mut Mutator<B>) -> Result<(Hash, Latencies), OutOfMemory> {
        let mut latencies = Latencies::new_with_max(USUAL_LATENCY_NS, 3).expect("the bounds are valid");
        latencies.auto(true);
        let (origin, mut now, mut hash) = (Instant::now(), 0, Hash::default());
        let clock = || origin.elapsed().as_nanos() as u64;
        m.root(|m, response| {
            for request in 0..self.cache.ops {
                let start = (request * 1_000_000_000).checked_div(self.cache.rate).unwrap_or(now);
                // Sleeping is far too coarse.
                while now < start {
                    m.poll();
                    now = clock();
                }
                self.serve(m, response, &mut hash)?;
                now = clock();
                latencies.record(now - start).expect("the histogram grows");
            }
            Ok((hash, latencies))
        })
    }

    #[inline(always)]
    fn serve<B: Barrier>(
        &mut self,
        m: &mut Mutator<B>,
        response: Root<Refs<Array<i8>>>,
        hash: &mut Hash,
    ) -> Result<(), OutOfMemory> {
        response.set(m.alloc_refs(self.cache.batch)?.1);
        for index in 0..self.cache.batch {
            self.access(m)?;
            self.value.set(m.get(self.table.newest.at(m), Entry::VALUE));
            let (m, copy) = m.alloc_copy(self.value)?;
            self.value.clear();
            m.set(response.at(m), index, copy);
        }
        for index in 0..self.cache.batch {
            let copy = at(m, response.at(m), index);
            let length = m.len(copy);
            hash.mix(length as i64);
            hash.mix(m.read(copy, length - 1));
        }
        response.clear();
        Ok(())
    }

    /// Touches one key: a miss loads it, a write replaces its value. It ends up newest.
    #[inline(always)]
    fn access<B: Barrier>(&mut self, m: &mut Mutator<B>) -> Result<(), OutOfMemory> {
        let key = self.skewed_key();
        let is_write = self.rng.below(100) < self.cache.write_percent;
        let (m, entry) = match self.table.find(m, key) {
            None => return self.insert(m, key),
            Some(entry) if is_write => {
                self.entry.set(entry);
                let (m, value) = self.new_value(m)?;
                let entry = self.entry.at(m);
                self.entry.clear();
                m.set(entry, Entry::VALUE, value);
                (m, entry)
            }
            Some(entry) => (&*m, entry),
        };
        self.table.unlink(m, entry);
        self.table.link_newest(m, entry);
        Ok(())
    }

    /// `keys * u^3` for uniform `u`: half of all accesses go to the lowest eighth of the keys.
    #[inline(always)]
    fn skewed_key(&mut self) -> i32 {
        let u = self.rng.bits() >> 32;
        let cube = (((u * u) >> 32) * u) >> 32;
        ((cube * self.cache.keys) >> 32) as i32
    }

    /// 32 to 2047 bytes, about 500 on average, all set to one random byte.
    #[inline(always)]
    fn new_value<'m, B: Barrier>(&mut self, m: &'m mut Mutator<B>) -> Allocated<'m, B, Array<i8>> {
        let floor = MIN_VALUE << self.rng.below(SIZE_CLASSES);
        let length = floor + self.rng.below(floor);
        let fill = self.rng.bits() as i8;
        m.alloc_array(length, |_| fill)
    }

    #[inline(always)]
    fn insert<B: Barrier>(&mut self, m: &mut Mutator<B>, key: i32) -> Result<(), OutOfMemory> {
        let (table, value) = (self.table, self.value);
        if self.size == self.cache.capacity {
            table.remove(m, table.oldest.at(m));
            self.size -= 1;
        }
        value.set(self.new_value(m)?.1);
        let (m, entry) = m.alloc(|m, entry| {
            entry.write(Entry::KEY, key);
            entry.set(Entry::VALUE, value.get(m));
        })?;
        value.clear();
        let (buckets, bucket) = (table.buckets.at(m), table.bucket_of(key));
        m.set(entry, Entry::CHAIN, m.get(buckets, bucket));
        m.set(buckets, bucket, entry);
        table.link_newest(m, entry);
        self.size += 1;
        Ok(())
    }
}
