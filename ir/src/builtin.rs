//! Values that the pipeline gives to an invocation, and outputs that it takes by name.

use crate::{Scalar, Stage, Type};

keywords! {
    /// What the `builtin` operation reads.
    pub enum Builtin "built-in" {
        /// The invocation's index in its subgroup.
        Lane "lane",
        SubgroupSize "subgroup_size",
        EqMask "eq_mask", GeMask "ge_mask", GtMask "gt_mask", LeMask "le_mask", LtMask "lt_mask",
        SubgroupId "subgroup_id", NumSubgroups "num_subgroups",
        LocalId "local_id", LocalIndex "local_index", GlobalId "global_id",
        WorkgroupId "workgroup_id", NumWorkgroups "num_workgroups",
        WorkDim "work_dim", GlobalSize "global_size", GlobalOffset "global_offset",
        LocalSize "local_size", EnqueuedLocalSize "enqueued_local_size",
        /// Whether the invocation is a helper now: one from the start, or demoted since.
        Helper "helper",
        FragCoord "frag_coord", FrontFacing "front_facing", PointCoord "point_coord",
        SampleId "sample_id", SamplePosition "sample_position", SampleMask "sample_mask",
        Barycentric "barycentric", ShadingRate "shading_rate",
        Layer "layer", ViewportIndex "viewport_index", PrimitiveId "primitive_id", ViewIndex "view_index",
        VertexIndex "vertex_index", InstanceIndex "instance_index",
        BaseVertex "base_vertex", BaseInstance "base_instance", DrawIndex "draw_index",
        TessCoord "tess_coord",
    }
}

impl Builtin {
    /// Its type.
    pub const fn ty(self) -> Type {
        use Builtin::*;
        match self {
            EqMask | GeMask | GtMask | LeMask | LtMask => Type::BALLOT,
            LocalId | GlobalId | WorkgroupId | NumWorkgroups => Scalar::U32.times(3),
            GlobalSize | GlobalOffset | LocalSize | EnqueuedLocalSize => Scalar::U32.times(3),
            Helper | FrontFacing => Type::BOOL,
            FragCoord => Scalar::F32.times(4),
            Barycentric | TessCoord => Scalar::F32.times(3),
            PointCoord | SamplePosition => Scalar::F32.times(2),
            _ => Type::U32,
        }
    }

    /// Whether programs of that stage have it.
    pub const fn exists_in(self, stage: Stage) -> bool {
        use Builtin::*;
        match self {
            Lane | SubgroupSize | EqMask | GeMask | GtMask | LeMask | LtMask => true,
            SubgroupId | NumSubgroups | LocalId | LocalIndex | GlobalId | WorkgroupId | NumWorkgroups => {
                stage.has_workgroups()
            }
            WorkDim | GlobalSize | GlobalOffset | LocalSize | EnqueuedLocalSize => {
                matches!(stage, Stage::Kernel)
            }
            ViewIndex => !stage.has_workgroups(),
            VertexIndex | InstanceIndex | BaseVertex | BaseInstance | DrawIndex => {
                matches!(stage, Stage::Vertex)
            }
            PrimitiveId => matches!(stage, Stage::Fragment | Stage::TessellationEvaluation),
            TessCoord => matches!(stage, Stage::TessellationEvaluation),
            Helper | FragCoord | FrontFacing | PointCoord | SampleId | SamplePosition | SampleMask
            | Barycentric | ShadingRate | Layer | ViewportIndex => matches!(stage, Stage::Fragment),
        }
    }

    /// Whether every lane of a subgroup reads the same value. A graphics subgroup can mix draws and views.
    pub const fn is_uniform(self) -> bool {
        use Builtin::*;
        matches!(self, SubgroupSize | SubgroupId | NumSubgroups | WorkgroupId | NumWorkgroups)
            || matches!(self, WorkDim | GlobalSize | GlobalOffset | LocalSize | EnqueuedLocalSize)
    }
}

keywords! {
    /// A place in the interface between stages that has a name, not a location.
    pub enum BuiltinSlot "built-in slot" {
        PointSize "point_size", ClipDistance "clip_distance", CullDistance "cull_distance",
        Layer "layer", ViewportIndex "viewport_index", ShadingRate "shading_rate",
        FragDepth "frag_depth", SampleMask "sample_mask", StencilRef "stencil_ref",
        /// The second colour of dual-source blending.
        SecondColor "second_color",
        Position "position",
    }
}
