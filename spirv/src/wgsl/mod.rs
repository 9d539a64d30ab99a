//! WGSL, through naga.
//!
//! The module behaves as WGSL says: indices are clamped, and workgroup memory starts as zero. naga gives
//! overrides their values itself, so their ids are noted in the module for [`spec_ids`](crate::spec_ids).

mod depth;

use std::error::Error as _;

use naga::back::{PipelineConstants, pipeline_constants, spv};
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{ValidationFlags, Validator};
use spirv::Op;

use crate::error::Result;
use crate::{Error, OVERRIDE_NOTE, Options, binary};

fn rejected(log: String) -> Error {
    Error::Rejected { tool: "naga", log: log.trim_end().to_owned() }
}

pub fn compile(source: &str, file_name: &str, options: &Options) -> Result<Vec<u8>> {
    /// What naga takes for one level of the syntax tree, at most, even when it is not optimised.
    const FRAME_BYTES: usize = 64 << 10;
    if let Some(line) = depth::too_deep(source) {
        return Err(unsupported!("a chain of over {} operators or `else if`s, at line {line},", depth::MOST));
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(depth::MOST * FRAME_BYTES);
        let thread = thread.spawn_scoped(scope, || translate(source, file_name, options));
        let thread = thread.map_err(|cause| Error::Io { path: file_name.into(), cause })?;
        thread.join().unwrap_or_else(|_| Err(rejected("it panicked".to_owned())))
    })
}

fn translate(source: &str, file_name: &str, options: &Options) -> Result<Vec<u8>> {
    let module = naga::front::wgsl::parse_str(source)
        .map_err(|error| rejected(error.emit_to_string_with_path(source, file_name)))?;
    let info = Validator::new(ValidationFlags::all(), spv::supported_capabilities())
        .validate(&module)
        .map_err(|error| rejected(error.emit_to_string_with_path(source, file_name)))?;

    let ids: Vec<u32> =
        module.overrides.iter().filter_map(|(_, constant)| constant.id.map(u32::from)).collect();
    let mut values = PipelineConstants::default();
    for (id, text) in options.spec.iter().filter(|(id, _)| ids.contains(id)) {
        let value = text.parse().ok().or_else(|| text.parse::<bool>().ok().map(f64::from));
        let value = value.ok_or_else(|| Error::Usage(format!("override {id}: `{text}` is not a number")))?;
        values.insert(id.to_string(), value);
    }
    let (module, info) =
        pipeline_constants::process_overrides(&module, &info, None, &values).map_err(|error| {
            rejected(error.source().map_or(error.to_string(), |cause| format!("{error}: {cause}")))
        })?;

    let clamp = BoundsCheckPolicy::Restrict;
    let writer = spv::Options {
        lang_version: (1, 3),
        flags: spv::WriterFlags::DEBUG | spv::WriterFlags::LABEL_VARYINGS,
        bounds_check_policies: BoundsCheckPolicies {
            index: clamp,
            buffer: clamp,
            image_load: clamp,
            ..Default::default()
        },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::Native,
        // Its counters would hide a loop that never ends.
        force_loop_bounding: false,
        debug_info: Some(spv::DebugInfo {
            source_code: source,
            file_name,
            language: spv::SourceLanguage::WGSL,
        }),
        ..Default::default()
    };
    let mut words =
        spv::write_vec(&module, &info, &writer, None).map_err(|error| rejected(error.to_string()))?;
    let debug_section =
        binary::instructions(&words)?.iter().find(|inst| inst.op == Op::String).map(|inst| inst.position);
    if let Some(position) = debug_section {
        words.splice(position..position, ids.into_iter().flat_map(note));
    }
    Ok(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

/// An `OpSourceExtension` that names an override.
fn note(id: u32) -> Vec<u32> {
    // Zeros end the string and fill its last word.
    let text = format!("{OVERRIDE_NOTE}{id}\0\0\0\0");
    let operands = text.as_bytes().as_chunks().0.iter().map(|&chunk| u32::from_le_bytes(chunk));
    [(operands.len() as u32 + 1) << 16 | Op::SourceExtension as u32].into_iter().chain(operands).collect()
}
