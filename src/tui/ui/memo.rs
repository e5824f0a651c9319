//! Keeps what is too costly to make in every frame.

use std::any::Any;
use std::sync::{Arc, Weak};

/// A value that is kept for as long as its key stays the same.
pub struct Memo<K, V>(Option<(K, V)>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq, V> Memo<K, V> {
    pub fn get(&mut self, key: K, make: impl FnOnce() -> V) -> &V {
        self.0.take_if(|kept| kept.0 != key);
        &self.0.get_or_insert_with(|| (key, make())).1
    }
}

/// The identity of a part of the feed's data. It doesn't keep that part alive.
pub struct Same(Weak<dyn Any>);

impl Same {
    pub fn of<T: Any>(part: &Arc<T>) -> Self {
        Self(Arc::<T>::downgrade(part))
    }
}

impl PartialEq for Same {
    fn eq(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }
}
