#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wolfram_fuzz::properties::record(bytes));
