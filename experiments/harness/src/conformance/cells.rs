//! The numbered objects that the hard cases are made of.

use gclab_engine::barrier::Barrier;
use gclab_engine::events::Incident;
use gclab_engine::mutator::{Allocated, Global, Mutator, Refs};
use gclab_engine::{Heap, OutOfMemory, record};

record! {
    pub struct Cell {
        refs { FIRST: Cell, SECOND: Cell }
        data { NUMBER: u64 }
    }
}

pub type Table = Global<Refs<Cell>>;

pub fn new_cell<B: Barrier>(m: &mut Mutator<B>, number: usize) -> Allocated<'_, B, Cell> {
    m.alloc(|_, cell| cell.write(Cell::NUMBER, number as u64))
}

pub fn empty_table<B: Barrier>(m: &mut Mutator<B>, length: usize) -> Result<Table, OutOfMemory> {
    m.alloc_refs(length).map(|(m, table)| m.global(table))
}

/// A table in which each cell has the number of its index.
pub fn numbered_table<B: Barrier>(m: &mut Mutator<B>, length: usize) -> Result<Table, OutOfMemory> {
    let table = empty_table(m, length)?;
    (0..length).try_for_each(|index| renew(m, &table, index))?;
    Ok(table)
}

/// Stores a new cell with the number `index` at that index.
pub fn renew<B: Barrier>(m: &mut Mutator<B>, table: &Table, index: usize) -> Result<(), OutOfMemory> {
    new_cell(m, index).map(|(m, cell)| m.set(table.at(m), index, cell))
}

/// Checks the number, or the absence, of the cell at each index.
#[track_caller]
pub fn assert_numbers<B: Barrier>(m: &Mutator<B>, table: &Table, expected: impl Fn(usize) -> Option<usize>) {
    let table = table.at(m);
    for index in 0..m.len(table) {
        let found = m.get(table, index).map(|cell| m.read(cell, Cell::NUMBER) as usize);
        assert_eq!(found, expected(index), "the cell at index {index}");
    }
}

/// Puts a cell in front of `list`. If `is_doubled`, both of its fields refer to the rest.
pub fn prepend<B: Barrier>(
    m: &mut Mutator<B>,
    list: &Global<Cell>,
    number: usize,
    is_doubled: bool,
) -> Result<(), OutOfMemory> {
    let (m, cell) = new_cell(m, number)?;
    m.set(cell, Cell::FIRST, list.get(m));
    m.set(cell, Cell::SECOND, list.get(m).filter(|_| is_doubled));
    list.set(m, cell);
    Ok(())
}

/// Checks a list whose cells were prepended with the numbers `0..length`.
#[track_caller]
pub fn assert_list<B: Barrier>(m: &Mutator<B>, list: &Global<Cell>, length: usize, is_doubled: bool) {
    let mut rest = list.get(m);
    for number in (0..length as u64).rev() {
        let cell = rest.expect("the list has lost its tail");
        rest = m.get(cell, Cell::FIRST);
        assert_eq!((m.read(cell, Cell::NUMBER), m.get(cell, Cell::SECOND)), (number, rest.filter(|_| is_doubled)));
    }
    assert_eq!(rest, None, "the list has grown");
}

/// Allocates garbage.
pub fn churn<B: Barrier>(m: &mut Mutator<B>, kib: usize) -> Result<(), OutOfMemory> {
    (0..kib).try_for_each(|_| m.alloc_dynamic(0, 1024).map(drop))
}

/// The incidents since the heap's events were last taken.
pub fn take_incidents<B>(heap: &Heap<B>) -> Vec<Incident> {
    heap.take_events().collections.into_iter().flat_map(|collection| collection.incidents).collect()
}
