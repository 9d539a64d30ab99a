//! The type of a buffer's elements: which scalars there are, and where each lies.

use lanesim_ir::{Encoding, Format, Number, Scalar};

use super::words::{integer, real};

/// An element is some columns of scalars, each perhaps followed by padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    pub scalar: Scalar,
    rows: usize,
    columns: usize,
    /// Scalars from one column to the next.
    stride: usize,
    /// What it is as a texel, if it can be one.
    pub format: Option<Format>,
    /// Whether blue comes before red.
    pub is_bgra: bool,
}

pub(super) const SCALARS: [(&str, Scalar); 11] = [
    ("int8", Scalar::I8),
    ("int16", Scalar::I16),
    ("int32", Scalar::I32),
    ("int64", Scalar::I64),
    ("uint8", Scalar::U8),
    ("uint16", Scalar::U16),
    ("uint32", Scalar::U32),
    ("uint64", Scalar::U64),
    ("float16", Scalar::F16),
    ("float", Scalar::F32),
    ("double", Scalar::F64),
];

fn format(encoding: Encoding, bits: &[u32]) -> Option<Format> {
    Format::ALL.iter().copied().find(|format| format.encoding() == encoding && format.channel_bits() == bits)
}

/// Reads a value of a type. Integers wrap, as they do in Amber.
pub(super) fn number(scalar: Scalar, word: &str) -> Option<Number> {
    match scalar.is_float() {
        true => real(word).map(|value| Number::from_f64(scalar, value)),
        false => integer(word).or_else(|| whole(word)).map(|value| Number::from_integer(scalar, value)),
    }
}

/// An integer that is written as a float, such as `0.0`.
fn whole(word: &str) -> Option<i128> {
    real(word).filter(|value| value.fract() == 0.0).map(|value| value as i128)
}

impl Layout {
    /// Reads a type such as `vec3<float>[]`.
    pub fn of_type(name: &str, is_std140: bool) -> Option<Self> {
        let element = name.strip_suffix("[]").unwrap_or(name);
        let (shape, scalar) = element.strip_suffix('>').map_or(Some(("", element)), |e| e.split_once('<'))?;
        let scalar = SCALARS.iter().find(|(known, _)| *known == scalar)?.1;
        let size = |digit: u8| matches!(digit, b'2'..=b'4').then(|| usize::from(digit - b'0'));
        let (columns, rows) = match *shape.as_bytes() {
            [] => (1, 1),
            [b'v', b'e', b'c', rows] => (1, size(rows)?),
            [b'm', b'a', b't', columns, b'x', rows] => (size(columns)?, size(rows)?),
            _ => return None,
        };
        let is_padded = rows == 3 || (is_std140 && (columns > 1 || element != name));
        let encoding = match (scalar.is_float(), scalar.is_signed()) {
            (true, _) => Encoding::Float,
            (_, true) => Encoding::Sint,
            _ => Encoding::Uint,
        };
        let format = format(encoding, &vec![scalar.bits(); rows]).filter(|_| columns == 1 && !is_padded);
        Some(Self { scalar, rows, columns, stride: if is_padded { 4 } else { rows }, format, is_bgra: false })
    }

    /// Reads a Vulkan format such as `R8G8B8A8_UNORM`. Values are the channels' codes, or a packed texel's.
    pub fn of_format(name: &str) -> Option<Self> {
        let mut parts = name.split('_');
        let (channels, kind, packing) = (parts.next()?, parts.next()?, parts.next());
        let mut order: String = channels.chars().filter(char::is_ascii_uppercase).collect();
        let widths = channels.split(|c: char| c.is_ascii_uppercase()).skip(1);
        let mut bits: Vec<u32> = widths.map(|width| width.parse().ok()).collect::<Option<_>>()?;
        let encoding = match kind {
            "UNORM" | "SRGB" => Encoding::Unorm,
            "SNORM" => Encoding::Snorm,
            "UINT" => Encoding::Uint,
            "SINT" => Encoding::Sint,
            "SFLOAT" | "UFLOAT" => Encoding::Float,
            _ => return None,
        };
        let (scalar, rows) = match packing {
            Some(packing) => {
                order = order.chars().rev().collect();
                bits.reverse();
                (Scalar::integer(packing.strip_prefix("PACK")?.parse().ok()?, false)?, 1)
            }
            None => {
                let width = *bits.first().filter(|&first| bits.iter().all(|width| width == first))?;
                let scalar = match encoding {
                    Encoding::Float => Scalar::float(width),
                    _ => Scalar::integer(width, matches!(encoding, Encoding::Snorm | Encoding::Sint)),
                };
                (scalar?, bits.len())
            }
        };
        let is_known = kind != "SRGB" && ("RGBA".starts_with(&order) || order == "BGRA" || order == "D");
        let format =
            format(encoding, &bits).filter(|f| is_known && f.bytes() == rows * scalar.bytes() as usize);
        Some(Self { scalar, rows, columns: 1, stride: rows, format, is_bgra: order == "BGRA" })
    }

    /// The values in an element.
    pub fn values(self) -> usize {
        self.rows * self.columns
    }

    /// The size of an element, with its padding.
    pub fn bytes(self) -> usize {
        self.stride * self.columns * self.scalar.bytes() as usize
    }

    /// The bytes of a buffer's `index`th value.
    pub fn place(self, index: usize) -> std::ops::Range<usize> {
        let size = self.scalar.bytes() as usize;
        let start = (index / self.rows * self.stride + index % self.rows) * size;
        start..start + size
    }
}
