//! The grammar of an HPROF file, as HotSpot's `heapDumper.cpp` describes it.
//!
//! Invariant: a scan that succeeds has seen a whole heap dump, every byte of which lay in a well-formed record.

use super::stream::Stream;
use crate::DumpError;

const VERSIONS: [&[u8]; 2] = [b"JAVA PROFILE 1.0.1\0", b"JAVA PROFILE 1.0.2\0"];
/// No name that matters here is longer.
const LONGEST_NAME: u64 = 64;
/// The type of a field that holds a reference.
const OBJECT: u64 = 2;

/// What a field holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Reference,
    Scalar { bytes: u8 },
}

/// A class, as its own record describes it.
pub struct Class {
    pub id: u64,
    pub parent: u64,
    /// Its superclass, loader, signers and protection domain, and then its static references.
    pub references: Vec<u64>,
    /// The size of its other static fields.
    pub scalar_bytes: u64,
    /// The name and kind of each instance field that it declares.
    pub fields: Vec<(u64, Kind)>,
}

/// What follows the head of an object's record.
#[derive(Clone, Copy)]
pub enum Body {
    Instance { class: u64, bytes: u64 },
    References { length: u64 },
    Scalars { length: u64, bytes_each: u64 },
}

impl Body {
    /// Its size in the file.
    pub fn file_bytes(self, id_bytes: usize) -> u64 {
        match self {
            Self::Instance { bytes, .. } => bytes,
            Self::References { length } => length * id_bytes as u64,
            Self::Scalars { length, bytes_each } => length * bytes_each,
        }
    }
}

/// Hears of each record that bears on the graph.
pub trait Visitor {
    fn name(&mut self, _id: u64, _text: &[u8]) {}
    fn class_name(&mut self, _class: u64, _name: u64) {}
    fn class(&mut self, _class: Class) {}
    fn root(&mut self, _id: u64) {}
    /// Must consume the body.
    fn object(&mut self, id: u64, body: Body, stream: &mut Stream) -> Result<(), DumpError>;
}

/// Reads the whole file.
pub fn scan(stream: &mut Stream, visitor: &mut impl Visitor) -> Result<(), DumpError> {
    header(stream)?;
    let mut is_complete = false;
    while stream.has(1)? {
        let (tag, _time, length) = (stream.number::<1>()?, stream.number::<4>()?, stream.number::<4>()?);
        stream.record_end = stream.position() + length;
        match tag {
            0x01 if length <= LONGEST_NAME => {
                let id = stream.id()?;
                visitor.name(id, stream.take(length as usize - stream.id_bytes)?);
            }
            0x02 => {
                let (_serial, class, _trace) = (stream.number::<4>()?, stream.id()?, stream.number::<4>()?);
                visitor.class_name(class, stream.id()?);
            }
            0x0C | 0x1C if is_complete => return Err(stream.corrupt("a second heap dump follows the first")),
            // The dump in one record, or a segment of it.
            0x0C | 0x1C => {
                while stream.position() < stream.record_end {
                    heap_record(stream, visitor)?;
                }
                is_complete = tag == 0x0C;
            }
            0x2C => is_complete = true,
            // Other names, stack traces, threads and profiles.
            0x01 | 0x03..=0x07 | 0x0A | 0x0B | 0x0D | 0x0E => {}
            _ => return Err(stream.corrupt("a record has an unknown tag")),
        }
        stream.skip(stream.record_end - stream.position())?;
        stream.record_end = u64::MAX;
    }
    if is_complete { Ok(()) } else { Err(DumpError::Truncated(stream.position())) }
}

fn header(stream: &mut Stream) -> Result<(), DumpError> {
    let length = VERSIONS[0].len();
    if !stream.has(length)? || !VERSIONS.contains(&stream.take(length)?) {
        return Err(DumpError::Foreign("it does not start with JAVA PROFILE 1.0.1 or 1.0.2"));
    }
    stream.id_bytes = match stream.number::<4>()? {
        size @ (4 | 8) => size as usize,
        _ => return Err(stream.corrupt("identifiers have neither 4 nor 8 bytes")),
    };
    stream.skip(8)
}

#[inline]
fn heap_record(stream: &mut Stream, visitor: &mut impl Visitor) -> Result<(), DumpError> {
    let (tag, id) = (stream.number::<1>()?, stream.id()?);
    let mut root = |stream: &mut Stream, details| {
        visitor.root(id);
        stream.skip(details)
    };
    match tag {
        // Unknown, system class and monitor; JNI global; native stack and thread block; JNI local, frame and thread.
        0xFF | 0x05 | 0x07 => return root(stream, 0),
        0x01 => return root(stream, stream.id_bytes as u64),
        0x04 | 0x06 => return root(stream, 4),
        0x02 | 0x03 | 0x08 => return root(stream, 8),
        0x20..=0x23 => stream.number::<4>()?,
        _ => return Err(stream.corrupt("a heap record has an unknown tag")),
    };
    let body = match tag {
        0x20 => return class(stream, id).map(|class| visitor.class(class)),
        0x21 => Body::Instance { class: stream.id()?, bytes: stream.number::<4>()? },
        0x22 => Body::References { length: (stream.number::<4>()?, stream.id()?).0 },
        _ => match (stream.number::<4>()?, kind(stream)?) {
            (length, Kind::Scalar { bytes }) => Body::Scalars { length, bytes_each: bytes.into() },
            (_, Kind::Reference) => return Err(stream.corrupt("an array of primitives holds references")),
        },
    };
    visitor.object(id, body, stream)
}

#[inline]
fn kind(stream: &mut Stream) -> Result<Kind, DumpError> {
    match stream.number::<1>()? {
        OBJECT => Ok(Kind::Reference),
        // Boolean, char, float and double; then byte, short, int and long.
        code @ 4..=11 => Ok(Kind::Scalar { bytes: 1 << (code % 4) }),
        _ => Err(stream.corrupt("a field has an unknown type")),
    }
}

fn class(stream: &mut Stream, id: u64) -> Result<Class, DumpError> {
    let references = vec![stream.id()?, stream.id()?, stream.id()?, stream.id()?];
    let mut class = Class { id, parent: references[0], references, scalar_bytes: 0, fields: Vec::new() };
    // Two reserved identifiers, and an instance size that the fields give too.
    stream.skip(2 * stream.id_bytes as u64 + 4)?;
    // The constant pool's entries have an index, and the static fields a name.
    for label_bytes in [2, stream.id_bytes as u64] {
        for _ in 0..stream.number::<2>()? {
            stream.skip(label_bytes)?;
            match kind(stream)? {
                Kind::Reference => class.references.push(stream.id()?),
                Kind::Scalar { bytes } => {
                    stream.skip(bytes.into())?;
                    class.scalar_bytes += u64::from(bytes);
                }
            }
        }
    }
    for _ in 0..stream.number::<2>()? {
        class.fields.push((stream.id()?, kind(stream)?));
    }
    Ok(class)
}
