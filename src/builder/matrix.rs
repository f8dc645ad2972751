//! Matrix products: of fragments, and as the target's own instructions.

use super::choices::mirrors;
use super::{Access, KernelBuilder, Operand, SmallFloat, Type, Value};
use rgcn_frontend::fragment;
use rgcn_frontend::syntax::{BinaryOp, FragmentUse, Intrinsic, Operation};
use rgcn_ir::{Matrix, MatrixArgument, MatrixKind};

mirrors! {
    /// The place of a matrix in `A * B + C`.
    Role: front -> fragment::Role {
        /// The left factor, of M rows and K columns.
        A,
        /// The right factor, of K rows and N columns.
        B,
        /// The addend and the result, of M rows and N columns.
        Accumulator,
    }

    /// How a matrix lies in memory.
    Major: front -> fragment::Major {
        /// The elements of a row are neighbours.
        Row,
        /// The elements of a column are neighbours.
        Column,
    }
}

impl Role {
    pub(super) fn of(role: fragment::Role) -> Role {
        [Role::A, Role::B, Role::Accumulator][role as usize]
    }
}

/// The terms of a product of fragments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Product(fragment::Terms);

impl Product {
    /// Integers are signed and their sum wraps, and floats keep all their bits.
    pub fn new() -> Product {
        Product(fragment::Terms {
            signed: [true; 3],
            ..fragment::Terms::default()
        })
    }

    /// The left factor is unsigned.
    pub fn unsigned_a(mut self) -> Product {
        self.0.signed[0] = false;
        self
    }

    /// The right factor is unsigned.
    pub fn unsigned_b(mut self) -> Product {
        self.0.signed[1] = false;
        self
    }

    /// Adding the accumulator saturates, as a signed number.
    pub fn saturating(mut self) -> Product {
        self.0.saturates = true;
        self
    }

    /// `F32` factors may keep only 10 bits of their fractions, which is faster on gfx942.
    pub fn tf32(mut self) -> Product {
        self.0.may_truncate = true;
        self
    }

    /// The `I8` factors hold floats of these formats, and the accumulator is `F32`. gfx950 and gfx12
    /// multiply those of 8 bits as they are. Otherwise they are widened to `BF16` first.
    pub fn small_floats(mut self, a: SmallFloat, b: SmallFloat) -> Product {
        self.0.small_floats = Some([a.front(), b.front()]);
        self
    }
}

impl Default for Product {
    fn default() -> Product {
        Product::new()
    }
}

/// Matrix [fragments](Type::fragment), on targets with a matrix unit. All lanes of a wave must run
/// these together, with the same addresses and strides.
///
/// A fragment can be kept in a variable, passed to a function, selected and converted, and
/// arithmetic works on each of its elements. [`splat`](Self::splat) fills one.
impl KernelBuilder<'_> {
    /// Loads a matrix. `stride` is an `I32`: the elements from one row to the next, or with
    /// [`Major::Column`] from one column to the next.
    #[track_caller]
    pub fn load_fragment(
        &mut self,
        ty: Type,
        pointer: Value,
        stride: impl Into<Operand>,
        major: Major,
    ) -> Value {
        self.load_fragment_with(
            ty,
            pointer,
            stride,
            major,
            Access::aligned(ty.lane().bytes()),
        )
    }

    /// The same on the given terms, whose alignment holds for the stride in bytes too. More
    /// alignment allows wider loads.
    #[track_caller]
    pub fn load_fragment_with(
        &mut self,
        ty: Type,
        pointer: Value,
        stride: impl Into<Operand>,
        major: Major,
        access: Access,
    ) -> Value {
        let stride = self.stride_in_bytes(ty, pointer, stride.into(), access);
        let load = Operation::Fragment(FragmentUse::Load(major.front(), access.front()));
        self.operation(load, access.flags, ty, &[pointer, stride])
    }

    /// Stores a matrix.
    #[track_caller]
    pub fn store_fragment(
        &mut self,
        pointer: Value,
        fragment: Value,
        stride: impl Into<Operand>,
        major: Major,
    ) {
        let access = Access::aligned(fragment.ty().lane().bytes());
        self.store_fragment_with(pointer, fragment, stride, major, access);
    }

    /// The same on the given terms.
    #[track_caller]
    pub fn store_fragment_with(
        &mut self,
        pointer: Value,
        fragment: Value,
        stride: impl Into<Operand>,
        major: Major,
        access: Access,
    ) {
        self.require_writable(pointer);
        let stride = self.stride_in_bytes(fragment.ty(), pointer, stride.into(), access);
        let store = Operation::Fragment(FragmentUse::Store(major.front(), access.front()));
        self.operation(
            store,
            access.flags,
            Type::VOID,
            &[pointer, stride, fragment],
        );
    }

    /// `a * b + c`. [`Target::matrix_shapes`](crate::Target::matrix_shapes) lists the types of
    /// element that a target multiplies.
    #[track_caller]
    pub fn multiply_fragments(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.multiply_fragments_with(a, b, c, Product::new())
    }

    /// The same, on other terms.
    #[track_caller]
    pub fn multiply_fragments_with(
        &mut self,
        a: Value,
        b: Value,
        c: Value,
        terms: Product,
    ) -> Value {
        let sides = |value: Value, role: Role| {
            let fragment = value.ty().as_fragment()?;
            (fragment.role == role.front()).then_some(fragment.sides)
        };
        let fit = match [
            sides(a, Role::A),
            sides(b, Role::B),
            sides(c, Role::Accumulator),
        ] {
            [Some(a), Some(b), Some(c)] => a.1 == b.0 && (a.0, b.1) == c,
            _ => false,
        };
        let wanted = "this takes an A of M by K, a B of K by N and an accumulator of M by N";
        self.require_of(fit, wanted, &[a, b, c]);
        if let Some(formats) = terms.0.small_floats {
            let suits = [a, b, c].map(|it| it.ty().lane()) == [Type::I8, Type::I8, Type::F32];
            self.require_of(suits, "small floats are `I8`, and add to `F32`", &[a, b, c]);
            let is_scale = formats.contains(&SmallFloat::E8M0.front());
            self.require(!is_scale, "`E8M0` is for scales, and not for factors");
        }
        let product = FragmentUse::Multiply(terms.0);
        self.operation(Operation::Fragment(product), 0, c.ty(), &[a, b, c])
    }

    /// How many elements of a fragment each lane holds, as an `I32` that compiles to a constant.
    /// [`extract_at`](Self::extract_at) and [`insert_at`](Self::insert_at) reach them.
    #[track_caller]
    pub fn fragment_len(&mut self, ty: Type) -> Value {
        let length = FragmentUse::Length(self.fragment_id(ty));
        self.operation(Operation::Fragment(length), 0, Type::I32, &[])
    }

    /// The row and the column of one of the lane's elements. All three are `I32`. Several lanes may
    /// hold one element of a factor, and must agree on it. If a side is no multiple of 16, some
    /// positions lie outside the matrix.
    #[track_caller]
    pub fn fragment_position(&mut self, ty: Type, index: impl Into<Operand>) -> (Value, Value) {
        let lane = self.lane_id();
        self.fragment_position_in(ty, lane, index)
    }

    /// The same for an element of any lane.
    #[track_caller]
    pub fn fragment_position_in(
        &mut self,
        ty: Type,
        lane: impl Into<Operand>,
        index: impl Into<Operand>,
    ) -> (Value, Value) {
        let position = Operation::Fragment(FragmentUse::Position(self.fragment_id(ty)));
        let operands = [
            self.exactly(Type::I32, lane),
            self.exactly(Type::I32, index),
        ];
        let pair = self.operation(position, 0, Type::I32.vector(2), &operands);
        (self.extract(pair, 0), self.extract(pair, 1))
    }

    /// One matrix instruction. `name` and `arguments` are those of LLVM's intrinsic, without
    /// `llvm.amdgcn.`, such as `wmma.f32.16x16x16.f16` or `mfma.f32.32x32x8f16`; its immediates are
    /// integer constants. Each lane holds its part of a matrix as the target's instruction lays it
    /// out.
    #[track_caller]
    pub fn matrix(&mut self, name: &str, arguments: &[Value]) -> Value {
        let Some(kind) = MatrixKind::from_name(name) else {
            self.complain(&format!("there is no matrix product `{name}`"));
            return self.undefined(Type::I32);
        };
        let roles = kind.arguments();
        if roles.len() != arguments.len() {
            self.complain(&format!("`{name}` takes {} arguments", roles.len()));
        }
        let mut types = Vec::new();
        for (role, &argument) in roles.iter().zip(arguments) {
            let MatrixArgument::Control(control) = *role else {
                types.push(argument.ty().as_plain());
                continue;
            };
            let bits = self.constant_bits(argument);
            let fits = bits.and_then(|bits| Matrix::new(kind).with_control(control, bits));
            let complaint = "an immediate of the product is not a constant in its range";
            self.require(fits.is_some(), complaint);
        }
        let ty = types.get(2).copied().unwrap_or(rgcn_ir::Type::I32);
        if !kind.accepts(ty, &types) {
            self.complain_of(&format!("`{name}` takes other types"), arguments);
        }
        self.built_in(Intrinsic::Matrix(kind), Type::plain(ty), arguments)
    }

    #[track_caller]
    fn fragment_id(&mut self, ty: Type) -> rgcn_frontend::syntax::TypeId {
        let id = self.type_id(ty);
        self.require(ty.as_fragment().is_some(), "the type is not a fragment");
        id
    }

    #[track_caller]
    fn stride_in_bytes(
        &mut self,
        ty: Type,
        pointer: Value,
        stride: Operand,
        access: Access,
    ) -> Value {
        self.fragment_id(ty);
        self.offset_type(pointer);
        self.require(
            access.order.is_none(),
            "an access to a fragment cannot be atomic",
        );
        let stride = self.exactly(Type::I32, stride);
        self.wrapping(BinaryOp::Mul, stride, ty.lane().bytes())
    }
}
