//! Packs the slots that are sent into the fewest locations.
//!
//! Each location becomes one vector, with one type and one set of qualifiers. Vectors stay together
//! unless splitting one saves a location.

use smallvec::SmallVec;
use spirhone_ir::Scalar;

use super::plan::{Slot, is_interpolated};
use super::recipe::Numeric;
use super::varying::{MAX_LOCATIONS, Qualifiers, SLOTS_PER_LOCATION, SlotIndex, width_of};

/// One location of loose slots.
#[derive(Clone, Debug)]
pub struct Row {
    pub location: u32,
    pub slots: SmallVec<[SlotIndex; 4]>,
    pub ty: Numeric,
    pub qualifiers: Qualifiers,
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub rows: Vec<Row>,
    /// The old and the new location of what stays whole, in order.
    pub moves: Vec<(u32, u32)>,
    /// Each loose slot with its row and its lane, in order.
    places: SmallVec<[(u16, u16, u8); 32]>,
}

/// Slots of one class may share a location.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    qualifiers: Qualifiers,
    /// What is not interpolated travels as bits, so only the width of a 32-bit scalar counts.
    scalar: u8,
    capacity: usize,
}

/// A loose slot on its way into a row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Item {
    class: Class,
    is_relaxed: bool,
    group: SlotIndex,
    slot: SlotIndex,
}

const FLAT: Class = Class { qualifiers: Qualifiers::FLAT, scalar: Scalar::I32 as u8, capacity: 4 };

/// What packing depends on, besides the slots.
#[derive(Clone, Copy)]
pub struct Rules {
    pub interpolates: bool,
    pub fast_math: bool,
    /// Locations from here on belong to an array whose length is not known.
    pub open_from: Option<u32>,
}

impl Layout {
    pub fn moved(&self, location: u32) -> u32 {
        self.moves.binary_search_by_key(&location, |it| it.0).map_or(location, |at| self.moves[at].1)
    }

    /// The row and the lane of a loose slot.
    pub fn find(&self, slot: SlotIndex) -> Option<(usize, u32)> {
        let (_, row, lane) = self.places[self.places.binary_search_by_key(&slot, |it| it.0.into()).ok()?];
        Some((row.into(), lane.into()))
    }

    /// The rows that [`Self::of`] would make.
    pub fn count_rows(slots: &[Slot], rules: Rules) -> usize {
        let items = classify(slots, rules);
        items
            .chunk_by(|a, b| a.class == b.class)
            .map(|class| class.len().div_ceil(class[0].class.capacity))
            .sum()
    }

    /// `joined` has the locations whose variable goes on in the next one. `None` if there is no room.
    pub fn of(slots: &[Slot], joined: &[u32], rules: Rules) -> Option<Self> {
        let mut layout = Self::default();
        let items = classify(slots, rules);
        for class in items.chunk_by(|a, b| a.class == b.class) {
            for members in fill_rows(slots, class) {
                layout.rows.push(describe_row(slots, members, class[0].class, rules));
            }
        }
        layout.rows.sort_by_key(|row| row.slots[0]);
        for (row, index) in layout.rows.iter().zip(0..) {
            layout.places.extend(row.slots.iter().zip(0..).map(|(&slot, lane)| (slot as u16, index, lane)));
        }
        layout.places.sort_unstable();
        layout.assign_locations(slots, joined, rules)?;
        layout.moves.sort_unstable();
        Some(layout)
    }

    fn assign_locations(&mut self, slots: &[Slot], joined: &[u32], rules: Rules) -> Option<()> {
        let mut taken = [false; 2 * MAX_LOCATIONS as usize];
        taken[rules.open_from.map_or(2 * MAX_LOCATIONS, |at| at) as usize..].fill(true);
        let any = |location: u32, test: fn(&Slot) -> bool| {
            slots[location as usize * SLOTS_PER_LOCATION..][..SLOTS_PER_LOCATION].iter().any(test)
        };
        let staying: SmallVec<[u32; 16]> =
            (0..(slots.len() / SLOTS_PER_LOCATION) as u32).filter(|&at| any(at, |slot| slot.stays)).collect();
        let runs = || staying.chunk_by(|a, b| a + 1 == *b && joined.contains(a));
        let is_fixed = |run: &&[u32]| run.iter().any(|&at| any(at, |slot| slot.is_fixed));
        for &location in runs().filter(is_fixed).flatten() {
            taken[location as usize] = true;
            self.moves.push((location, location));
        }
        let mut claim = |count: usize| {
            let start = taken.windows(count).position(|window| !window.contains(&true))?;
            taken[start..start + count].fill(true);
            Some(start as u32)
        };
        for run in runs().filter(|run| !is_fixed(run)) {
            self.moves.extend(run.iter().copied().zip(claim(run.len())?..));
        }
        self.rows.iter_mut().try_for_each(|row| claim(1).map(|location| row.location = location))
    }
}

/// The loose slots, by class.
fn classify(slots: &[Slot], rules: Rules) -> SmallVec<[Item; 32]> {
    let (mut items, mut flexible) = (SmallVec::<[Item; 32]>::new(), SmallVec::<[Item; 16]>::new());
    for (index, slot) in slots.iter().enumerate().filter(|(_, slot)| slot.is_loose()) {
        let Some(ty) = slot.ty else { continue };
        let (scalar, is_smooth) = (ty.shape.scalar, is_interpolated(slot, rules.interpolates));
        let class = Class {
            qualifiers: slot.qualifiers - Qualifiers::RELAXED,
            scalar: if scalar == Scalar::F32 && !is_smooth { Scalar::I32 } else { scalar } as u8,
            capacity: 4 / width_of(scalar) as usize,
        };
        let item = Item {
            class,
            is_relaxed: slot.qualifiers.contains(Qualifiers::RELAXED),
            group: slot.group,
            slot: index,
        };
        // Interpolating what was flat could round it, or turn an infinity into a NaN.
        let is_flexible = slot.is_convergent && scalar == Scalar::F32 && (is_smooth || rules.fast_math);
        if is_flexible { flexible.push(item) } else { items.push(item) }
    }
    assign_classes(&mut items, &mut flexible);
    items.sort_unstable();
    items
}

/// A convergent float goes flat, which is cheaper, unless the gaps among the interpolated ones save a location.
fn assign_classes(items: &mut SmallVec<[Item; 32]>, flexible: &mut SmallVec<[Item; 16]>) {
    if flexible.is_empty() {
        return;
    }
    items.sort_unstable();
    let is_smooth = |class: Class| class.scalar == Scalar::F32 as u8;
    let classes = items.chunk_by(|a, b| a.class == b.class).filter(|class| is_smooth(class[0].class));
    let gaps: SmallVec<[Class; 8]> = classes
        .flat_map(|class| std::iter::repeat_n(class[0].class, class.len().wrapping_neg() % 4))
        .collect();
    let flat = items.iter().filter(|item| item.class == FLAT).count() + flexible.len();
    let least = (flat - gaps.len().min(flexible.len())).div_ceil(4);
    let mut gaps = gaps.into_iter().take(flat.saturating_sub(4 * least));
    flexible.sort_by_key(|item| item.class == FLAT);
    items.extend(flexible.iter().map(|&item| Item { class: gaps.next().unwrap_or(FLAT), ..item }));
}

/// The longest vectors go first, each into the fullest row that has room and its precision.
fn fill_rows(slots: &[Slot], class: &[Item]) -> SmallVec<[SmallVec<[SlotIndex; 4]>; 8]> {
    let capacity = class[0].class.capacity;
    let mut rows: SmallVec<[SmallVec<[SlotIndex; 4]>; 8]> =
        SmallVec::from_elem(SmallVec::new(), class.len().div_ceil(capacity));
    let mut groups: SmallVec<[&[Item]; 16]> = class.chunk_by(|a, b| a.group == b.group).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let is_relaxed = |slot: &SlotIndex| slots[*slot].qualifiers.contains(Qualifiers::RELAXED);
    let mut split = SmallVec::<[SlotIndex; 16]>::new();
    for group in groups {
        let roomy = rows.iter_mut().filter(|row| row.len() + group.len() <= capacity);
        let mixes =
            |row: &[SlotIndex]| row.first().is_some_and(|first| is_relaxed(first) != group[0].is_relaxed);
        match roomy.min_by_key(|row| (mixes(row), capacity - row.len())) {
            Some(row) => row.extend(group.iter().map(|item| item.slot)),
            None => split.extend(group.iter().map(|item| item.slot)),
        }
    }
    rows.sort_by_key(SmallVec::len);
    let mut split = split.into_iter();
    rows.iter_mut().for_each(|row| row.extend(split.by_ref().take(capacity - row.len())));
    rows
}

fn describe_row(slots: &[Slot], members: SmallVec<[SlotIndex; 4]>, class: Class, rules: Rules) -> Row {
    let first = slots[members[0]].ty.unwrap_or(Numeric::UINT);
    let is_uniform = members.iter().all(|&at| slots[at].ty == Some(first));
    let lane = match first.shape.scalar {
        _ if is_uniform => first,
        Scalar::F32 => Numeric::UINT,
        _ => Numeric { is_signed: false, ..first },
    };
    let mut qualifiers = class.qualifiers;
    let is_relaxed = members.iter().all(|&at| slots[at].qualifiers.contains(Qualifiers::RELAXED));
    qualifiers.set(Qualifiers::RELAXED, is_relaxed && is_uniform);
    let must_be_flat = !matches!(lane.shape.scalar, Scalar::F16 | Scalar::F32);
    if rules.interpolates && must_be_flat && !qualifiers.contains(Qualifiers::PER_VERTEX) {
        qualifiers |= Qualifiers::FLAT;
    }
    Row { location: 0, ty: lane.with_lanes(members.len() as u32), slots: members, qualifiers }
}
