//! Sorts any number of records in bounded memory, by merging sorted batches from a temporary file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use super::traffic::Record;

/// 30 MB of records, which is about 200 MB of log.
const BATCH: usize = 1 << 20;
/// Records read back from a batch at a time.
const READ_AHEAD: usize = 1024;

#[derive(Debug)]
pub(super) struct Sorter {
    batch_size: usize,
    batch: Vec<Record>,
    file: Option<File>,
    spilled_batches: usize,
}

impl Default for Sorter {
    fn default() -> Self {
        Self {
            batch_size: BATCH,
            batch: Vec::new(),
            file: None,
            spilled_batches: 0,
        }
    }
}

/// The part of one spilled batch that has not been merged yet.
struct Cursor {
    /// Positions in the file, in records.
    unread: Range<u64>,
    /// Last first.
    ahead: Vec<Record>,
}

impl Sorter {
    pub(super) fn push(&mut self, record: Record) -> io::Result<()> {
        self.batch.push(record);
        if self.batch.len() < self.batch_size {
            return Ok(());
        }
        self.batch.sort_unstable_by_key(Record::key);
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        file.write_all(bytemuck::cast_slice(&self.batch))?;
        self.batch.clear();
        self.spilled_batches += 1;
        Ok(())
    }

    /// Hands over every record, by lane and then by time.
    pub(super) fn drain(mut self, mut take: impl FnMut(Record)) -> io::Result<()> {
        self.batch.sort_unstable_by_key(Record::key);
        let Some(mut file) = self.file else {
            self.batch.into_iter().for_each(take);
            return Ok(());
        };
        let size = self.batch_size as u64;
        let spilled = (0..self.spilled_batches as u64).map(|batch| Cursor {
            unread: batch * size..(batch + 1) * size,
            ahead: Vec::new(),
        });
        self.batch.reverse();
        let held = Cursor {
            unread: 0..0,
            ahead: self.batch,
        };
        let mut cursors: Vec<Cursor> = spilled.chain([held]).collect();

        let mut heads = BinaryHeap::new();
        for (index, cursor) in cursors.iter_mut().enumerate() {
            heads.extend(cursor.next(&mut file)?.map(|head| Reverse((head, index))));
        }
        while let Some(mut lowest) = heads.peek_mut() {
            let Reverse((head, index)) = &mut *lowest;
            take(*head);
            match cursors[*index].next(&mut file)? {
                Some(next) => *head = next,
                None => drop(PeekMut::pop(lowest)),
            }
        }
        Ok(())
    }
}

impl Cursor {
    fn next(&mut self, file: &mut File) -> io::Result<Option<Record>> {
        if self.ahead.is_empty() && !self.unread.is_empty() {
            let count = (self.unread.end - self.unread.start).min(READ_AHEAD as u64);
            self.ahead.resize(count as usize, Record::default());
            file.seek(SeekFrom::Start(
                self.unread.start * size_of::<Record>() as u64,
            ))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut self.ahead))?;
            self.unread.start += count;
            self.ahead.reverse();
        }
        Ok(self.ahead.pop())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilled_batches_come_back_whole_and_in_order() {
        let mut records: Vec<Record> = (0..10_000u32)
            .map(|index| {
                let noise = index.wrapping_mul(2_654_435_761).to_le_bytes();
                bytemuck::cast::<[u8; 30], _>(std::array::from_fn(|at| noise[at % 4] ^ at as u8))
            })
            .collect();
        let mut sorter = Sorter {
            batch_size: 3_000,
            ..Sorter::default()
        };
        records
            .iter()
            .try_for_each(|&record| sorter.push(record))
            .unwrap();
        assert_eq!(sorter.spilled_batches, 3);

        let mut sorted = Vec::new();
        sorter.drain(|record| sorted.push(record)).unwrap();
        records.sort();
        assert_eq!(sorted, records);
    }
}
