//! What a host must know of a module to hand it to a driver.

use std::collections::BTreeMap;

use lanesim_ir::Scalar;
use rustc_hash::FxHashMap;
use spirv::{Capability, Decoration, Dim, ExecutionModel, Op, StorageClass};

use crate::binary::{self, Instruction};
use crate::import::declarations::specialise;
use crate::{Error, Options};

/// A type of descriptor, numbered as in `VkDescriptorType`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DescriptorKind {
    Sampler,
    Combined,
    Texture,
    Image,
    UniformTexels,
    StorageTexels,
    Uniform,
    Storage,
}

/// A module, with what its pipeline needs.
#[derive(Clone, Debug)]
pub struct Reflection {
    /// The module, in the host's byte order.
    pub words: Vec<u32>,
    /// The name of the compute entry point that the options choose.
    pub entry: String,
    /// The bytes of each specialisation constant that the options set.
    pub spec: BTreeMap<u32, Vec<u8>>,
    /// The capabilities that it declares.
    pub capabilities: Vec<Capability>,
    /// The extensions that it declares.
    pub extensions: Vec<String>,
    /// Every set and binding that it declares, used or not, with its length if that is a plain constant.
    pub descriptors: BTreeMap<[u32; 2], (DescriptorKind, u32)>,
}

/// Reads a module's declarations.
pub fn reflect(bytes: &[u8], options: &Options) -> Result<Reflection, Error> {
    let words = binary::words(bytes)?;
    let instructions = binary::instructions(&words)?;
    let (mut entries, mut capabilities, mut extensions) = (Vec::new(), Vec::new(), Vec::new());
    let (mut spec, mut descriptors) = (BTreeMap::new(), BTreeMap::new());
    let mut declared = Declared::default();
    for &inst in &instructions {
        match (inst.op, inst.words) {
            (Op::Capability, &[capability]) => capabilities.extend(Capability::from_u32(capability)),
            (Op::Extension, _) => extensions.push(inst.string(0)),
            (Op::EntryPoint, &[model, ..]) if model == ExecutionModel::GLCompute as u32 => {
                entries.push(inst.string(2))
            }
            (Op::Decorate, &[id, decoration, ref rest @ ..]) => {
                declared.decorations.insert((id, decoration), rest.first().copied().unwrap_or(0));
            }
            (Op::Constant, &[_, id, ..]) => _ = declared.definitions.insert(id, inst),
            (Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse, &[ty, id, ..]) => {
                let spec_id = declared.decoration(id, Decoration::SpecId);
                let given = options.spec.iter().rfind(|(id, _)| Some(*id) == spec_id);
                if let (Some((id, text)), Some(scalar)) = (given, declared.scalar(ty)) {
                    let size = if scalar == Scalar::Bool { 4 } else { scalar.bytes() as usize };
                    spec.insert(
                        *id,
                        specialise(scalar, text).map_err(Error::Usage)?.to_le_bytes()[..size].to_vec(),
                    );
                }
            }
            (Op::Variable, &[ty, id, class, ..]) => descriptors.extend(declared.descriptor(ty, id, class)),
            (Op::Function, _) => break,
            (op, &[id, ..]) if op.is_type() => _ = declared.definitions.insert(id, inst),
            _ => {}
        }
    }
    let only = entries.first().filter(|_| entries.len() == 1);
    let entry =
        options.entry.as_ref().filter(|name| entries.contains(name)).or(only).map_or("main", String::as_str);
    Ok(Reflection { entry: entry.to_owned(), spec, capabilities, extensions, descriptors, words })
}

#[derive(Default)]
struct Declared<'a> {
    definitions: FxHashMap<u32, Instruction<'a>>,
    decorations: FxHashMap<(u32, u32), u32>,
}

impl Declared<'_> {
    fn decoration(&self, id: u32, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&(id, decoration as u32)).copied()
    }

    fn scalar(&self, ty: u32) -> Option<Scalar> {
        match self.definitions.get(&ty).map(|inst| (inst.op, inst.words))? {
            (Op::TypeInt, &[_, bits, signed]) => Scalar::integer(bits, signed != 0),
            (Op::TypeFloat, &[_, bits, ..]) => Scalar::float(bits),
            _ => Some(Scalar::Bool),
        }
    }

    fn descriptor(
        &self,
        mut ty: u32,
        variable: u32,
        class: u32,
    ) -> Option<([u32; 2], (DescriptorKind, u32))> {
        /// Far more than any descriptor's type has, so that a type that contains itself ends the search.
        const DEPTH: usize = 16;
        let place = [
            self.decoration(variable, Decoration::DescriptorSet)?,
            self.decoration(variable, Decoration::Binding)?,
        ];
        let (mut count, mut has_sampler) = (1u32, false);
        for _ in 0..DEPTH {
            let inst = self.definitions.get(&ty)?;
            let kind = match (inst.op, inst.words) {
                (Op::TypePointer, &[_, _, inner])
                | (Op::TypeRuntimeArray | Op::TypeSampledImage | Op::TypeArray, &[_, inner, ..]) => {
                    let length = inst.words.get(2).filter(|_| inst.op == Op::TypeArray);
                    let length = length.and_then(|id| self.definitions.get(id)?.words.get(2));
                    count = count.saturating_mul(length.copied().unwrap_or(1));
                    has_sampler |= inst.op == Op::TypeSampledImage;
                    ty = inner;
                    continue;
                }
                (Op::TypeSampler, _) => DescriptorKind::Sampler,
                (Op::TypeImage, &[_, _, dim, _, _, _, sampled, ..]) => {
                    match (dim == Dim::DimBuffer as u32, sampled) {
                        (true, 2) => DescriptorKind::StorageTexels,
                        (true, _) => DescriptorKind::UniformTexels,
                        (_, 2) => DescriptorKind::Image,
                        _ if has_sampler => DescriptorKind::Combined,
                        _ => DescriptorKind::Texture,
                    }
                }
                _ if class == StorageClass::Uniform as u32
                    && self.decoration(ty, Decoration::BufferBlock).is_none() =>
                {
                    DescriptorKind::Uniform
                }
                _ => DescriptorKind::Storage,
            };
            return Some((place, (kind, count)));
        }
        None
    }
}
