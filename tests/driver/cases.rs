//! A small program for each operation on each type. The match has no wildcard, so a new operation needs an answer.

use lanesim::ir::meaning::{self, Evaluate, Meaning, Operands, Visitor};
use lanesim::ir::{Builtin, Format, Op, Pure, Scalar, Shape, Stage, Type, Undefined};

/// Code that makes `%r` from its operands `%a` to `%d`, from `%id`, and from `%lane`.
pub struct Case {
    pub name: String,
    pub operands: Vec<Type>,
    pub result: Type,
    pub declarations: String,
    pub body: String,
    /// The format of `@t`, if that is an image with a texel for each lane.
    pub image: Option<Format>,
    /// The operands that would be undefined behaviour. Lanes that have them sit out.
    pub faults: Box<dyn Fn(Operands) -> bool + Sync>,
}

pub const LANES: usize = 1024;
const NAMES: [&str; 4] = ["%a", "%b", "%c", "%d"];
const U32: Type = Type::U32;

fn case(name: impl ToString, operands: &[Type], result: Type, body: impl ToString) -> Case {
    let (name, operands, body) = (name.to_string(), operands.to_vec(), body.to_string());
    Case {
        name,
        operands,
        result,
        declarations: String::new(),
        body,
        image: None,
        faults: Box::new(|_| false),
    }
}

struct Signature;

impl Visitor for Signature {
    type Output = (Vec<Type>, Type);

    fn visit<M: Meaning>(self) -> Self::Output {
        (M::OPERANDS.iter().map(|&scalar| scalar.into()).collect(), M::RESULT.into())
    }
}

fn is_fault(result: Option<Result<u64, Undefined>>) -> bool {
    matches!(result, Some(Err(Undefined::Fault(_))))
}

fn numbers() -> impl Iterator<Item = Scalar> + Clone {
    Scalar::ALL.iter().copied().filter(|&scalar| scalar != Scalar::Bool)
}

/// One case for each scalar and for a vector, with `%a` of that type and `%b` a `u32`.
fn generic(op: Op, result: Option<Type>, body: &str) -> Vec<Case> {
    let types = Scalar::ALL.iter().map(|&scalar| scalar.into()).chain([Scalar::I32.times(3)]);
    types
        .map(|ty: Type| case(format!("{} {ty}", op.name()), &[ty, U32], result.unwrap_or(ty), body))
        .collect()
}

fn combining(op: Op, suffix: &str) -> Vec<Case> {
    let pairs =
        Pure::COMBINERS.into_iter().flat_map(|with| Scalar::ALL.iter().map(move |&scalar| (with, scalar)));
    let one = |(with, scalar): (Pure, Scalar)| {
        let (name, ty) = (op.name(), scalar.into());
        // Floats are small and whole, since a driver may combine them in any order.
        let body = match scalar.is_float() {
            true => format!(
                "%k = rem %b, 3\n%j = add %k, 1\n%f = convert %j : {ty}\n%s = mul %f, -0.5\n%r = {name} {with}, %s{suffix}"
            ),
            false => format!("%r = {name} {with}, %a{suffix}"),
        };
        case(format!("{name} {with} {ty}{suffix}"), &[ty, U32], ty, body)
    };
    pairs.filter(|(with, scalar)| with.accepts(*scalar)).map(one).collect()
}

fn declaring(declarations: impl ToString, case: Case) -> Case {
    Case { declarations: declarations.to_string(), ..case }
}

/// Cases on a cell of each lane's own that starts as `%a`. The cells are compared too.
fn atomic(name: &str, scalars: &[Scalar], code: &str) -> Vec<Case> {
    let one = |&scalar: &Scalar| {
        let (ty, body) = (scalar.into(), format!("store @cells[%id], %a\n{code}"));
        declaring(
            format!("buffer @cells : {ty}[{LANES}] binding 1:0"),
            case(format!("{name} {ty}"), &[ty; 3], ty, body),
        )
    };
    scalars.iter().map(one).collect()
}

/// `%at`: a texel that no other lane has, if `%id` is below 64.
fn texel_coordinate(shape: Shape) -> String {
    let axes = ["%x", "%y", "%z"][..shape.texel_axes()].join(", ");
    let at = if shape.texel_axes() == 1 { "or %x, 0".to_owned() } else { format!("vec {axes}") };
    format!(
        "%x = rem %id, 4\n%q = div %id, 4\n%y0 = rem %q, 4\n%y = rem %y0, {}\n%p = div %id, 16\n%z = rem %p, 2\n%at = {at}\n",
        if shape == Shape::D1Array { 2 } else { 4 }
    )
}

fn on_images(op: Op, keyword: &str, result: impl Fn(Shape) -> Option<(Type, String)>) -> Vec<Case> {
    let one = |&shape: &Shape| {
        let (ty, code) = result(shape)?;
        let format = if keyword == "image" { " format rgba32ui" } else { "" };
        let case =
            case(format!("{} {keyword} {shape}", op.name()), &[U32], ty, texel_coordinate(shape) + &code);
        Some(declaring(format!("{keyword} @t : {shape} u32{format} binding 1:0"), case))
    };
    Shape::ALL.iter().filter_map(one).collect()
}

/// Runs `code` in the lanes whose texel is their own, and gives its `%v` there.
fn first_row(code: &str) -> String {
    format!("%own = lt %id, 4\n%r = if %own {{\n{code}\nyield %v\n}} else {{\nyield %a\n}}")
}

fn in_formats(op: Op, code: &str) -> Vec<Case> {
    let one = |&format: &Format| {
        let (texel, at) =
            (format.scalar().times(4), "%x = rem %id, 32\n%y = div %id, 32\n%at = vec %x, %y\n");
        let case = case(format!("{} {format}", op.name()), &[texel], texel, format!("{at}{code}"));
        let case = Case { image: Some(format), ..case };
        declaring(format!("image @t : 2d {} format {format} binding 1:0", texel.scalar), case)
    };
    Format::ALL.iter().map(one).collect()
}

/// The cases of an operation. It has none if the reason beside it says so.
pub fn cases(op: Op) -> Vec<Case> {
    use Op::*;
    use Scalar::{F32, I32, I64, U64};
    let (name, texel) = (op.name(), Scalar::U32.times(4));
    let unary = |operand, result| vec![case(name, &[operand], result, format!("%r = {name} %a"))];
    let sample = |shape: Shape| if shape.is_multisample() { ", sample: 1" } else { "" };
    let wide = "%n = builtin subgroup_size\n%k = rem %b, %n\n";
    match op {
        Pure(pure) => {
            let one = |&scalar: &Scalar| {
                let (operands, result) = pure.visit(scalar, Signature)?;
                let body = format!("%r = {name} {}", NAMES[..operands.len()].join(", "));
                let faults = Box::new(move |operands| is_fault(pure.evaluate(scalar, operands)));
                Some(Case { faults, ..case(format!("{name} {scalar}"), &operands, result, body) })
            };
            // GLSL.std.450 has its transcendentals for 16 and 32 bits alone.
            let position = |wanted| self::Pure::ALL.iter().position(|&known| known == wanted);
            let is_transcendental = position(pure) >= position(self::Pure::Exp);
            Scalar::ALL
                .iter()
                .filter(|&&scalar| !(is_transcendental && scalar == Scalar::F64))
                .filter_map(one)
                .collect()
        }
        Convert => {
            let one = |(from, to): (Scalar, Scalar)| Case {
                faults: Box::new(move |operands| {
                    is_fault(meaning::visit_conversion(from, to, Evaluate(operands)))
                }),
                ..case(
                    format!("convert {from} to {to}"),
                    &[from.into()],
                    to.into(),
                    format!("%r = convert %a : {to}"),
                )
            };
            numbers()
                .flat_map(|from| numbers().map(move |to| (from, to)))
                .filter(|(from, to)| from != to)
                .map(one)
                .collect()
        }
        Bitcast => [Scalar::U8.times(4), Scalar::I16.times(2), Scalar::F16.times(2), Type::F32]
            .into_iter()
            .map(|ty| case(format!("bitcast {ty}"), &[ty], U32, "%r = bitcast %a : u32"))
            .chain([case("bitcast u64", &[U64.into()], Scalar::U32.times(2), "%r = bitcast %a : u32x2")])
            .collect(),
        Select => generic(
            op,
            None,
            "%other = shuffle_xor %a, 0\n%low = lt %b, 100\n%first = read_first_invocation %a\n%r = select %low, %first, %other",
        ),
        Vector => vec![case(name, &[U32, Scalar::U32.times(2)], texel, "%r = vec %a, %b, %lane")],
        Extract => vec![case(name, &[texel], Scalar::U32.times(2), "%r = extract %a, 3, 1")],
        Op::Builtin => {
            let known = self::Builtin::ALL.iter().filter(|builtin| builtin.exists_in(Stage::Compute));
            known
                .map(|one| case(format!("builtin {one}"), &[], one.ty(), format!("%r = builtin {one}")))
                .collect()
        }

        Load | Store => {
            let each =
                generic(op, None, "store @own[1], %a\n%k = and %b, 1\nstore @own[%k], %a\n%r = load @own[1]");
            let declare = |case: Case| declaring(format!("private @own : {}[2]", case.result), case);
            each.into_iter().filter(|case| case.result != Type::BOOL).map(declare).collect()
        }
        Forget => vec![declaring(
            "private @own : u32[2]",
            case(name, &[U32], U32, "forget @own\nstore @own[0], %a\n%r = load @own[0]"),
        )],
        BufferSize => vec![case(name, &[U32], U32, "%r = buffer_size @in0")],
        Atomic => {
            let with = |combiner: self::Pure| {
                let scalars: Vec<_> =
                    [Scalar::U32, I32, U64, I64, F32].into_iter().filter(|&s| combiner.accepts(s)).collect();
                atomic(
                    &format!("atomic {combiner}"),
                    &scalars,
                    &format!("%r = atomic {combiner}, @cells[%id], %b"),
                )
            };
            self::Pure::COMBINERS
                .into_iter()
                .filter(|&combiner| combiner != self::Pure::Mul)
                .flat_map(with)
                .collect()
        }
        AtomicExchange => {
            let mut all = atomic(name, &[Scalar::U32, I64, F32], "%r = atomic_exchange @cells[%id], %b");
            all.extend(atomic(
                "compare and exchange",
                &[I32, U64],
                "%r = atomic_exchange @cells[%id], %c, expected: %b",
            ));
            all
        }
        AtomicLoad => atomic(name, &[Scalar::U32, I64], "%r = atomic_load @cells[%id]"),
        // Every case passes its mask through workgroup memory and a barrier.
        Barrier | MemoryBarrier => vec![case(name, &[U32], U32, "memory_barrier\n%r = add %a, %lane")],
        SubgroupBarrier => {
            let body = "store @tile[%local], %a\nsubgroup_barrier\n%first = read_first_invocation %local\n%r = load @tile[%first]";
            vec![declaring("workgroup @tile : u32[64]", case(name, &[U32], U32, body))]
        }

        Fetch => on_images(op, "texture", |shape| {
            (!shape.is_cube()).then(|| (texel, format!("%r = fetch @t, %at{}", sample(shape))))
        }),
        ImageLoad => {
            on_images(op, "image", |shape| Some((texel, format!("%r = image_load @t, %at{}", sample(shape)))))
        }
        ImageStore => {
            let store = |shape| {
                format!("%t = vec %a, %id, %a, %lane\nimage_store @t, %at, %t{}\n%v = not %a", sample(shape))
            };
            let mut all = on_images(op, "image", |shape| Some((U32, first_row(&store(shape)))));
            all.extend(in_formats(op, "image_store @t, %at, %a\nmemory_barrier\n%r = image_load @t, %at"));
            all
        }
        ImageAtomic | ImageAtomicExchange => {
            let forms = match op {
                ImageAtomic => vec!["add,", "min,", "max,", "and,", "or,", "xor,"],
                _ => vec![""],
            };
            let one = |(with, format): (&str, Format)| {
                let ty = format.scalar().into();
                let body = format!(
                    "%x = rem %id, 32\n%y = div %id, 32\n%at = vec %x, %y\n%r = {name} {with} @t, %at, %a"
                );
                declaring(
                    format!("image @t : 2d {ty} format {format} binding 1:0"),
                    Case { image: Some(format), ..case(format!("{name} {with} {format}"), &[ty], ty, body) },
                )
            };
            forms
                .into_iter()
                .flat_map(|with| [(with, Format::R32ui), (with, Format::R32i)])
                .map(one)
                .collect()
        }
        Size => ["texture", "image"]
            .into_iter()
            .flat_map(|keyword| {
                on_images(op, keyword, |shape| {
                    Some((Scalar::U32.times(shape.size_axes()), "%r = size @t".to_owned()))
                })
            })
            .collect(),
        Levels => on_images(op, "texture", |shape| {
            shape.is_filterable().then(|| (U32, "%r = levels @t".to_owned()))
        }),
        Samples => on_images(op, "texture", |shape| {
            shape.is_multisample().then(|| (U32, "%r = samples @t".to_owned()))
        }),

        Elect => vec![case(name, &[], Type::BOOL, "%r = elect")],
        All | Any | QuadAll | QuadAny => unary(Type::BOOL, Type::BOOL),
        AllEqual => generic(op, Some(Type::BOOL), "%r = all_equal %a"),
        Ballot => unary(Type::BOOL, Type::BALLOT),
        InverseBallot => {
            vec![case(name, &[texel], Type::BOOL, "%u = read_first_invocation %a\n%r = inverse_ballot %u")]
        }
        BallotBit => vec![case(name, &[texel, U32], Type::BOOL, format!("{wide}%r = ballot_bit %a, %k"))],
        BallotCount | BallotCountInclusive | BallotCountExclusive | BallotLsb | BallotMsb => {
            unary(Type::BALLOT, U32)
        }
        ReadFirst => generic(op, None, "%r = read_first_invocation %a"),
        Broadcast | Rotate => {
            generic(op, None, &format!("{wide}%u = read_first_invocation %k\n%r = {name} %a, %u"))
        }
        Shuffle | ShuffleXor | ShuffleUp | ShuffleDown => {
            generic(op, None, &format!("{wide}%r = {name} %a, %k"))
        }
        Reduce => ["", ", cluster: 2", ", cluster: 4"]
            .into_iter()
            .flat_map(|suffix| combining(op, suffix))
            .collect(),
        InclusiveScan | ExclusiveScan => combining(op, ""),
        QuadBroadcast => {
            generic(op, None, "%k = rem %b, 4\n%u = read_first_invocation %k\n%r = quad_broadcast %a, %u")
        }
        QuadSwap => (0..3)
            .map(|way| case(format!("{name} {way}"), &[U32], U32, format!("%r = quad_swap %a, {way}")))
            .collect(),

        // Control flow, seen through which lanes are together.
        If | Jump => vec![case(
            name,
            &[Type::BOOL],
            texel,
            "%r = if %a {\n%x = ballot true\nyield %x\n} else {\n%y = ballot true\nyield %y\n}",
        )],
        Loop => vec![case(
            name,
            &[U32],
            U32,
            "%n = rem %a, 5\n%r = loop (%i = 0) {\n%done = ge %i, %n\nif %done {\n%t = reduce add, %lane\nbreak %t\n}\n%next = add %i, 1\ncontinue %next\n}",
        )],
        Switch => vec![case(
            name,
            &[U32],
            U32,
            "%n = rem %a, 4\n%r = switch %n {\ncase 0 {\n%x = reduce or, %id\nyield %x\n}\ncase 1 {\nyield %lane\n}\ndefault {\nyield 7\n}\n}",
        )],
        Block => vec![case(
            name,
            &[Type::BOOL],
            U32,
            "%r = block 'out {\nif %a {\nbreak 'out 9\n}\n%x = inclusive_scan add, %lane\nyield %x\n}",
        )],
        Call | Return => {
            let callee = "fn rest(%leaves: bool) -> u32 {\nif %leaves {\nreturn 0\n}\n%n = reduce add, 1\nreturn %n\n}";
            vec![declaring(callee, case(name, &[Type::BOOL], U32, "%r = call rest(%a)"))]
        }
        Unreachable => {
            vec![case(name, &[U32], U32, "%never = ge %id, 5000\nif %never {\nunreachable\n}\n%r = not %a")]
        }

        // `sampling.rs` has these.
        Sample | Gather => Vec::new(),
        // These belong to graphics stages or to kernels.
        Input | LoadOutput | StoreOutput | LoadConvertedInput | LoadConvertedOutput | QueryLod | Ddx
        | Ddy | DdxFine | DdyFine | DdxCoarse | DdyCoarse | Demote | Terminate | ReadPayload
        | ReadPayloadLanes | Attach | ChannelOrder => Vec::new(),
        // The export has no SPIR-V for these.
        SparseLoad | FragmentMask | SamplesIdentical => Vec::new(),
    }
}
