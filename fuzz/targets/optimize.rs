//! An optimization takes any module that the verifier does, and gives another such module.

#![no_main]

use std::cell::RefCell;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use spirhone::format::to_bytes;
use spirhone::{Error, Optimizer, Options};

const HEADER_WORDS: usize = 5;

/// The header's generator word, which nothing else reads, chooses among these.
const FLAGS: [&[&str]; 4] = [&["-O"], &["-O", "--validate-after-all"], &["-Os"], &["-O", "--fast-math"]];

thread_local! {
    static OPTIMIZER: RefCell<Optimizer> = RefCell::new(Optimizer::new(Options::default()));
}

fn words_of(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

fuzz_target!(|bytes: &[u8]| {
    let words = words_of(bytes);
    let flags = FLAGS[words.get(2).map_or(0, |&generator| generator as usize % FLAGS.len())];
    OPTIMIZER.with_borrow_mut(|optimizer| {
        optimizer.set_options(Options::parse(flags).expect("known flags"));
        match optimizer.run(&words) {
            Ok(output) => {
                optimizer.set_options(Options::default());
                optimizer.run(&output).expect("the output is readable");
            }
            Err(error) => assert!(!matches!(error, Error::Internal(_)), "{error}"),
        }
    });
});

// Changed bytes seldom get past the verifier, so most mutations are of whole operands and instructions.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let words = words_of(&data[..size]);
    let mut rest = words.get(HEADER_WORDS..).unwrap_or_default();
    let mut insts: Vec<Vec<u32>> = Vec::new();
    while let Some(inst) = rest.first().and_then(|first| rest.split_off(..(*first as usize >> 16).max(1))) {
        insts.push(inst.to_vec());
    }
    if insts.is_empty() || random.usize(..8) == 0 {
        return fuzzer_mutate(data, size, max_size);
    }
    let mut header = words[..HEADER_WORDS].to_vec();
    let (at, other) = (random.usize(..insts.len()), random.usize(..insts.len()));
    let (word, donor) = (random.usize(..insts[at].len()), insts[other].clone());
    match random.usize(..10) {
        0 => drop(insts.remove(at)),
        1 => insts.swap(at, other),
        2 => header[2] = random.u32(..),
        // A copy, with a new id where its result may be.
        3 => {
            let mut copy = donor;
            copy.iter_mut().skip(2).take(1).for_each(|result| *result = header[3]);
            header[3] = header[3].wrapping_add(1);
            insts.insert(at, copy);
        }
        4 => insts[at][0] = insts[at][0] & !0xffff | donor[0] & 0xffff,
        5 | 6 => insts[at][word] = insts[at][word].wrapping_add_signed(random.i32(-3..=3)),
        _ => insts[at][word] = donor[random.usize(..donor.len())],
    }
    let words = [header, insts.concat()].concat();
    let bytes = to_bytes(&words);
    let size = bytes.len().min(max_size);
    data[..size].copy_from_slice(&bytes[..size]);
    size
});
