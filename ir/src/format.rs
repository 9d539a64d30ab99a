//! Texel formats of storage images.

/// How a channel's bits stand for a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// A fraction in 0 to 1.
    Unorm,
    /// A fraction in -1 to 1.
    Snorm,
    /// A float; those of 10 and 11 bits have no sign.
    Float,
    /// An unsigned integer.
    Uint,
    /// A signed integer.
    Sint,
}

/// The order in memory of a four-channel image's channels. A kernel learns it only when it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum ChannelOrder {
    /// Red first.
    #[default]
    Rgba,
    /// Blue first.
    Bgra,
}

impl ChannelOrder {
    /// What `channel_order` gives for it: OpenCL's `CL_RGBA` or `CL_BGRA`.
    pub const fn code(self) -> u32 {
        match self {
            Self::Rgba => 0x10b5,
            Self::Bgra => 0x10b6,
        }
    }
}

macro_rules! formats {
    ($($encoding:ident { $($variant:ident $word:literal $bits:tt),+ })+) => {
        keywords! {
            /// A texel format, named as in GLSL.
            pub enum Format "format" { $($($variant $word),+),+ }
        }

        impl Format {
            /// How its channels are encoded.
            pub const fn encoding(self) -> Encoding {
                match self { $($(Self::$variant)|+ => Encoding::$encoding),+ }
            }

            /// The width of each channel that it has, in the order red, green, blue, alpha.
            pub const fn channel_bits(self) -> &'static [u32] {
                match self { $($(Self::$variant => &$bits),+),+ }
            }
        }
    };
}

formats! {
    Float {
        Rgba32f "rgba32f" [32; 4], Rg32f "rg32f" [32; 2], R32f "r32f" [32],
        Rgba16f "rgba16f" [16; 4], Rg16f "rg16f" [16; 2], R16f "r16f" [16],
        R11fG11fB10f "r11f_g11f_b10f" [11, 11, 10]
    }
    Unorm {
        Rgba16 "rgba16" [16; 4], Rg16 "rg16" [16; 2], R16 "r16" [16],
        Rgba8 "rgba8" [8; 4], Rg8 "rg8" [8; 2], R8 "r8" [8],
        Rgb10A2 "rgb10_a2" [10, 10, 10, 2]
    }
    Snorm {
        Rgba16Snorm "rgba16_snorm" [16; 4], Rg16Snorm "rg16_snorm" [16; 2], R16Snorm "r16_snorm" [16],
        Rgba8Snorm "rgba8_snorm" [8; 4], Rg8Snorm "rg8_snorm" [8; 2], R8Snorm "r8_snorm" [8]
    }
    Uint {
        Rgba32ui "rgba32ui" [32; 4], Rg32ui "rg32ui" [32; 2], R32ui "r32ui" [32],
        Rgba16ui "rgba16ui" [16; 4], Rg16ui "rg16ui" [16; 2], R16ui "r16ui" [16],
        Rgba8ui "rgba8ui" [8; 4], Rg8ui "rg8ui" [8; 2], R8ui "r8ui" [8],
        Rgb10A2ui "rgb10_a2ui" [10, 10, 10, 2]
    }
    Sint {
        Rgba32i "rgba32i" [32; 4], Rg32i "rg32i" [32; 2], R32i "r32i" [32],
        Rgba16i "rgba16i" [16; 4], Rg16i "rg16i" [16; 2], R16i "r16i" [16],
        Rgba8i "rgba8i" [8; 4], Rg8i "rg8i" [8; 2], R8i "r8i" [8]
    }
}

impl Format {
    /// The type that a shader sees each channel as.
    pub const fn scalar(self) -> crate::Scalar {
        match self.encoding() {
            Encoding::Uint => crate::Scalar::U32,
            Encoding::Sint => crate::Scalar::I32,
            _ => crate::Scalar::F32,
        }
    }

    /// The four-channel format that loses nothing of `scalar`.
    pub const fn widest(scalar: crate::Scalar) -> Self {
        match scalar {
            crate::Scalar::U32 => Self::Rgba32ui,
            crate::Scalar::I32 => Self::Rgba32i,
            _ => Self::Rgba32f,
        }
    }
}
