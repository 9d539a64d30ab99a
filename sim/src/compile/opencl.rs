//! Where a kernel means something other than a shader does, and where a device may fall short of that.
//!
//! The operation table has a shader's meanings. What OpenCL adds is expanded here, so the steps know of neither.

use lanesim_ir::{ChannelOrder, Number, Pure, Scalar, Shape, Stage};

use super::images::Image;
use super::{Compiler, Words};
use crate::code::Property;
use crate::rows::RowId;

/// `CL_R`, `CL_RG` and `CL_RGB`.
const NARROW_ORDERS: [u32; 3] = [0x10b0, 0x10b2, 0x10b4];

impl Compiler<'_> {
    /// Whether an operation is defined here for operands on which the table has poison.
    pub(super) fn has_opencl_domain(&self, op: Pure) -> bool {
        matches!(op, Pure::Sqrt | Pure::Rsqrt)
            && self.program.stage == Stage::Kernel
            && !self.options.device.native_roots
    }

    /// OpenCL's `sqrt` or `rsqrt` of `x`, from the table's.
    pub(super) fn complete_root(&mut self, op: Pure, scalar: Scalar, x: &[RowId], root: &[RowId]) -> Words {
        let [zero, one, nan] = [0.0, 1.0, f64::NAN]
            .map(|value| self.constant(scalar, Some(Number::from_f64(scalar, value).bits)));
        let replace_if = |c: &mut Self, comparison, new: &[RowId], old: &[RowId]| -> Words {
            let condition = c.apply(comparison, scalar, &[x, &zero])[0];
            new.iter().zip(old).map(|(&new, &old)| c.select(condition, new, old)).collect()
        };
        let root = replace_if(self, Pure::Lt, &nan, root);
        if op == Pure::Sqrt {
            return root;
        }
        let infinity = self.apply(Pure::Div, scalar, &[&one, x]);
        replace_if(self, Pure::Eq, &infinity, &root)
    }

    pub(super) fn channel_order(&mut self, image: Image) -> RowId {
        match NARROW_ORDERS.get(image.stored_type().width - 1) {
            Some(&code) => self.row(code),
            None => self.lookup(image.descriptor, Property::ChannelOrder),
        }
    }

    /// A texel on its way into or out of an image that the device may have bound in the wrong order.
    pub(super) fn as_bound(&mut self, image: Image, mut texel: Words) -> Words {
        if self.options.device.bgra_buffers_as_rgba
            && self.program.stage == Stage::Kernel
            && image.ty.shape == Shape::Buffer
        {
            let order = self.channel_order(image);
            let is_swapped = self.u32(Pure::Eq, order, ChannelOrder::Bgra.code());
            let (red, blue) = (texel[0], texel[2]);
            (texel[0], texel[2]) = (self.select(is_swapped, blue, red), self.select(is_swapped, red, blue));
        }
        texel
    }
}
