//! Writes small dumps, by the format's description.

use gclab_workloads::Rng;

/// The codes of field types.
pub const OBJECT: u8 = 2;
pub const BYTE: u8 = 8;
pub const INT: u8 = 10;
pub const LONG: u8 = 11;
/// A class with two references and a `long`, of 24 bytes.
pub const PAIR: u64 = 0x100;
/// What every field value and array of bytes holds.
pub const SECRET: &[u8; 8] = b"hunter22";

pub struct Writer {
    id_bytes: usize,
    file: Vec<u8>,
    segment: Vec<u8>,
    names: Vec<&'static str>,
}

impl Writer {
    /// Starts with the class [`PAIR`].
    pub fn new(id_bytes: usize) -> Self {
        let file = [&b"JAVA PROFILE 1.0.2\0"[..], &(id_bytes as u32).to_be_bytes(), &[0; 8]].concat();
        let mut writer = Self { id_bytes, file, segment: Vec::new(), names: Vec::new() };
        writer.class(PAIR, "Pair", 0, &[], &[("left", OBJECT), ("right", OBJECT), ("value", LONG)]);
        writer
    }

    pub fn ids(&self, ids: &[u64]) -> Vec<u8> {
        ids.iter().flat_map(|id| id.to_be_bytes().into_iter().skip(8 - self.id_bytes)).collect()
    }

    fn record(&mut self, tag: u8, body: &[u8]) {
        self.file.extend([&[tag, 0, 0, 0, 0][..], &(body.len() as u32).to_be_bytes(), body].concat());
    }

    fn name(&mut self, text: &'static str) -> Vec<u8> {
        self.names.push(text);
        let id = self.ids(&[self.names.len() as u64]);
        self.record(0x01, &[&id, text.as_bytes()].concat());
        id
    }

    /// Adds a heap record of an object or class.
    pub fn entry(&mut self, tag: u8, id: u64, rest: &[&[u8]]) {
        self.segment.extend([&[tag][..], &self.ids(&[id]), &[0; 4], &rest.concat()].concat());
    }

    pub fn class(&mut self, id: u64, name: &'static str, parent: u64, statics: &[u64], fields: &[(&'static str, u8)]) {
        let name = self.name(name);
        self.record(0x02, &[&[0; 4][..], &self.ids(&[id]), &[0; 4], &name].concat());
        let mut rest =
            [&self.ids(&[parent, 0, 0, 0, 0, 0])[..], &[0; 6], &(statics.len() as u16).to_be_bytes()].concat();
        for &target in statics {
            rest.extend([self.name("INSTANCE"), vec![OBJECT], self.ids(&[target])].concat());
        }
        rest.extend((fields.len() as u16).to_be_bytes());
        for &(name, kind) in fields {
            rest.extend([self.name(name), vec![kind]].concat());
        }
        self.entry(0x20, id, &[&rest]);
    }

    pub fn instance(&mut self, id: u64, class: u64, fields: &[u8]) {
        self.entry(0x21, id, &[&self.ids(&[class]), &(fields.len() as u32).to_be_bytes(), fields]);
    }

    pub fn pair(&mut self, id: u64, left: u64, right: u64) {
        self.instance(id, PAIR, &[&self.ids(&[left, right])[..], SECRET].concat());
    }

    pub fn references(&mut self, id: u64, targets: &[u64]) {
        self.entry(0x22, id, &[&(targets.len() as u32).to_be_bytes(), &self.ids(&[PAIR]), &self.ids(targets)]);
    }

    pub fn scalars(&mut self, id: u64, kind: u8, length: usize) {
        let bytes_each = [(BYTE, 1), (INT, 4), (LONG, 8)].iter().find(|(code, _)| *code == kind).unwrap().1;
        let elements = Vec::from_iter(SECRET.iter().copied().cycle().take(length * bytes_each));
        self.entry(0x23, id, &[&(length as u32).to_be_bytes(), &[kind], &elements]);
    }

    /// Adds a root on a Java stack, and ends the segment.
    pub fn root(&mut self, id: u64) {
        let segment = [&std::mem::take(&mut self.segment)[..], &[0x03], &self.ids(&[id]), &[0; 8]].concat();
        self.record(0x1C, &segment);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.root(0);
        self.record(0x2C, &[]);
        self.file
    }
}

/// A binary tree of `nodes` pairs at shuffled addresses. Half of its leaves refer to an ancestor, and each has an
/// array of bytes, of references or of nothing.
pub fn tangle(nodes: usize, seed: u64) -> Vec<u8> {
    let (mut writer, mut rng) = (Writer::new(8), Rng::new(seed));
    let mut ids = Vec::from_iter((0..nodes as u64).map(|index| 0x1_0000 + 16 * index));
    (1..nodes).for_each(|index| ids.swap(index, rng.below(index + 1)));
    for (index, &id) in ids.iter().enumerate() {
        if let Some(&left) = ids.get(2 * index + 1) {
            writer.pair(id, left, ids.get(2 * index + 2).copied().unwrap_or(0));
            continue;
        }
        writer.pair(id, id + 8, if index % 2 == 0 { ids[index / 8] } else { 0 });
        match rng.below(3) {
            0 => writer.references(id + 8, &[id, 0, ids[0]]),
            _ => writer.scalars(id + 8, BYTE, rng.below(100)),
        }
    }
    writer.root(ids[0]);
    writer.finish()
}
