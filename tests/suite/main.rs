//! Tests of the real binary. They are one executable, so they link once.
