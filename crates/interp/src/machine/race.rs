//! Finds accesses by two invocations that no barrier orders.
//!
//! Any control barrier counts as ordering all memory among the invocations of its scope. Order that is
//! built from atomics is not followed, so it shows as a race.

use super::Lane;

/// The last writer, the time of that, the last reader, and the time of that. All zero at first.
pub(super) type History = [u32; 4];

// An accessor is an invocation's number plus one, with flags for earlier accesses not yet ordered.
const INVOCATION: u32 = (1 << 28) - 1;
const ALSO_SUBGROUP: u32 = 1 << 28;
const ALSO_WORKGROUP: u32 = 1 << 29;
const ALSO_ELSEWHERE: u32 = 1 << 30;
const ATOMIC: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
    /// A write of the value that is there already, which no one can tell from none.
    Rewrite,
}

pub(super) struct Clock {
    now: u32,
    /// The accessor of lane 0.
    first: u32,
    subgroup_shift: u32,
    workgroup_barrier: u32,
    subgroup_barriers: Vec<u32>,
}

impl Clock {
    pub fn new(width: usize, subgroup_size: usize) -> Self {
        let subgroup_barriers = vec![0; width.div_ceil(subgroup_size)];
        Self {
            now: 0,
            first: 1,
            subgroup_shift: subgroup_size.ilog2(),
            workgroup_barrier: 0,
            subgroup_barriers,
        }
    }

    pub fn begin_workgroup(&mut self, first_invocation: u32) {
        self.first = first_invocation + 1;
    }

    pub fn barrier(&mut self, subgroup: bool, lanes: &[Lane]) {
        self.now += 1;
        if subgroup {
            lanes.iter().for_each(|&lane| {
                self.subgroup_barriers[usize::from(lane) >> self.subgroup_shift] = self.now
            });
        } else {
            self.workgroup_barrier = self.now;
        }
    }

    /// The flag for how far away an earlier access is, or 0 if it is ordered before `lane`'s.
    #[inline]
    fn unordered(&self, accessor: u32, time: u32, lane: u32) -> u32 {
        if accessor == 0 || accessor & !ATOMIC == self.first + lane {
            return 0;
        }
        let Some(other) = (accessor & INVOCATION).checked_sub(self.first) else { return ALSO_ELSEWHERE };
        let subgroup = lane >> self.subgroup_shift;
        if accessor & ALSO_ELSEWHERE != 0 {
            ALSO_ELSEWHERE
        } else if time < self.workgroup_barrier {
            0
        } else if accessor & ALSO_WORKGROUP != 0 || other >> self.subgroup_shift != subgroup {
            ALSO_WORKGROUP
        } else if time < self.subgroup_barriers[subgroup as usize] {
            0
        } else {
            ALSO_SUBGROUP
        }
    }

    /// Notes an access to a byte, and returns whether it races.
    #[inline]
    pub fn races(&self, history: &mut History, lane: Lane, access: Access, atomic: bool) -> bool {
        let [writer, written, reader, read] = *history;
        let lane = u32::from(lane);
        let (after_write, after_read) =
            (self.unordered(writer, written, lane), self.unordered(reader, read, lane));
        let clashes = |accessor: u32, unordered: u32| unordered != 0 && !(atomic && accessor & ATOMIC != 0);
        let me = (self.first + lane) | if atomic { ATOMIC } else { 0 };
        if access == Access::Read {
            *history = [writer, written, me | after_read, self.now];
        } else {
            *history = [me | after_write, self.now, reader, read];
        }
        match access {
            Access::Read => clashes(writer, after_write),
            Access::Write => clashes(writer, after_write) || clashes(reader, after_read),
            Access::Rewrite => false,
        }
    }
}
