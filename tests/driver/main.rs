//! The engine against real drivers. The tests need lavapipe 26 or later among the loader's drivers.
//!
//! `LANESIM_TEST_DRIVER` names a device, such as a GPU, that is the oracle in its place.

mod arithmetic;
mod cases;
mod commands;
#[path = "../common/mod.rs"]
mod common;
mod lowering;
mod sampling;

use lanesim::driver::{Comparison, Trial};
use lanesim::ir::Program;
use lanesim::sim::{Executable, Inputs};
use lanesim::vulkan::{Driver, Launch};
use lanesim::{Error, Given, Options};

/// `lanes` is for lavapipe, which can be made to use 4, 8 or 16.
fn open(name: &str, lanes: u32) -> Driver {
    let environment = vec![("LP_NATIVE_VECTOR_WIDTH".into(), (32 * lanes).to_string().into())];
    let launch = Launch { name: name.to_owned(), environment, ..Launch::new(env!("CARGO_BIN_EXE_lanesim")) };
    Driver::open(launch).unwrap()
}

fn lavapipe(lanes: u32) -> Driver {
    let driver = open("llvmpipe", lanes);
    assert_eq!(driver.info().subgroup_size, lanes);
    driver
}

fn named_oracle() -> Option<Driver> {
    std::env::var("LANESIM_TEST_DRIVER").ok().map(|name| open(&name, 8))
}

fn oracles() -> Vec<Driver> {
    named_oracle().map_or_else(|| [4, 8, 16].map(lavapipe).into(), |driver| vec![driver])
}

/// What is given, and random values for the rest.
fn inputs(program: &Program, given: Given, subgroup_size: u32) -> Inputs {
    let options = Options { given, subgroup_sizes: vec![subgroup_size], ..Options::default() };
    lanesim::execute(&Executable::new(program, Default::default()).unwrap(), &options).unwrap().inputs
}

fn compare(source: &str, given: Given, driver: &mut Driver) -> Result<Comparison, Error> {
    let program = lanesim::parse("case.lane", source).unwrap_or_else(|why| panic!("{why}"));
    Trial::new(&program, &inputs(&program, given, driver.info().subgroup_size)).compare(driver)
}

/// A seeded stream of words.
struct Noise(u64);

impl Noise {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    fn between(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * (self.next() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Which of `count` lanes run: all of the first sixteen, then a sparse, an even and a dense sixteen in turn.
    fn mask(&mut self, count: usize) -> Vec<u32> {
        (0..count).map(|lane| u32::from(self.next() % 4 < [4, 1, 2, 3][lane / 16 % 4])).collect()
    }
}
