// Prints the functions on its stack, the innermost first, and then spins there.
use std::backtrace::Backtrace;
use std::hint::black_box;
use std::time::{Duration, Instant};

trait Step {
    fn run(&self, depth: u32) -> u64;
}

struct Parser;

impl Step for Parser {
    #[inline(never)]
    fn run(&self, depth: u32) -> u64 {
        if depth == 0 { inlined() + 1 } else { black_box(self.run(depth - 1)) + 1 }
    }
}

#[inline(always)]
fn inlined() -> u64 {
    black_box(leaf()) + 1
}

#[inline(never)]
fn leaf() -> u64 {
    println!("{:#}", Backtrace::force_capture());
    let start = Instant::now();
    let mut state = 1u64;
    while start.elapsed() < Duration::from_millis(600) {
        let mut round = 0;
        while round < 1_000_000 {
            state ^= state << 13;
            state ^= state >> 7;
            round += 1;
        }
    }
    state
}

fn main() {
    let step: &dyn Step = black_box(&Parser);
    black_box(step.run(black_box(2)));
}
