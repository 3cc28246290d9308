static SHADER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/tonemap.frag.spv"));

fn main() {
    assert!(SHADER.starts_with(&0x0723_0203_u32.to_le_bytes()));
    println!("the embedded shader has {} bytes", SHADER.len());
}
