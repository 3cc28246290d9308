use std::path::Path;

use spirhone::format::load;
use spirhone::{Error, Optimizer, Options};

/// Changes one word, mostly to something near what a word there could be.
fn damage(words: &mut [u32], random: &mut fastrand::Rng) {
    let at = random.usize(5..words.len());
    let nearby = words[(at + random.usize(..24)).min(words.len() - 1)];
    words[at] = match random.u8(..8) {
        0 => words[at] ^ 1 << random.u32(..32),
        1 => words[at].wrapping_add(1),
        2 => words[at].wrapping_sub(1),
        3 => random.u32(..8),
        4 | 5 => nearby,
        _ => random.u32(1..words[3]),
    };
}

#[test]
fn damaged_modules_are_optimized_or_refused() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/cases");
    let mut files: Vec<_> = cases.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|file| file.extension().is_some_and(|end| end == "spvasm"));
    files.sort();
    let mut optimizers = ["-O", "-Os"].map(|flag| Optimizer::new(Options::parse([flag]).unwrap()));
    let (mut random, mut accepted, mut refused) = (fastrand::Rng::with_seed(1), 0, 0);
    for file in &files {
        let bytes = std::fs::read(file).unwrap();
        let clean = load(&bytes, None).unwrap().words;
        for round in 0..200 {
            let mut words = clean.to_vec();
            damage(&mut words, &mut random);
            match optimizers[round % 2].run(&words) {
                Ok(_) => accepted += 1,
                Err(Error::Internal(cause)) => panic!("{}, round {round}: {cause}", file.display()),
                Err(_) => refused += 1,
            }
        }
    }
    assert!(accepted > 500 && refused > 500, "{accepted} accepted, {refused} refused");
}
