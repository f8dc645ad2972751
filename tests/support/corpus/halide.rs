//! Launches for Halide's kernels, on images that begin at (0, 0). The comments name the kernels'
//! scalars.

use crate::element::Element::{self, F32};
use crate::trial::Trial;
use rgcn_sim::Arg;

const U8: Element = Element::U8;
const U16: Element = Element::U16;
const I32: Element = Element::I32;

/// What a kernel that uses no LDS gets for its last argument.
const NO_LDS: Arg = Arg::Local(64);

pub fn trials(name: &str) -> Vec<Trial> {
    match name {
        "blur" => vec![blur()],
        "gaussian_shared" => vec![gaussian()],
        "histogram" => vec![
            Trial::new(
                "_kernel_histogram_s0_x_xo_block_id_x",
                [4, 1, 1],
                [64, 1, 1],
            )
            .noise(I32, 256)
            .value(NO_LDS),
            Trial::new(
                "_kernel_histogram_s1_r__y_block_id_y",
                [3, 4, 1],
                [64, 1, 1],
            )
            .zeros(I32, 256)
            .noise(U8, 150 * 4)
            // Width, left edge, stride, and the number of whole blocks in a row.
            .values([150, 0, 150, 2])
            .value(NO_LDS),
        ],
        "lookup_table" => vec![
            Trial::new("_kernel_graded_s0_y_yo_block_id_y", [2, 2, 1], [16, 8, 1])
                .numbers(Element::Signed(2), [-3.0, 4.0, 7.0, 4.0, -3.0])
                .zeros(U8, 128 * 16)
                .noise(U8, 133 * 16)
                .noise(U8, 256)
                // Width, height, top edge, the two strides, vectors in a row, and the two origins.
                .values([128, 16, 0, 128, 133, 32, 0, 0])
                .value(NO_LDS),
        ],
        _ => Vec::new(),
    }
}

fn blur() -> Trial {
    let (width, height) = (45, 41);
    let count = (width * height) as usize;
    Trial::new("_kernel_blur_s0_y_yo_block_id_y", [3, 3, 1], [16, 16, 1])
        .noise(U16, count)
        .zeros(U16, count)
        // The source's stride; the end and start of the inner columns of blocks; the source's
        // bottom edge, origin and right edge; two more origins.
        .values([width, 2, 1, height, 0, width, 0, 0])
        // Width; the source's top and left edges; stride; the start and end of the inner rows of
        // blocks; the top and left edges; height.
        .values([width, 0, 0, width, 1, 2, 0, 0, height])
        .value(NO_LDS)
}

fn gaussian() -> Trial {
    let (width, height) = (28, 13);
    let count = (width * height) as usize;
    Trial::new(
        "_kernel_gaussian_s0_y_yo_block_id_y",
        [2, 2, 1],
        [16, 12, 1],
    )
    .zeros(F32, count)
    .random(F32, count, 0.0, 1.0)
    // Width, height, left and top edges and stride, of the result and of the source; the two
    // origins.
    .values([width, height, 0, 0, width].repeat(2))
    .values([0, 0])
    .value(Arg::Local(16 * 12 * 4))
}
