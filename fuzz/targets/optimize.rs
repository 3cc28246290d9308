//! `-O` takes any module that the verifier does.

#![no_main]

use std::cell::RefCell;

use spirhone::{Error, Optimizer, Options};

thread_local! {
    static OPTIMIZER: RefCell<Optimizer> = RefCell::new(Optimizer::new(Options::performance()));
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let result = OPTIMIZER.with_borrow_mut(|optimizer| optimizer.run(&words));
    assert!(!matches!(result, Err(Error::Internal(_))), "{result:?}");
});
