//! A plain matrix product. It shares nothing with the simulator's matrix instructions, so it shows
//! a lane layout that the compiler and the simulator both misread.

use crate::trial::{Buffers, Trial};

/// `C = A * B` in row-major order, where `A` has `inner` columns and `B` has `columns`.
#[derive(Clone, Copy, Debug)]
pub struct MatrixProduct {
    /// The places of `A`, `B` and `C` among the trial's buffers.
    pub buffers: [usize; 3],
    pub inner: usize,
    pub columns: usize,
    /// Whether the launch covers all of `C`. If not, only the elements that changed are checked.
    pub is_whole: bool,
}

impl MatrixProduct {
    pub fn check(&self, trial: &Trial, results: &Buffers) -> Result<(), String> {
        let inputs: Vec<_> = trial.buffers().collect();
        let [(a_type, a), (b_type, b), (c_type, c_before)] =
            self.buffers.map(|index| inputs[index]);
        let a: Vec<f64> = a_type.unpack(a).map(|bits| a_type.number(bits)).collect();
        let b: Vec<f64> = b_type.unpack(b).map(|bits| b_type.number(bits)).collect();
        let elements = c_type
            .unpack(c_before)
            .zip(c_type.unpack(&results[self.buffers[2]]))
            .enumerate();
        for (place, (_, found)) in
            elements.filter(|(_, (before, after))| self.is_whole || before != after)
        {
            let (row, column) = (place / self.columns, place % self.columns);
            let terms =
                (0..self.inner).map(|k| a[row * self.inner + k] * b[k * self.columns + column]);
            // Partial sums are rounded, and they are about as large as the terms' Euclidean norm.
            let (sum, squares) = terms.fold((0.0, 0.0), |(sum, squares), term| {
                (sum + term, squares + term * term)
            });
            if !c_type.is_close(sum, c_type.number(found), f64::sqrt(squares), 2.0) {
                return Err(format!(
                    "C[{row}][{column}] is {}, but the product is {sum}",
                    c_type.show(found)
                ));
            }
        }
        Ok(())
    }
}
