//! What CubeCL is told about a device. Kernels choose their algorithms by it.

use cubecl_common::profile::TimingMethod;
use cubecl_core::ir::features::{AtomicUsage, ComplexUsage, MmaConfig, Plane, TypeUsage};
use cubecl_core::ir::interfaces::TypedExt;
use cubecl_core::ir::types::{MatrixIdent, MatrixLayout};
use cubecl_core::ir::{
    AddressType, ComplexKind, ContiguousElements, DeviceIdentity, DeviceProperties, ElemType,
    EnumSet, FloatKind, HardwareProperties, IntKind, MemoryDeviceProperties, MmaProperties,
    TargetProperties, Type, UIntKind,
};
use rgcn::{MatrixElement, Target};

use crate::runtime::Description;

/// HIP's and the simulator's allocations have it, and so does each buffer in a pool.
pub const BUFFER_ALIGNMENT: usize = 256;
const MOST_UNITS: u32 = 1024;
/// The widest access of one lane.
const LOAD_BITS: u32 = 128;
/// So that the widest vector of `f64` fits the builder's 1024 bits.
const MOST_LANES: usize = 16;
/// Each takes 8 of the 4,096 bytes of a launch's arguments, and up to 24 for its length and shape.
const MOST_BUFFERS: u32 = 96;

const F16: ElemType = ElemType::Float(FloatKind::F16);
const BF16: ElemType = ElemType::Float(FloatKind::BF16);
const F32: ElemType = ElemType::Float(FloatKind::F32);
const TF32: ElemType = ElemType::Float(FloatKind::TF32);
const F64: ElemType = ElemType::Float(FloatKind::F64);

pub fn of_device(device: &Description) -> DeviceProperties {
    let target = device.target;
    let products = products(target);
    let hardware = HardwareProperties {
        load_width: LOAD_BITS,
        vector_register_count: None,
        plane_size_min: target.wave_size(),
        plane_size_max: target.wave_size(),
        max_bindings: MOST_BUFFERS,
        max_shared_memory_size: target.max_lds_bytes() as usize,
        max_cube_count: (i32::MAX as u32, u16::MAX.into(), u16::MAX.into()),
        max_units_per_cube: MOST_UNITS,
        max_cube_dim: (MOST_UNITS, MOST_UNITS, MOST_UNITS),
        num_streaming_multiprocessors: device.compute_units,
        num_cpu_cores: None,
        last_level_cache_size: None,
        num_tensor_cores: None,
        min_tensor_cores_dim: products.iter().map(|product| product.m).min(),
        max_vector_size: MOST_LANES,
        cube_mma_reserved_shared_memory: 0,
    };
    let memory = MemoryDeviceProperties::new(device.memory_bytes / 4, BUFFER_ALIGNMENT as u64);
    let identity = DeviceIdentity {
        name: device.name.clone(),
        fingerprint: format!("rgcn_{target}"),
        physical: None,
    };
    let mut properties = DeviceProperties::new(
        Default::default(),
        memory.with_max_memory(device.memory_bytes),
        hardware,
        TimingMethod::Device,
        identity,
    );
    register_numbers(&mut properties);
    register_atomics(&mut properties);

    let features = &mut properties.features;
    features.plane = Plane::Ops | Plane::Sync | Plane::NonUniformControlFlow;
    features.memory_reinterpret = true;
    features.alignment = true;
    features.device_memory_scope = true;
    features.matmul.cmma.extend(&products);
    // A fragment with a shorter side has padding, which a kernel could not place by hand.
    let unpadded = products.iter().filter(|product| product.k % 16 == 0);
    features.matmul.mma.extend(unpadded);
    properties
}

fn register_numbers(properties: &mut DeviceProperties) {
    use FloatKind::*;
    properties.register_address_type(AddressType::U32);
    properties.register_address_type(AddressType::U64);
    let signed = [IntKind::I8, IntKind::I16, IntKind::I32, IntKind::I64].map(ElemType::Int);
    let unsigned = [UIntKind::U8, UIntKind::U16, UIntKind::U32, UIntKind::U64].map(ElemType::UInt);
    let floats = [F16, BF16, Flex32, F32, F64].map(ElemType::Float);
    let others = [ElemType::Index, ElemType::Bool];
    for ty in [&signed[..], &unsigned, &floats, &others].concat() {
        properties.register_type_usage(ty, TypeUsage::all());
    }
    for ty in [TF32, E4M3, E5M2, UE8M0, E2M3, E3M2, E2M1, E2M1x2].map(ElemType::Float) {
        properties.register_type_usage(ty, TypeUsage::Conversion | TypeUsage::Buffer);
        properties.register_emulated_conversion(ty);
    }
    for ty in [ComplexKind::C32, ComplexKind::C64].map(ElemType::Complex) {
        properties.register_type_usage(ty, TypeUsage::all());
        properties.register_complex_usage(ty, EnumSet::<ComplexUsage>::all());
    }
}

fn register_atomics(properties: &mut DeviceProperties) {
    let for_floats = AtomicUsage::LoadStore | AtomicUsage::Exchange | AtomicUsage::Add;
    // No GPU has atomics of 16 bits, so these swap the whole dword. In shared memory its other half
    // may be undefined, which the simulator reports.
    for ty in [F16, BF16] {
        properties.register_atomic_type_usage(Type::atomic(ty), for_floats | AtomicUsage::MinMax);
    }
    let mut register = |ty: Type, uses: EnumSet<AtomicUsage>| {
        properties.register_atomic_type_usage(Type::atomic(ty), uses);
        properties.register_shared_atomic_type_usage(Type::atomic(ty), uses);
    };
    let signed = [IntKind::I32, IntKind::I64].map(ElemType::Int);
    let unsigned = [UIntKind::U32, UIntKind::U64].map(ElemType::UInt);
    for ty in signed.into_iter().chain(unsigned) {
        register(ty.into(), AtomicUsage::all());
    }
    for ty in [F32, F64] {
        register(ty.into(), for_floats | AtomicUsage::MinMax);
    }
    for ty in [F16, BF16] {
        register(Type::new(ty).with_vector_size(2), for_floats);
    }
}

/// The matrix products that the target's matrix unit does.
pub fn products(target: Target) -> Vec<MmaConfig> {
    let element = |element| match element {
        MatrixElement::F16 => Some(F16),
        MatrixElement::BF16 => Some(BF16),
        MatrixElement::F32 => Some(F32),
        MatrixElement::I8 => Some(ElemType::Int(IntKind::I8)),
        MatrixElement::U8 => Some(ElemType::UInt(UIntKind::U8)),
        MatrixElement::I32 => Some(ElemType::Int(IntKind::I32)),
        _ => None,
    };
    let products = target.matrix_shapes().filter_map(|shape| {
        Some(MmaConfig {
            a_type: element(shape.a)?,
            b_type: element(shape.b)?,
            cd_type: element(shape.c)?,
            m: shape.m,
            n: shape.n,
            k: shape.k,
        })
    });
    let mut products = Vec::from_iter(products);
    // Where the unit sums only in `f32`, the builder converts.
    for product in products.clone() {
        let cd_type = product.a_type;
        let narrow = MmaConfig { cd_type, ..product };
        if [F16, BF16].contains(&cd_type) && !products.contains(&narrow) {
            products.push(narrow);
        }
    }
    if target.name() == "gfx942" {
        products.push(MmaConfig {
            a_type: TF32,
            b_type: TF32,
            cd_type: F32,
            m: 16,
            n: 16,
            k: 8,
        });
    }
    products
}

/// How many lanes hold each element of a matrix.
pub fn copies(target: Target, ident: MatrixIdent) -> u32 {
    match ident {
        MatrixIdent::A | MatrixIdent::B if target.name().starts_with("gfx11") => {
            target.wave_size() / 16
        }
        _ => 1,
    }
}

/// What kernels that place a matrix's elements by hand must know.
pub fn of_target(target: Target) -> TargetProperties {
    // An accumulator's elements may be rows apart. Those of a factor lie along K, in runs of at
    // least a register.
    let contiguous = ContiguousElements::new(|ctx, ident, matrix| match ident {
        MatrixIdent::Accumulator => 1,
        _ => (4 / matrix.deref(ctx).elem_ty.size(ctx)).max(1),
    });
    TargetProperties {
        mma: MmaProperties {
            register_size_bits: 32,
            const_plane_size: target.wave_size(),
            register_layout_a: MatrixLayout::RowMajor,
            register_layout_b: MatrixLayout::ColMajor,
            register_layout_acc: MatrixLayout::ColMajor,
            register_duplication_a: copies(target, MatrixIdent::A) as usize,
            register_duplication_b: copies(target, MatrixIdent::B) as usize,
            register_duplication_acc: 1,
            contiguous_elements: contiguous,
        },
    }
}
