//! Hard cases of shape: graphs that are very wide or very deep.

use super::cells::{assert_list, assert_numbers, empty_table, prepend, renew};
use gclab_engine::OutOfMemory;
use gclab_engine::barrier::Barrier;
use gclab_engine::collector::Demand;
use gclab_engine::mutator::Mutator;

/// Young objects are stored in a huge old array, first sparsely and then densely.
pub fn huge_old_array<B: Barrier>(m: &mut Mutator<B>, length: usize) -> Result<(), OutOfMemory> {
    let table = empty_table(m, length)?;
    m.collect();
    for stride in [1009, 1] {
        (0..length).step_by(stride).try_for_each(|index| renew(m, &table, index))?;
        // The second finds the survivors of the first only through what that remembered.
        for demand in [Demand::Young, Demand::Young, Demand::Full] {
            m.demand(demand);
            assert_numbers(m, &table, |index| index.is_multiple_of(stride).then_some(index));
        }
    }
    Ok(())
}

/// A list far deeper than a native stack. Doubled, it also has exponentially many paths.
pub fn deep_list<B: Barrier>(m: &mut Mutator<B>, length: usize, is_doubled: bool) -> Result<(), OutOfMemory> {
    let list = m.global(None);
    (0..length).try_for_each(|number| prepend(m, &list, number, is_doubled))?;
    for demand in [Demand::Young, Demand::Cycle, Demand::Full] {
        m.demand(demand);
        assert_list(m, &list, length, is_doubled);
    }
    Ok(())
}
