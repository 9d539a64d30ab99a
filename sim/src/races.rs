//! Finds data races, which lockstep execution would otherwise hide.
//!
//! Each word remembers its last write and two of the accesses since. Two accesses are ordered if one
//! invocation made both, or a barrier that covers both lies between them. Lanes of one subgroup get no more
//! than that: Vulkan promises no lockstep. Where the tracker approximates, it misses a race and never invents
//! one: it takes a memory barrier followed by atomics in both workgroups as a release and an acquire, and it
//! lets two invocations write the same value.

use lanesim_ir::Inst;
use rustc_hash::FxHashMap;

use crate::code::{MemoryId, Scope, Touch};
use crate::{Cell, Cells, Fault, Geometry, Rule};

/// One access to one word.
#[derive(Clone, Copy)]
pub(crate) struct Event {
    pub inst: Inst,
    pub invocation: u32,
    pub time: u32,
    /// A bit for each byte.
    pub bytes: u8,
    pub touch: Touch,
    /// What a write wrote.
    pub value: u32,
}

#[derive(Clone, Copy, Default)]
struct History {
    write: Option<Event>,
    /// The oldest read or atomic that nothing is ordered after, and the newest.
    others: [Option<Event>; 2],
}

/// The history of each word that has one. Neighbouring lanes mostly use one page, which is looked up once.
#[derive(Default)]
struct Histories {
    /// Where each page starts in `slots`.
    pages: FxHashMap<Page, usize>,
    latest: Option<(Page, usize)>,
    /// For each word of a page, its place in `all` plus one, or zero.
    slots: Vec<u32>,
    all: Vec<History>,
}

/// Some memory, an item, and which run of [`PAGE_WORDS`] words in it.
type Page = (MemoryId, u64, u32);
const PAGE_WORDS: usize = 64;

impl Histories {
    /// A word's place in `all`, and whether it had one.
    #[inline]
    fn find(&mut self, memory: MemoryId, cell: Cell) -> (usize, bool) {
        let page = (memory, cell.item, cell.word / PAGE_WORDS as u32);
        let start = match self.latest {
            Some((latest, start)) if latest == page => start,
            _ => {
                let start = *self.pages.entry(page).or_insert(self.slots.len());
                self.slots.resize(self.slots.len().max(start + PAGE_WORDS), 0);
                self.latest.insert((page, start)).1
            }
        };
        let slot = &mut self.slots[start + cell.word as usize % PAGE_WORDS];
        let is_known = *slot != 0;
        if !is_known {
            self.all.reserve(if self.all.is_empty() { 16 * PAGE_WORDS } else { 1 });
            self.all.push(History::default());
            *slot = self.all.len() as u32;
        }
        (*slot as usize - 1, is_known)
    }
}

/// When an invocation last passed each kind of barrier.
#[derive(Clone, Copy, Default)]
struct Clock {
    memory: u32,
    subgroup: u32,
    workgroup: u32,
}

pub(crate) struct Races<'a> {
    geometry: &'a Geometry,
    /// Cells whose races are no news.
    known: Option<&'a Cells>,
    histories: Histories,
    clocks: Vec<Clock>,
    /// When each workgroup last did an atomic.
    last_atomic: FxHashMap<u64, u32>,
    now: u32,
    pub found: Cells,
    pub first: Option<Fault>,
}

impl<'a> Races<'a> {
    pub fn new(geometry: &'a Geometry, known: Option<&'a Cells>) -> Self {
        Self {
            geometry,
            known: known.filter(|known| !known.is_empty()),
            histories: Histories::default(),
            clocks: Vec::new(),
            last_atomic: FxHashMap::default(),
            now: 0,
            found: Cells::default(),
            first: None,
        }
    }

    /// Starts a step, and gives its time.
    pub fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    pub fn pass_barrier(&mut self, invocation: u64, scope: Scope) {
        if self.clocks.len() <= invocation as usize {
            self.clocks.resize(invocation as usize + 1, Clock::default());
        }
        let clock = &mut self.clocks[invocation as usize];
        match scope {
            Scope::Invocation => clock.memory = self.now,
            Scope::Subgroup => clock.subgroup = self.now,
            Scope::Workgroup => clock.workgroup = self.now,
        }
    }

    fn is_ordered(&self, earlier: &Event, invocation: u32) -> bool {
        if earlier.invocation == invocation {
            return true;
        }
        let [before, after] = [earlier.invocation, invocation]
            .map(|invocation| self.clocks.get(invocation as usize).copied().unwrap_or_default());
        if before.memory.max(before.subgroup).max(before.workgroup) <= earlier.time {
            return false;
        }
        let lanes =
            [earlier.invocation, invocation].map(|invocation| self.geometry.lane_of(invocation.into()));
        let groups = lanes.map(|lane| self.geometry.group_of(lane.invocation));
        let since = |time: u32| time > earlier.time;
        let released = groups[0] != groups[1] || since(before.memory);
        (groups[0] == groups[1] && since(after.workgroup))
            || (lanes[0].subgroup == lanes[1].subgroup && since(before.subgroup) && since(after.subgroup))
            || (released && groups.iter().all(|group| self.last_atomic.get(group).is_some_and(|&t| since(t))))
    }

    fn conflicts(&self, earlier: &Event, event: &Event) -> bool {
        use Touch::*;
        let harmless = match (earlier.touch, event.touch) {
            (Read | AtomicRead, Read | AtomicRead) | (Atomic | AtomicRead, Atomic | AtomicRead) => true,
            (Write, Write) => earlier.value == event.value,
            _ => false,
        };
        !harmless && earlier.bytes & event.bytes != 0 && !self.is_ordered(earlier, event.invocation)
    }

    #[inline]
    pub fn is_known(&self, cell: Cell) -> bool {
        self.known.is_some_and(|known| known.contains(&cell))
    }

    #[inline]
    pub fn access(&mut self, memory: MemoryId, cell: Cell, event: Event) {
        if matches!(event.touch, Touch::Atomic | Touch::AtomicRead) {
            self.last_atomic.insert(self.geometry.group_of(event.invocation.into()), event.time);
        }
        let (place, is_known) = self.histories.find(memory, cell);
        if is_known { self.follow(place, cell, event) } else { self.histories.all[place].record(event, 0) }
    }

    /// Adds an access to the history at `place`, and notes whether it races.
    fn follow(&mut self, place: usize, cell: Cell, event: Event) {
        let history = &self.histories.all[place];
        let earlier = history.write.iter().chain(history.others.iter().flatten());
        if let Some(earlier) = earlier.into_iter().find(|earlier| self.conflicts(earlier, &event)) {
            let lane_of = |event: &Event| self.geometry.lane_of(event.invocation.into());
            self.found.insert(cell);
            self.first.get_or_insert_with(|| Fault {
                rule: Rule::Race { inst: earlier.inst, lane: lane_of(earlier) },
                inst: event.inst,
                lanes: vec![(lane_of(&event), 0)],
            });
        }
        let keeps_oldest =
            history.others[0].is_some_and(|oldest| !self.is_ordered(&oldest, event.invocation));
        self.histories.all[place].record(event, keeps_oldest.into());
    }
}

impl History {
    #[inline]
    fn record(&mut self, event: Event, place: usize) {
        match event.touch {
            Touch::Write => *self = Self { write: Some(event), others: [None; 2] },
            _ => self.others[place] = Some(event),
        }
    }
}
