//! Puts a block's fields together again as structs and arrays, and finds the path to a place in them.
//!
//! The IR keeps only the leaves of a type. Those that share an array are the members of its element; any other
//! nesting is gone, and stays in the members' names.

use lanesim_ir::{Dimension, Field, Memory, Space, Step, Type, Value};

use super::values::WIDEST;

/// What uniform buffers round the alignment of arrays and structs up to, and what no vector may straddle.
const ROW_BYTES: u32 = 16;

pub enum Node {
    Leaf(Type),
    Array(Dimension, Box<Node>),
    Struct(Vec<Member>),
}

pub struct Member {
    pub name: String,
    pub offset: u32,
    pub node: Node,
}

/// One index of an access chain.
#[derive(Clone, Copy)]
pub enum Index {
    Constant(u32),
    Dynamic(Value),
}

/// The struct that holds a block's fields; `None` if no layout that every Vulkan device takes says it.
pub fn block(memory: &Memory) -> Option<Node> {
    let mut fields = memory.fields.clone();
    for field in fields.iter_mut().filter(|field| field.ty.width > WIDEST) {
        let Type { scalar, width } = field.ty;
        field.dimensions.push(Dimension { stride: scalar.bytes(), length: Some(width as u32) });
        field.ty = scalar.into();
    }
    fields.sort_by_key(|field| field.offset);
    let node = Node::Struct(members(fields));
    node.extent(memory.space).filter(|_| !memory.fields.is_empty()).map(|_| node)
}

fn members(fields: Vec<Field>) -> Vec<Member> {
    let mut all = Vec::new();
    let mut fields = fields.into_iter().peekable();
    while let Some(first) = fields.next() {
        let (offset, Some(&dimension)) = (first.offset, first.dimensions.first()) else {
            all.push(Member { name: first.name, offset: first.offset, node: Node::Leaf(first.ty) });
            continue;
        };
        let is_beside = |field: &Field| {
            field.dimensions.first() == Some(&dimension) && field.offset - offset < dimension.stride
        };
        let mut inner = vec![first];
        inner.extend(std::iter::from_fn(|| fields.next_if(is_beside)));
        let mut name = inner[0].name.clone();
        while inner.len() > 1
            && !name.is_empty()
            && !inner.iter().all(|f| f.name.starts_with(&format!("{name}.")))
        {
            name.truncate(name.rfind('.').unwrap_or(0));
        }
        for field in &mut inner {
            field.name = field.name[name.len()..].trim_start_matches('.').to_owned();
            field.offset -= offset;
            field.dimensions.remove(0);
        }
        let mut inner = members(inner);
        let element = if inner.len() == 1 { inner.remove(0).node } else { Node::Struct(inner) };
        all.push(Member { name, offset, node: Node::Array(dimension, Box::new(element)) });
    }
    all
}

impl Node {
    /// Its size and alignment, if it keeps the rules of "Offset and Stride Assignment" that need no feature.
    /// Memory that the host never sees has only to be free of overlaps.
    fn extent(&self, space: Space) -> Option<(u64, u32)> {
        let is_explicit = !matches!(space, Space::Workgroup | Space::Private);
        let least = if space == Space::Uniform { ROW_BYTES } else { 1 };
        match self {
            Self::Leaf(ty) => {
                Some((ty.bytes().into(), if is_explicit { ty.bytes().next_power_of_two() } else { 1 }))
            }
            Self::Array(Dimension { stride, length }, element) => {
                let (size, alignment) = element.extent(space)?;
                let alignment = alignment.max(least);
                let length = length.or((space == Space::Storage).then_some(u32::MAX))?;
                (stride % alignment == 0 && size <= u64::from(*stride))
                    .then(|| (u64::from(length - 1) * u64::from(*stride) + size, alignment))
            }
            Self::Struct(members) => {
                let (mut end, mut free, mut widest) = (0, 0, least);
                for Member { offset, node, .. } in members {
                    let (size, alignment) = node.extent(space)?;
                    let is_aligned = match node {
                        Self::Leaf(ty) if is_explicit && ty.bytes() <= ROW_BYTES => {
                            offset % ty.scalar.bytes() == 0 && offset % ROW_BYTES + ty.bytes() <= ROW_BYTES
                        }
                        _ => offset % alignment == 0,
                    };
                    if !is_aligned || u64::from(*offset) < free {
                        return None;
                    }
                    end = u64::from(*offset) + size;
                    free =
                        if let Self::Leaf(_) = node { end } else { end.next_multiple_of(alignment.into()) };
                    widest = widest.max(alignment);
                }
                Some((end, widest))
            }
        }
    }

    /// The indices that lead to a place, and the type there, which has the shape of `wanted`.
    pub fn path(&self, mut offset: u32, steps: &[Step], wanted: Type) -> Option<(Vec<Index>, Type)> {
        let (mut node, mut steps, mut path) = (self, steps.to_vec(), Vec::new());
        let mut enter = |dimension: Dimension, offset: &mut u32| {
            let index = *offset / dimension.stride;
            *offset %= dimension.stride;
            match steps.iter().position(|step| step.dimension == dimension) {
                Some(step) if index == 0 => Some(Index::Dynamic(steps.remove(step).index)),
                _ => dimension.length.is_none_or(|length| index < length).then_some(Index::Constant(index)),
            }
        };
        let found = loop {
            match node {
                Self::Struct(members) => {
                    let position =
                        members.partition_point(|member| member.offset <= offset).checked_sub(1)?;
                    path.push(Index::Constant(position as u32));
                    (node, offset) = (&members[position].node, offset - members[position].offset);
                }
                Self::Array(dimension, element) => {
                    path.push(enter(*dimension, &mut offset)?);
                    node = element;
                }
                Self::Leaf(ty) if ty.width == wanted.width => break *ty,
                Self::Leaf(Type { scalar, width }) => {
                    path.push(enter(
                        Dimension { stride: scalar.bytes(), length: Some(*width as u32) },
                        &mut offset,
                    )?);
                    break (*scalar).into();
                }
            }
        };
        let fits = found.width == wanted.width && found.scalar.bits() == wanted.scalar.bits();
        (fits && offset == 0 && steps.is_empty()).then_some((path, found))
    }
}
