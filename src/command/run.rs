//! `lanesim run`

use std::path::{Path, PathBuf};
use std::time::Instant;

use lanesim::driver::Trial;
use lanesim::sim::{self, Buffer, Class, Destination, Executable, Resource, Sampler};
use lanesim::{Error, Execution, Given, Input, Interface, Options, Verdict};
use serde_json::json;

use crate::arguments::{Chain, Import, subgroup_size};
use crate::driver::{self, OnDriver};
use crate::output::{self, Status};

#[derive(clap::Args)]
#[command(after_help = "\
Whatever is not bound is random, from the seed.

Examples:
  lanesim run sum.comp --groups 64 --bind 0:0=in.bin --dump 0:1=out.bin
  lanesim run blur.comp --texture 0:2=photo.png --counters
  lanesim run sum.comp --driver llvmpipe --repeat 9")]
pub struct Arguments {
    program: PathBuf,
    /// The number of workgroups
    #[arg(long, value_name = "X[,Y,Z]", value_parser = groups)]
    groups: Option<[u32; 3]>,
    /// The push constants, as raw bytes
    #[arg(long, value_name = "FILE")]
    push: Option<PathBuf>,
    /// A buffer, as raw bytes
    #[arg(long, value_name = Slot::FORM, value_parser = Slot::parse)]
    bind: Vec<Slot>,
    /// A linear, repeating texture of one level: FILE.png, or raw RGBA8 as FILE:WxH
    #[arg(long, value_name = Slot::FORM, value_parser = Slot::parse)]
    texture: Vec<Slot>,
    /// Write a buffer's final bytes; with --driver, the driver's
    #[arg(long, value_name = Slot::FORM, value_parser = Slot::parse)]
    dump: Vec<Slot>,
    /// Run this many times, each from the same inputs, and report the median time
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    repeat: u32,
    /// Count instructions, lane use, samples and loop turns
    #[arg(long)]
    counters: bool,
    /// Lanes in a subgroup [default: 32, or the driver's]
    #[arg(long, value_name = "N", value_parser = subgroup_size)]
    subgroup_size: Option<u32>,
    /// What the random inputs are drawn from
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// vulkan, scalar, or a RON file
    #[arg(long, default_value = "vulkan")]
    device: String,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    chain: Chain,
    #[command(flatten)]
    import: Import,
    #[command(flatten)]
    driver: OnDriver,
}

fn groups(text: &str) -> Result<[u32; 3], String> {
    let counts: Option<Vec<u32>> =
        text.split(',').map(|count| count.trim().parse().ok().filter(|&count| count > 0)).collect();
    let counts = counts
        .filter(|counts| counts.len() <= 3)
        .ok_or("expected one to three positive numbers, as in 8,8")?;
    Ok([0, 1, 2].map(|axis| counts.get(axis).copied().unwrap_or(1)))
}

/// A descriptor and a file.
#[derive(Clone)]
struct Slot {
    binding: lanesim::ir::Binding,
    element: u32,
    file: String,
}

impl Slot {
    const FORM: &str = "SET:BINDING[ELEM]=FILE";

    fn parse(text: &str) -> Result<Self, String> {
        let parsed = text.split_once('=').and_then(|(place, file)| {
            let (place, element) =
                place.strip_suffix(']').map_or(Some((place, "0")), |place| place.split_once('['))?;
            let (set, binding) = place.split_once(':')?;
            let binding =
                lanesim::ir::Binding::Descriptor { set: set.parse().ok()?, binding: binding.parse().ok()? };
            Some(Self { binding, element: element.parse().ok()?, file: file.to_owned() })
        });
        parsed.ok_or_else(|| {
            "expected a set, a binding and a file, as in 0:2=data.bin or 0:2[5]=data.bin".to_owned()
        })
    }

    fn key(&self) -> String {
        format!("{}[{}]", self.binding, self.element)
    }
}

fn read_png(path: &Path) -> Result<([u32; 2], Buffer), Error> {
    let failed = |why: png::DecodingError| Error::in_file(path, why);
    let file = lanesim::read_buffer(path)?;
    let mut decoder = png::Decoder::new(std::io::Cursor::new(bytemuck::cast_slice::<_, u8>(&file.words)));
    decoder.set_transformations(png::Transformations::normalize_to_color8() | png::Transformations::ALPHA);
    let mut reader = decoder.read_info().map_err(failed)?;
    let size: [u32; 2] = reader.info().size().into();
    let bytes = reader
        .output_buffer_size()
        .filter(|_| u64::from(size[0]) * u64::from(size[1]) <= sim::limits::TEXELS);
    let mut pixels = vec![
        0;
        bytes.ok_or_else(|| Error::in_file(
            path,
            format!("a texture has at most {} texels", sim::limits::TEXELS)
        ))?
    ];
    if reader.next_frame(&mut pixels).map_err(failed)?.color_type == png::ColorType::GrayscaleAlpha {
        pixels = pixels.as_chunks().0.iter().flat_map(|&[grey, alpha]| [grey, grey, grey, alpha]).collect();
    }
    Ok((size, Buffer::from_bytes(&pixels)))
}

fn read_texture(file: &str) -> Result<Input, Error> {
    let ([width, height], texels @ Buffer { bytes, .. }) = if lanesim::has_extension(file.as_ref(), "png") {
        read_png(file.as_ref())?
    } else {
        let parsed = file.rsplit_once(':').and_then(|(path, size)| {
            let (width, height) = size.split_once(['x', 'X'])?;
            Some((Path::new(path), [width.parse::<u32>().ok()?, height.parse().ok()?]))
        });
        let (path, size) = parsed
            .ok_or_else(|| Error::in_file(file.as_ref(), "a raw texture needs its size, as in FILE:64x64"))?;
        (size, lanesim::read_buffer(path)?)
    };
    let needed = u128::from(width) * u128::from(height) * 4;
    if u128::from(bytes) != needed {
        return Err(Error::in_file(
            file.as_ref(),
            format!("it has {bytes} bytes, and RGBA8 of that size takes {needed}"),
        ));
    }
    Ok(Input::Image {
        size: vec![width, height],
        samples: None,
        order: lanesim::ir::ChannelOrder::Rgba,
        holes: 0,
        levels: Vec::new(),
        words: vec![texels.into_words()],
    })
}

impl Arguments {
    pub fn run(mut self) -> Result<Status, Error> {
        let mut driver = self.driver.open()?;
        if driver.as_ref().is_some_and(|driver| !driver.info().has_maximal_reconvergence) {
            self.chain.prefer_done_flag();
        }
        let (program, device) =
            self.chain.lower(self.import.load(&self.program)?, lanesim::load_device(&self.device)?)?;
        let interface = Interface::new(&[&program]);
        let dumped: Vec<Resource> =
            self.dump.iter().map(|slot| dumped_resource(&interface, slot)).collect::<Result<_, _>>()?;
        let size =
            self.subgroup_size.or(driver.as_ref().map(|driver| driver.info().subgroup_size)).unwrap_or(32);
        let options = Options {
            seed: self.seed,
            subgroup_sizes: vec![size],
            given: self.given(&interface)?,
            ..Options::default()
        };
        let executable = Executable::new(
            &program,
            sim::Options { device: device.clone(), counters: self.counters, ..sim::Options::default() },
        );
        let executable = executable.map_err(|why| Error::in_file(&self.program, why))?;
        let Execution { inputs, settings, run, time } = match self.repeat == 1 && driver.is_none() {
            true => lanesim::execute_in_place(&executable, options),
            false => lanesim::execute(&executable, &options),
        }
        .map_err(|why| Error::in_file(&self.program, why))?;
        let mut times = vec![time];
        for _ in (1..self.repeat).take_while(|_| run.fault.is_none()) {
            let dispatch =
                executable.bind(&inputs, settings).map_err(|why| Error::in_file(&self.program, why))?;
            let start = Instant::now();
            let again = dispatch.run(None);
            times.push(start.elapsed());
            drop(again);
        }
        let seconds = driver::median(&times).unwrap_or(0.0);
        let comparison = driver.as_mut().map(|driver| {
            // A shader that no pass has touched goes to the driver as it is, which puts the import to the test too.
            let is_original = self.chain.passes.is_empty() && !lanesim::has_extension(&self.program, "lane");
            let module = is_original.then(|| self.import.module(&self.program)).transpose()?;
            let (module, subgroup_size, repeat) = (module.as_ref(), Some(size), self.repeat);
            Trial { module, device, subgroup_size, repeat, ..Trial::new(&program, &inputs) }.compare(driver)
        });
        let comparison = comparison.transpose()?;
        let (has_result, written) = match &comparison {
            Some(comparison) => (!comparison.times.is_empty(), &comparison.written),
            None => (run.fault.is_none(), &run.written),
        };

        for (slot, resource) in self.dump.iter().zip(dumped).take_while(|_| has_result) {
            let array = &inputs.buffers[&resource];
            let item = slot.element % array.items.len() as u32;
            let (initial, written) =
                (&array.items[item as usize], written.get(&Destination::Item(resource, item)));
            let words = written.map_or(&*initial.words, |written| &written.words);
            let bytes = &bytemuck::cast_slice(words)[..initial.bytes as usize];
            dump(slot.file.as_ref(), bytes, written.map_or(&[], |written| &written.poison))?;
        }

        let verdict = match &run.fault {
            None => comparison.as_ref().map_or(Verdict::Agree, |comparison| comparison.verdict()),
            Some(fault) if fault.rule == sim::Rule::OutOfSteps => Verdict::Inconclusive,
            Some(_) => Verdict::Refuted,
        };
        let (status, verdict) = (verdict.into(), verdict.to_string());
        let fault =
            run.fault.as_ref().map(|fault| (fault.rule.name(), lanesim::describe_fault(&program, fault)));
        let (counters, invocations) = (self.counters.then_some(run.counters), run.geometry.invocations());
        if self.json {
            let fault = fault.map(|(rule, message)| json!({ "rule": rule, "message": message }));
            output::print_json(
                &json!({ "verdict": verdict, "trials": 1, "dispatch_s": seconds, "invocations": invocations, "fault": fault, "counters": counters, "driver": comparison.as_ref().map(driver::to_json) }),
            )?;
        } else if let Some(comparison) = &comparison {
            output::announce(status, &comparison.to_string())?;
            if let Some(on_driver) = driver::median(&comparison.times).filter(|_| fault.is_none()) {
                let [ours, theirs] = [seconds, on_driver].map(|seconds| seconds * 1e3);
                output::print(&format!(
                    "  {invocations} invocations in {ours:.3} ms, and {theirs:.3} ms on the driver"
                ))?;
            }
        } else if let Some((_, message)) = fault {
            output::announce(status, &format!("fault: {message}"))?;
        } else {
            output::announce(status, &format!("ok: {invocations} invocations in {:.3} ms", seconds * 1e3))?;
            if let Some(counters @ sim::Counters { instructions, samples, loop_turns, .. }) = counters {
                let lane_use = 100.0 * counters.lane_use();
                output::print(&format!(
                    "  {instructions} instructions, {lane_use:.1}% lane use, {samples} samples, {loop_turns} loop turns"
                ))?;
            }
        }
        Ok(status)
    }

    fn given(&self, interface: &Interface) -> Result<Given, Error> {
        let mut given = Given { groups: self.groups, ..Given::default() };
        // Compilers remove what a shader does not use, so binding such a thing is no mistake.
        let is_used = |binding| {
            let is_used = interface.resources().any(|(resource, ..)| resource.binding == binding);
            if !is_used {
                output::complain("warning", &format!("the program uses nothing at {binding}"));
            }
            is_used
        };
        if let Some(path) = self.push.as_ref().filter(|_| is_used(lanesim::ir::Binding::Push)) {
            given.inputs.insert("push".to_owned(), Input::Buffer(lanesim::read_buffer(path)?));
        }
        for slot in self.bind.iter().filter(|slot| is_used(slot.binding)) {
            given.inputs.insert(slot.key(), Input::Buffer(lanesim::read_buffer(slot.file.as_ref())?));
        }
        for slot in self.texture.iter().filter(|slot| is_used(slot.binding)) {
            given.inputs.insert(slot.key(), read_texture(&slot.file)?);
        }
        // A sampler that is separate from its texture could go with any of them.
        let samplers = interface
            .resources()
            .filter(|(resource, ..)| resource.class == Class::Sampler && !self.texture.is_empty());
        given.inputs.extend(samplers.map(|(resource, ..)| {
            (format!("{} sampler", resource.binding), Input::Sampler(Sampler::default()))
        }));
        Ok(given)
    }
}

/// Writes a buffer. `poison` is as in [`sim::Contents`].
fn dump(path: &Path, bytes: &[u8], poison: &[u8]) -> Result<(), Error> {
    if poison.is_empty() {
        return lanesim::write_file(path, bytes);
    }
    let mut bytes = bytes.to_vec();
    let spoilt = bytes.iter_mut().enumerate().filter(|(at, _)| poison[at / 4] >> (at % 4) & 1 != 0);
    let count = spoilt.map(|(_, byte)| *byte = 0).count();
    output::complain(
        "warning",
        &format!("{}: {count} bytes are poison, and are written as zero", path.display()),
    );
    lanesim::write_file(path, &bytes)
}

fn dumped_resource(interface: &Interface, slot: &Slot) -> Result<Resource, Error> {
    let found = interface.resources().find(|(resource, _, count)| {
        let has_bytes = matches!(resource.class, Class::Buffer | Class::Uniform | Class::Image(..));
        resource.binding == slot.binding && has_bytes && count.is_none_or(|count| slot.element < count)
    });
    found
        .map(|(resource, ..)| resource)
        .ok_or_else(|| Error::Input(format!("--dump: the program has no buffer at {}", slot.key())))
}
