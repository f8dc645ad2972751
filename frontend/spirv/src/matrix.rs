//! Products of matrices, vectors and scalars, determinants and inverses.

use rgcn_frontend::fault::Result;
use rgcn_frontend::syntax::{BinaryOp, Op, Ref, TypeId, TypeKind};
use spirv::Op as S;

use crate::Parser;
use crate::emit::Refs;

/// The most columns or rows of a matrix.
const MAX_SIDE: u64 = 4;

impl Parser<'_> {
    pub(crate) fn matrix_operation(&mut self, result: TypeId) -> Result<Option<Ref>> {
        let columns = match self.current.op {
            S::VectorTimesScalar => {
                return self
                    .arguments()
                    .and_then(|[vector, scalar]| self.scale(vector, scalar))
                    .map(Some);
            }
            S::MatrixTimesVector => {
                return self
                    .arguments()
                    .and_then(|[matrix, vector]| self.transform(matrix, vector))
                    .map(Some);
            }
            S::MatrixTimesScalar => {
                let [matrix, scalar] = self.arguments()?;
                self.columns(matrix)?
                    .into_iter()
                    .map(|column| self.scale(column, scalar))
                    .collect::<Result<Refs>>()?
            }
            S::VectorTimesMatrix => {
                let ([vector, matrix], element) =
                    (self.arguments()?, self.unit.types.lanes(result).0);
                self.columns(matrix)?
                    .into_iter()
                    .map(|column| self.library("dot", element, &[vector, column]))
                    .collect::<Result<_>>()?
            }
            S::MatrixTimesMatrix => {
                let [left, right] = self.arguments()?;
                self.columns(right)?
                    .into_iter()
                    .map(|column| self.transform(left, column))
                    .collect::<Result<_>>()?
            }
            S::OuterProduct => {
                let [column, row] = self.arguments()?;
                self.scalars(row)?
                    .into_iter()
                    .map(|scalar| self.scale(column, scalar))
                    .collect::<Result<_>>()?
            }
            S::Transpose => {
                let cells = self.arguments().and_then(|[matrix]| self.cells(matrix))?;
                return self
                    .build_matrix(result, |_, column, row| {
                        Ok(cells.get(row).and_then(|cells| cells.get(column)).copied())
                    })
                    .map(Some);
            }
            _ => return Ok(None),
        };
        self.construct(result, &columns).map(Some)
    }

    pub(crate) fn scale(&mut self, vector: Ref, scalar: Ref) -> Result<Ref> {
        let factor = self.splat(self.type_of(vector), scalar)?;
        self.binary(BinaryOp::FMul, vector, factor)
    }

    /// A matrix type's column type and its number of columns.
    fn matrix_shape(&self, ty: TypeId) -> Result<(TypeId, u32)> {
        match self.unit.types.kind(ty) {
            TypeKind::Array {
                element,
                len: len @ 1..=MAX_SIDE,
            } if u64::from(self.unit.types.lanes(element).1) <= MAX_SIDE => {
                Ok((element, len as u32))
            }
            _ => Err(self
                .current
                .invalid("needs a matrix of up to four rows and columns")),
        }
    }

    fn columns(&mut self, matrix: Ref) -> Result<Refs> {
        (0..self.matrix_shape(self.type_of(matrix))?.1)
            .map(|column| self.extract(matrix, &[column]))
            .collect()
    }

    /// The scalars of each column.
    fn cells(&mut self, matrix: Ref) -> Result<Vec<Refs>> {
        self.columns(matrix)?
            .into_iter()
            .map(|column| self.scalars(column))
            .collect()
    }

    /// `cell` takes a column and a row, and gives `None` if the shapes do not match.
    fn build_matrix(
        &mut self,
        ty: TypeId,
        mut cell: impl FnMut(&mut Self, usize, usize) -> Result<Option<Ref>>,
    ) -> Result<Ref> {
        let ((column_type, count), mut columns) = (self.matrix_shape(ty)?, Refs::new());
        for column in 0..count as usize {
            let mut cells = Refs::new();
            for row in 0..self.unit.types.lanes(column_type).1 as usize {
                cells.push(
                    cell(self, column, row)?
                        .ok_or_else(|| self.current.invalid("does not give its result type"))?,
                );
            }
            columns.push(self.construct(column_type, &cells)?);
        }
        self.construct(ty, &columns)
    }

    /// The sum of the columns, each scaled by a lane of the vector.
    fn transform(&mut self, matrix: Ref, vector: Ref) -> Result<Ref> {
        let (columns, factors) = (self.columns(matrix)?, self.scalars(vector)?);
        let mut sum = self.scale(columns[0], factors[0])?;
        for (&column, &factor) in columns.iter().zip(&factors).skip(1) {
            let term = self.scale(column, factor)?;
            sum = self.binary(BinaryOp::FAdd, sum, term)?;
        }
        Ok(sum)
    }

    fn square_cells(&mut self, matrix: Ref) -> Result<Vec<Refs>> {
        let cells = self.cells(matrix)?;
        if cells.len() < 2 || cells[0].len() != cells.len() {
            Err(self.current.invalid("needs a square matrix"))
        } else {
            Ok(cells)
        }
    }

    /// The determinant of what is left without one column and one row, with the sign of that place.
    fn cofactor(&mut self, cells: &[Refs], column: usize, row: usize) -> Result<Ref> {
        let mut minor = cells.to_vec();
        minor.remove(column);
        for cells in &mut minor {
            cells.remove(row);
        }
        let value = self.expand(&minor)?;
        if (column + row).is_multiple_of(2) {
            Ok(value)
        } else {
            self.plain(Op::FNeg, &[value])
        }
    }

    /// Laplace's expansion along the first column. Value numbering shares the minors afterwards.
    fn expand(&mut self, cells: &[Refs]) -> Result<Ref> {
        let mut sum = cells[0][0];
        for row in (0..cells.len()).filter(|_| cells.len() > 1) {
            let cofactor = self.cofactor(cells, 0, row)?;
            let term = self.binary(BinaryOp::FMul, cells[0][row], cofactor)?;
            sum = if row == 0 {
                term
            } else {
                self.binary(BinaryOp::FAdd, sum, term)?
            };
        }
        Ok(sum)
    }

    pub(crate) fn determinant(&mut self, matrix: Ref) -> Result<Ref> {
        self.square_cells(matrix)
            .and_then(|cells| self.expand(&cells))
    }

    pub(crate) fn inverse(&mut self, matrix: Ref) -> Result<Ref> {
        let cells = self.square_cells(matrix)?;
        let (determinant, one) = (
            self.expand(&cells)?,
            self.float(self.type_of(cells[0][0]), 1.0),
        );
        let factor = self.binary(BinaryOp::FDiv, one, determinant)?;
        self.build_matrix(self.type_of(matrix), |parser, column, row| {
            let cofactor = parser.cofactor(&cells, row, column)?;
            parser.binary(BinaryOp::FMul, cofactor, factor).map(Some)
        })
    }
}
