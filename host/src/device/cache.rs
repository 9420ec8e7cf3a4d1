//! Tables that stay on a GPU from call to call.

use super::{Buffer, Gpu, Progress};
use crate::Result;
use std::{
    any::{Any, TypeId},
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

const MOST_BYTES: usize = 256 << 20;
const MOST_TABLES: usize = 4096;

/// A table is named by the type of the closure that builds it, and by the caller's key.
type Tables = BTreeMap<(TypeId, Vec<usize>), Arc<dyn Any + Send + Sync>>;

#[derive(Default)]
pub(super) struct Cache(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    tables: Tables,
    bytes: usize,
    /// Dropped from the cache while a call still held them.
    retired: Vec<Arc<dyn Any + Send + Sync>>,
}

impl Gpu {
    /// The table that `build` makes, uploaded once and then kept under `key`.
    ///
    /// `key` must determine the values. Each call site has its own keys.
    #[doc(hidden)]
    pub fn cached<T, F>(&self, key: &[usize], build: F) -> Result<Arc<Buffer<'static, T>>>
    where
        T: bytemuck::NoUninit + Send + Sync,
        F: FnOnce() -> Vec<T> + 'static,
    {
        self.try_cached(key, move || Ok(build()))
    }

    /// As [`cached`](Self::cached), for a table that may not fit in the host's memory.
    pub(crate) fn try_cached<T, F>(
        &self,
        key: &[usize],
        build: F,
    ) -> Result<Arc<Buffer<'static, T>>>
    where
        T: bytemuck::NoUninit + Send + Sync,
        F: FnOnce() -> Result<Vec<T>> + 'static,
    {
        let key = (TypeId::of::<F>(), key.to_vec());
        if let Some(table) =
            self.kept().tables.get(&key).and_then(|table| table.clone().downcast().ok())
        {
            return Ok(table);
        }
        let values = build()?;
        let is_full = |kept: &Kept| kept.bytes > MOST_BYTES || kept.tables.len() >= MOST_TABLES;
        if is_full(&self.kept()) {
            self.clear_cache()?;
        }
        // Every stream may read the table, and it may outlive the caller's.
        let table = Arc::new(self.upload_apart(&values)?);
        let mut kept = self.kept();
        kept.bytes += size_of_val(&values[..]);
        let replaced = kept.tables.insert(key, table.clone());
        kept.retired.extend(replaced);
        Ok(table)
    }

    /// A copy of a few `values` that is there on return. It is made beside the work that is queued,
    /// so a kernel that reads it is not held up by a transfer.
    pub(crate) fn upload_ahead<T: bytemuck::NoUninit>(
        &self,
        values: &[T],
    ) -> Result<Buffer<'static, T>> {
        Ok(self.upload_apart(values)?.freed_on(self))
    }

    fn upload_apart<T: bytemuck::NoUninit>(&self, values: &[T]) -> Result<Buffer<'static, T>> {
        let own = Self { progress: Progress::default(), ..self.aside() };
        let buffer = own.upload(values)?;
        own.synchronize().map(|()| buffer)
    }

    /// Frees the tables, once no stream can still be reading them.
    pub(super) fn clear_cache(&self) -> Result<()> {
        let mut kept = self.kept();
        let Kept { tables, retired, .. } = std::mem::take(&mut *kept);
        let all = retired.into_iter().chain(tables.into_values());
        let unused: Vec<_>;
        (unused, kept.retired) = all.partition(|table| Arc::strong_count(table) == 1);
        drop(kept);
        self.synchronize_all().map(|()| drop(unused))
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.card.cache.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
