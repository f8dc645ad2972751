//! Pins the public interface of the `rgcn` crate. Programs rely on every line here, so none may
//! change or go; whatever is added to the crate is added here.

use rgcn::builder::{
    Access, AtomicOp, Axis, Block, Combine, Dpp, FastMath, FloatCond, Function, Global, Image,
    ImageAccess, ImageShape, Inlining, IntCond, IntFacts, KernelBuilder, Major, Module, Operand,
    Order, PointerFacts, Product, Role, Scope, SmallFloat, Space, Type, Unroll, Value, Variable,
};
use rgcn::simulator as sim;
use rgcn::{
    AddressSpaces, Argument, ArgumentKind, CodeObject, CodeObjectVersion, Compiler, Denormals,
    Error, FpContract, Kernel, Launch, Library, OptLevel, Options, Source, Target,
};
use std::fmt::{Debug, Display};
use std::hash::Hash;

/// `pin!(f, g; Parameter, ... => Result)` compiles if each function has that signature.
macro_rules! pin {
    ($($function:expr),+; $($parameter:ty),* => $result:ty) => {{
        type Signature = fn($($parameter),*) -> $result;
        $(let _: Signature = $function;)+
    }};
}

type K = KernelBuilder<'static>;
type Outcome<T> = Result<T, Error>;

fn shared<T: Clone + Debug + Send + Sync>() {}
fn choices<T: Copy + Debug + Eq + Hash + Send + Sync, const N: usize>(_: [T; N]) {}

#[expect(dead_code, reason = "it only has to compile")]
fn compiling(options: Options, kernel: Kernel, argument: Argument, launch: Launch) {
    fn movable<T: Default + Debug + Send>() {}
    fn printable<T: Display + Eq>() {}
    let _: [fn(); 6] = [
        shared::<Options>,
        shared::<Library>,
        shared::<CodeObject>,
        shared::<Kernel>,
        shared::<Launch>,
        shared::<Source>,
    ];
    let _: [fn(); 4] = [
        movable::<Compiler>,
        movable::<Module>,
        printable::<Target>,
        printable::<Error>,
    ];
    let _: fn(Error) -> Box<dyn std::error::Error + Send + Sync> = Box::from;

    pin!(Compiler::new; => Compiler);
    pin!(Compiler::compile; &mut Compiler, Source<'_>, &Options => Outcome<CodeObject>);
    pin!(Compiler::relocatable; &mut Compiler, Source<'_>, &Options => Outcome<Vec<u8>>);
    pin!(Compiler::assembly, Compiler::ir; &mut Compiler, Source<'_>, &Options => Outcome<String>);
    let _: [Source; 3] = [
        Source::new("").named(""),
        Source::new(&vec![0u8]),
        Source::new(b""),
    ];
    pin!(Source::named_target; Source<'static>, &Options => Outcome<Option<Target>>);
    pin!(Source::from; &'static Module => Source<'static>);
    let _: [Library; 2] = [Library::new("").named(""), Library::new(vec![0u8])];

    let _: Vec<Target> = Target::all().collect();
    pin!(str::parse; &str => Outcome<Target>);
    pin!(Target::with_attributes; Target, &str => Outcome<Target>);
    pin!(Target::name; Target => &'static str);
    pin!(Target::wave_size, Target::max_lds_bytes; Target => u32);
    for shape in options.target.matrix_shapes() {
        use rgcn::MatrixElement::*;
        let _: ([u32; 3], rgcn::MatrixShape) = ([shape.m, shape.n, shape.k], shape);
        choices([shape.a, shape.b, shape.c, F16, BF16, F32, I8, U8, I32]);
    }

    pin!(Options::new; Target => Options);
    pin!(Options::fingerprint; &Options => String);
    choices([options.target]);
    choices([options.opt_level, OptLevel::O0, OptLevel::O2]);
    choices([
        options.address_spaces,
        AddressSpaces::Amdgpu,
        AddressSpaces::Spir,
    ]);
    choices([
        options.code_object_version,
        Some(CodeObjectVersion::V5),
        Some(CodeObjectVersion::V6),
    ]);
    choices([
        options.fp_contract,
        FpContract::Off,
        FpContract::On,
        FpContract::Fast,
    ]);
    choices([
        options.f32_denormals,
        Some(Denormals::Keep),
        Some(Denormals::Flush),
    ]);
    let _: (bool, Option<u32>, usize, Vec<Library>) = (
        options.all_kernels,
        options.min_waves,
        options.threads,
        options.libraries,
    );

    let _: (bool, Vec<(u32, u64)>) = (options.line_tables, options.specialization);
    choices([options.limits, rgcn::Limits::default()]);
    let _: [u64; 4] = [
        options.limits.input_size,
        options.limits.nesting,
        options.limits.value_size,
        options.limits.instructions,
    ];

    pin!(Error::message; &Error => &str);
    pin!(Error::file, Error::origin; &Error => Option<&str>);
    pin!(Error::line, Error::column; &Error => Option<u32>);

    pin!(CodeObject::bytes; &CodeObject => &[u8]);
    pin!(CodeObject::into_bytes; CodeObject => Vec<u8>);
    pin!(CodeObject::kernels; &CodeObject => &[Kernel]);
    pin!(CodeObject::kernel; &'static CodeObject, &str => Option<&'static Kernel>);
    pin!(Kernel::pack_arguments; &Kernel, &[&[u8]], &Launch => Outcome<Vec<u8>>);
    let _: (bool, u32, rgcn::KernelKind) =
        (kernel.uses_dynamic_stack, kernel.wave_size, kernel.kind);
    let _: [u32; 4] = [kernel.sgprs, kernel.vgprs, kernel.agprs, kernel.occupancy];
    let _: [u32; 4] = [
        kernel.kernarg_bytes,
        kernel.lds_bytes,
        kernel.scratch_bytes,
        kernel.max_work_group_size,
    ];
    let _: (String, Vec<Argument>, Option<[u32; 3]>) = (
        kernel.name,
        kernel.arguments,
        kernel.required_work_group_size,
    );
    let _: (String, u32, u32) = (argument.name, argument.offset, argument.size);
    choices([
        argument.kind,
        ArgumentKind::Value,
        ArgumentKind::Buffer,
        ArgumentKind::Local { align: 1u32 },
    ]);
    pin!(Launch::new; [u32; 3], [u32; 3] => Launch);
    let _: ([[u32; 3]; 2], u16, [u64; 3]) = (
        [launch.grid, launch.work_group_size],
        launch.dimensions,
        launch.global_offset,
    );
    let _: (u32, Option<[u32; 2]>, Option<u64>) =
        (launch.dynamic_lds_bytes, launch.apertures, launch.queue);
}

#[expect(dead_code, reason = "it only has to compile")]
#[rustfmt::skip]
fn simulating(dispatch: sim::Dispatch, kernel: sim::LoadedKernel, statistics: sim::Statistics, shape: sim::image::ImageShape) {
    use sim::image::{Addressing, ChannelOrder, ChannelType, Geometry, Image, ImageShape, Sampler, empty_pipe};
    use sim::{Arg, Buffer, Device, Dispatch, Executable, Finding, LoadedKernel, Report, ReportKind, Statistics, Trace, WaveOrder};
    type Done<T> = Result<T, sim::Error>;
    let _: [fn(); 5] = [shared::<Device>, shared::<Executable>, shared::<Dispatch>, shared::<Statistics>, shared::<sim::Error>];

    pin!(Device::new; => Device);
    pin!(Device::alloc; &mut Device, &[f32] => Done<Buffer>);
    pin!(Device::alloc_zeroed; &mut Device, usize => Done<Buffer>);
    pin!(Device::alloc_aligned_at; &mut Device, &[f32], u64 => Done<Buffer>);
    pin!(Device::alloc_at; &mut Device, u64, &[f32] => Done<Buffer>);
    pin!(Device::name; &mut Device, Buffer, &str => Done<()>);
    pin!(Device::pad, Device::free; &mut Device, Buffer => Done<()>);
    pin!(Device::read; &Device, Buffer => Done<Vec<f32>>);
    pin!(Device::bytes; &Device, Buffer => Done<&[u8]>);
    pin!(Device::write; &mut Device, Buffer, &[f32] => Done<()>);
    pin!(Device::undefined_bits; &Device, Buffer => Option<&[u8]>);
    pin!(Device::alloc_image; &mut Device, Target, ImageShape, &[f32], Sampler => Done<Image>);
    pin!(Device::read_image; &Device, Image => Done<Vec<f32>>);
    pin!(Device::undefined_image_bits; &Device, Image => Vec<u8>);
    pin!(Device::free_image; &mut Device, Image => Done<()>);
    pin!(Device::load; &mut Device, &[u8] => Done<Executable>);
    pin!(Device::launch; &mut Device, &mut Executable, &Dispatch => Done<Statistics>);
    pin!(Device::launch_traced; &mut Device, &mut Executable, &Dispatch, Option<Trace<'_>> => Done<Statistics>);
    pin!(Device::construct, Device::destruct; &mut Device, &mut Executable, &Dispatch => Done<()>);
    pin!(Trace::new; [u32; 3], u32, &'static mut dyn FnMut(&str) => Trace<'static>);

    pin!(Executable::parse; &[u8] => Done<Executable>);
    pin!(Executable::target; &Executable => Target);
    pin!(Executable::kernels; &Executable => &[LoadedKernel]);
    pin!(Executable::kernel; &'static Executable, &str => Option<&'static LoadedKernel>);
    pin!(Executable::check; &Executable => Done<Vec<Finding>>);
    pin!(Executable::disassemble; &Executable => String);
    pin!(Executable::take_printed; &mut Executable => Vec<u8>);
    pin!(Executable::read_variable; &Executable, &str => Done<Vec<f32>>);
    pin!(Executable::write_variable; &mut Executable, &str, &[f32] => Done<()>);
    pin!(Executable::reset; &mut Executable => ());
    pin!(Finding::rule; &Finding => &'static str);
    let _: (String, rgcn::KernelKind, Vec<u32>, [u32; 3]) = (kernel.name, kernel.kind, kernel.argument_bytes, kernel.usual_work_group_size);
    let _: [u32; 4] = [kernel.wave_size, kernel.max_work_group_size, kernel.vector_registers, kernel.scratch_bytes];

    pin!(Dispatch::new; &str, [u32; 3], [u32; 3] => Dispatch);
    pin!(Dispatch::arg; Dispatch, Buffer => Dispatch);
    let _: [Arg; 5] = [Buffer { address: 0u64, len: 0usize }.into(), 0f32.into(), [0u8][..].into(), Arg::Bytes(vec![]), Arg::Local(0u32)];
    let _: (String, [[u32; 3]; 2], Vec<Arg>, usize) = (dispatch.kernel, [dispatch.groups, dispatch.work_group_size], dispatch.args, dispatch.threads);
    let _: [u32; 3] = [dispatch.dynamic_lds_bytes, dispatch.dynamic_stack_bytes, Dispatch::DYNAMIC_STACK_BYTES];
    let _: [u64; 3] = [dispatch.seed, dispatch.step_limit, Dispatch::STEP_LIMIT];
    let _: [bool; 3] = [dispatch.allow_warnings, dispatch.allow_undefined_stores, dispatch.allow_racing_scalar_loads];
    let _: [bool; 3] = [dispatch.find_global_races, dispatch.perturb, dispatch.estimate_cycles];
    let _ = [dispatch.wave_order, WaveOrder::Forward, WaveOrder::Reverse, WaveOrder::Shuffled, WaveOrder::Abreast];

    let _: ([u64; 3], Vec<Report>) = ([statistics.waves, statistics.instructions, statistics.cycles], statistics.warnings);
    pin!(sim::Error::Load, sim::Error::Launch, sim::Error::Memory; String => sim::Error);
    pin!(sim::Error::Report; Report => sim::Error);
    pin!(Report::kind; &Report => ReportKind);
    pin!(Report::source; &Report => Option<&str>);
    { use ReportKind::*; choices([OutsideBuffers { address: 0u64 }, Access, Undefined, Race, PartialBarrier, Trap, Hang, MachineCode, Unsupported]) }

    let _: (Geometry, ChannelOrder, ChannelType, [u32; 3]) = (shape.geometry, shape.order, shape.channel_type, shape.size);
    let _ = [Sampler::PLAIN, Sampler { is_normalized: true, addressing: Addressing::Repeat, is_linear: true }];
    pin!(ImageShape::of_array; &[usize], Geometry, Option<ChannelOrder>, ChannelType => Result<ImageShape, String>);
    pin!(Sampler::descriptor; Sampler => Vec<u8>);
    pin!(Image::descriptor; Image => Buffer);
    pin!(empty_pipe; u32, u32 => Vec<u8>);
}

#[expect(dead_code, reason = "it only has to compile")]
#[rustfmt::skip]
fn building(k: &mut K, value: Value, variable: Variable, block: Block, global: Global) {
    choices([(value, variable, block, global)]);
    choices([Type::I1, Type::I8, Type::I16, Type::I32, Type::I64, Type::F16, Type::BF16, Type::F32, Type::F64]);
    choices([Space::Flat, Space::Global, Space::Constant, Space::Local, Space::Private]);
    choices([Axis::X, Axis::Y, Axis::Z]);
    choices([Order::Relaxed, Order::Acquire, Order::Release, Order::AcqRel, Order::SeqCst]);
    choices([Scope::Wave, Scope::WorkGroup, Scope::Agent, Scope::System]);
    { use IntCond::*; choices([Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge]) }
    { use FloatCond::*; choices([Oeq, One, Olt, Ole, Ogt, Oge, Ord, Ueq, Une, Ult, Ule, Ugt, Uge, Uno]) }
    { use AtomicOp::*; choices([Swap, Add, Sub, And, Or, Xor, SMin, SMax, UMin, UMax, FAdd, FSub, FMin, FMax]) }
    choices([FastMath::NONE | FastMath::NO_NANS | FastMath::NO_INFS | FastMath::NO_SIGNED_ZEROS]);
    choices([FastMath::RECIPROCAL | FastMath::CONTRACT | FastMath::APPROXIMATE | FastMath::REASSOCIATE]);
    let _: u32 = Type::pointer(Space::Flat).vector(1u32).bytes() + value.ty().bytes();
    let _: Access = Access::aligned(1u32).volatile().nontemporal().atomic(Order::Relaxed, Scope::Wave);
    let _: PointerFacts = PointerFacts::new().no_alias().read_only().aligned(1u32);

    pin!(Module::new; => Module);
    pin!(Module::kernel; &'static mut Module, &str => K);
    pin!(Module::table; &mut Module, &[u8] => Global);
    pin!(Module::device_variable; &mut Module, &str, &[u8] => Global);
    pin!(K::finish; K => Outcome<()>);
    pin!(K::parameter; &mut K, &str, Type => Value);
    pin!(K::pointer_parameter; &mut K, &str, Space, PointerFacts => Value);
    pin!(K::require_work_group_size; &mut K, [u32; 3] => ());
    pin!(K::limit_work_group_size; &mut K, u32 => ());
    pin!(K::set_fast_math; &mut K, FastMath => ());

    pin!(K::int; &mut K, Type, i64 => Value);
    pin!(K::float; &mut K, Type, f64 => Value);
    pin!(K::bits; &mut K, Type, u64 => Value);
    pin!(K::wave_size, K::lane_id, K::dynamic_local_array; &mut K => Value);
    pin!(
        K::abs, K::leading_zeros, K::trailing_zeros, K::count_ones, K::reverse_bits, K::fneg, K::fabs, K::floor,
        K::ceil, K::ftrunc, K::round_even, K::sqrt, K::exp, K::exp2, K::log, K::log2, K::sin, K::cos, K::ballot,
        K::read_first_lane;
        &mut K, Value => Value
    );
    pin!(
        K::add, K::sub, K::mul, K::umul_high, K::smul_high, K::udiv, K::sdiv, K::urem, K::srem, K::and, K::or, K::xor,
        K::shl, K::lshr, K::ashr, K::umin, K::umax, K::smin, K::smax, K::fadd, K::fsub, K::fmul, K::fdiv, K::frem,
        K::copysign, K::fmin, K::fmax, K::offset, K::read_lane, K::shuffle;
        &mut K, Value, Value => Value
    );
    pin!(K::fma, K::select; &mut K, Value, Value, Value => Value);
    pin!(K::icmp; &mut K, IntCond, Value, Value => Value);
    pin!(K::fcmp; &mut K, FloatCond, Value, Value => Value);
    pin!(
        K::trunc, K::zext, K::sext, K::fconvert, K::float_to_signed, K::float_to_unsigned, K::signed_to_float,
        K::unsigned_to_float, K::bitcast, K::space_cast, K::load;
        &mut K, Type, Value => Value
    );
    pin!(K::vector; &mut K, &[Value] => Value);
    pin!(K::extract; &mut K, Value, u32 => Value);
    pin!(K::matrix; &mut K, &str, &[Value] => Value);
    pin!(K::work_item_id, K::work_group_id, K::work_group_size, K::work_group_count, K::global_id; &mut K, Axis => Value);

    pin!(K::address_of; &mut K, Global => Value);
    pin!(K::local_array, K::private_array; &mut K, Type, u32 => Value);
    pin!(K::element; &mut K, Value, Type, Value => Value);
    pin!(K::load_with; &mut K, Type, Value, Access => Value);
    pin!(K::store; &mut K, Value, Value => ());
    pin!(K::store_with; &mut K, Value, Value, Access => ());
    pin!(K::atomic; &mut K, AtomicOp, Value, Value, Order, Scope => Value);
    pin!(K::compare_swap; &mut K, Value, Value, Value, Order, Scope => Value);
    pin!(K::fence; &mut K, Order, Scope => ());

    pin!(K::printf; &mut K, &str, &[Value] => Value);
    pin!(K::trap, K::barrier, K::break_loop, K::continue_loop, K::return_early; &mut K => ());
    pin!(K::variable; &mut K, Value => Variable);
    pin!(K::get; &mut K, Variable => Value);
    pin!(K::set; &mut K, Variable, Value => ());
    pin!(K::block; &mut K => Block);
    pin!(K::start, K::jump; &mut K, Block => ());
    pin!(K::branch; &mut K, Value, Block, Block => ());
    k.if_then(value, |_: &mut K| {});
    k.if_else(value, |_: &mut K| {}, |_: &mut K| {});
    k.while_loop(|_: &mut K| value, |_: &mut K| {});
    k.for_range(value, value, value, |_: &mut K, _: Value| {});
}

#[expect(dead_code, reason = "it only has to compile")]
#[rustfmt::skip]
fn building_more(k: &mut K, value: Value, variable: Variable, function: Function, image: Image) {
    choices([(function, image, Type::VOID, Space::Buffer, FastMath::ALL)]);
    choices([Product::new().unsigned_a().unsigned_b().saturating().tf32().small_floats(SmallFloat::E4M3, SmallFloat::E5M2)]);
    choices([IntFacts::NONE | IntFacts::NO_SIGNED_WRAP | IntFacts::NO_UNSIGNED_WRAP | IntFacts::EXACT | IntFacts::DISJOINT]);
    { use AtomicOp::*; choices([Nand, Inc, Dec, USubCond, USubSat, FMinimum, FMaximum]) }
    { use Combine::*; choices([Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax, FAdd, FMul, FMin, FMax]) }
    { use Dpp::*; choices([Quad([0u8; 4]), RowShiftLeft(1), RowShiftRight(1), RowRotateRight(1), RowMirror, HalfRowMirror]) }
    { use SmallFloat::*; choices([E2M3, E3M2, E2M1, E8M0]) }
    { use ImageShape::*; choices([D1, D2, D3, D1Array, D2Array, Buffer]) }
    choices([(Role::A, Inlining::ByCost, Unroll::Full), (Role::B, Inlining::Always, Unroll::By(2u32)), (Role::Accumulator, Inlining::Never, Unroll::Never)]);
    choices([(Major::Row, ImageAccess::Read), (Major::Column, ImageAccess::Write), (Major::Row, ImageAccess::ReadWrite)]);
    let _: [Operand; 10] = [
        value.into(), variable.into(), true.into(), 1i32.into(), 1u32.into(), 1i64.into(), 1u64.into(), 1usize.into(),
        1f32.into(), 1f64.into(),
    ];
    pin!(Access::invariant, Access::coarse_grained, Access::on_device, Access::ignoring_denormals, Access::not_private; Access => Access);
    pin!(PointerFacts::write_only; PointerFacts => PointerFacts);
    pin!(Type::fragment; Type, Role, u32, u32 => Type);
    pin!(Type::with_lane; Type, Type => Type);
    let _: (Type, u32, [bool; 2], Option<Space>) = (variable.ty().lane(), Type::I1.lanes(), [Type::I1.is_int(), Type::I1.is_float()], Type::I1.space());
    pin!(Image::new; Value, ImageShape, ImageAccess => Image);
    pin!(Image::at_level; Image, Value => Image);

    pin!(Module::require_wave_size; &mut Module, u32 => ());
    pin!(Module::structure; &mut Module, &[Type] => Type);
    pin!(Module::array; &mut Module, Type, u32 => Type);
    pin!(Module::declare; &mut Module, &str, &[Type], Type => Function);
    pin!(Module::define; &'static mut Module, Function => K);
    pin!(K::structure; &mut K, &[Type] => Type);
    pin!(K::array; &mut K, Type, u32 => Type);
    pin!(K::declare; &mut K, &str, &[Type], Type => Function);
    pin!(K::argument; &mut K, usize => Value);
    pin!(K::call; &mut K, Function, &[Value] => Value);
    pin!(K::function_address; &mut K, Function => Value);
    pin!(K::call_indirect; &mut K, Type, Value, &[Value] => Value);
    pin!(K::intrinsic; &mut K, &str, Type, &[Value] => Value);
    pin!(K::assembly, K::pure_assembly; &mut K, &str, &str, Type, &[Value] => Value);
    pin!(K::text_argument, K::sampler_parameter; &mut K, &str => Value);
    pin!(K::set_inlining; &mut K, Inlining => ());
    pin!(K::return_value; &mut K, Value => ());
    pin!(
        K::export, K::unreachable, K::wave_barrier, K::assume_whole_work_groups, K::flush_f32_denormals, K::clear_source_position;
        &mut K => ()
    );
    pin!(K::require_occupancy; &mut K, u32 => ());
    pin!(K::set_pointer_facts; &mut K, Value, PointerFacts => ());
    pin!(K::set_source_position; &mut K, &str, u32, u32 => ());

    pin!(K::elect, K::wave_id; &mut K => Value);
    pin!(K::zero, K::undefined, K::fragment_len; &mut K, Type => Value);
    pin!(
        K::not, K::neg, K::swap_bytes, K::freeze, K::opaque, K::round, K::is_nan, K::is_infinite, K::is_finite, K::exp10, K::log10,
        K::expm1, K::log1p, K::rsqrt, K::cbrt, K::tan, K::sinpi, K::cospi, K::asin, K::acos, K::atan, K::sinh, K::cosh, K::tanh,
        K::asinh, K::acosh, K::atanh, K::erf, K::erfc, K::erfinv, K::tgamma, K::lgamma, K::wave_any, K::wave_all, K::allocate,
        K::buffer_from_descriptor;
        &mut K, Value => Value
    );
    pin!(
        K::uadd_sat, K::sadd_sat, K::usub_sat, K::ssub_sat, K::rotate_left, K::rotate_right, K::fminimum, K::fmaximum, K::ldexp,
        K::pow, K::powi, K::hypot, K::rhypot, K::atan2, K::remainder, K::nextafter, K::extract_at, K::buffer, K::shuffle_xor,
        K::shuffle_up, K::shuffle_down;
        &mut K, Value, Value => Value
    );
    pin!(
        K::funnel_shl, K::funnel_shr, K::udot, K::sdot, K::sudot, K::fdot, K::mul_add, K::insert_at, K::multiply_fragments;
        &mut K, Value, Value, Value => Value
    );
    pin!(
        K::uadd_overflow, K::sadd_overflow, K::usub_overflow, K::ssub_overflow, K::umul_overflow, K::smul_overflow;
        &mut K, Value, Value => (Value, Value)
    );
    pin!(K::frexp; &mut K, Value => (Value, Value));
    pin!(K::math; &mut K, &str, &[Value] => Value);
    pin!(K::resize_signed, K::resize_unsigned, K::float_to_signed_sat, K::float_to_unsigned_sat, K::splat; &mut K, Type, Value => Value);
    pin!(K::small_to_float; &mut K, SmallFloat, Type, Value => Value);
    pin!(K::float_to_small, K::float_to_small_sat; &mut K, SmallFloat, Value => Value);
    pin!(K::insert, K::with_member; &mut K, Value, u32, Value => Value);
    pin!(K::member; &mut K, Value, u32 => Value);
    pin!(K::swizzle; &mut K, Value, &[u32] => Value);
    pin!(K::aggregate; &mut K, Type, &[Value] => Value);
    pin!(
        K::reduce, K::wave_reduce, K::wave_inclusive_scan, K::wave_exclusive_scan, K::work_group_reduce,
        K::work_group_inclusive_scan, K::work_group_exclusive_scan;
        &mut K, Combine, Value => Value
    );
    pin!(K::wave_reduce_clusters; &mut K, Combine, Value, u32 => Value);
    pin!(K::dpp; &mut K, Dpp, Value, Value => Value);

    pin!(K::table; &mut K, &[u8] => Value);
    pin!(K::local_array_aligned, K::private_array_aligned; &mut K, Type, u32, u32 => Value);
    pin!(K::member_address; &mut K, Value, Type, u32 => Value);
    pin!(K::copy, K::move_bytes, K::fill; &mut K, Value, Value, Value, u32 => ());
    pin!(K::load_to_local; &mut K, Value, Value, u32 => ());
    pin!(K::atomic_with; &mut K, AtomicOp, Value, Value, Access => Value);
    pin!(K::compare_swap_with; &mut K, Value, Value, Value, Access => Value);
    pin!(K::load_fragment; &mut K, Type, Value, Value, Major => Value);
    pin!(K::load_fragment_with; &mut K, Type, Value, Value, Major, Access => Value);
    pin!(K::store_fragment; &mut K, Value, Value, Value, Major => ());
    pin!(K::store_fragment_with; &mut K, Value, Value, Value, Major, Access => ());
    pin!(K::multiply_fragments_with; &mut K, Value, Value, Value, Product => Value);
    pin!(K::fragment_position; &mut K, Type, Value => (Value, Value));
    pin!(K::fragment_position_in; &mut K, Type, Value, Value => (Value, Value));
    pin!(K::image_parameter; &mut K, &str, ImageShape, ImageAccess => Image);
    pin!(K::read_image; &mut K, Type, Image, Value => Value);
    pin!(K::sample_image; &mut K, Type, Image, Value, Value => Value);
    pin!(K::gather_image; &mut K, Type, Image, Value, Value, u8 => Value);
    pin!(K::write_image; &mut K, Image, Value, Value => ());
    pin!(K::image_atomic; &mut K, AtomicOp, Image, Value, Value => Value);
    pin!(K::image_size; &mut K, Image => Value);

    pin!(K::declare_variable; &mut K, Type => Variable);
    pin!(K::switch; &mut K, Value, &[(i64, Block)], Block => ());
    pin!(K::unroll; &mut K, Unroll => ());
    pin!(K::unroll_at; &mut K, Block, Unroll => ());
    k.cases(value, &[1i64], |_: &mut K, _: Option<usize>| {});
    let _: Value = k.assume(IntFacts::NONE, |_: &mut K| value);
}
