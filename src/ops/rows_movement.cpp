// Operators that view, copy, pad, index and scatter.

#include "ops/operator.h"

namespace opcliff::ops {
namespace {

constexpr Siblings kLikePad2d{"reflection_pad2d replication_pad2d constant_pad_nd"};
constexpr Siblings kLikePad1d{"reflection_pad1d replication_pad1d"};

constexpr std::tuple kViewOf{Kind::moves, kView};
constexpr std::tuple kReshapes{Kind::moves, Refit::reshape, Namesake{"view"}, Relative{"view"}};
constexpr std::tuple kExpands{Kind::moves, Refit::expand, Sizes{1}, Namesake{"expand"}};
constexpr std::tuple kTransposes{Kind::moves, Namesake{"transpose"}, Relative{"permute"}};
constexpr std::tuple kReflects{Kind::moves, kSlides, Namesake{"reflection_pad1d"}};
constexpr std::tuple kReplicates{Kind::moves, kSlides, Namesake{"replication_pad1d"}};
constexpr std::tuple kFindsNonzero{Kind::selects, Varies::always, Namesake{"nonzero"}};

// clang-format off
constexpr Operator kMovementRows[] = {
    // Views and copies.
    {"alias detach", kViewOf},
    {"slice", kViewOf, Relative{"slice"}},
    {"squeeze unsqueeze", kViewOf, kUnitAxis},
    {"select", kViewOf, Refit::select},
    {"narrow", kViewOf, Refit::narrow, Relative{"slice"}},
    {"view", kReshapes, kView, kBitCast},
    {"view_copy", kReshapes, kBitCast},
    {"reshape", kReshapes, kMayCopy},
    {"_unsafe_view", kReshapes},
    {"view_as", Kind::moves, Namesake{"view"}},
    {"reshape_as", Kind::moves, kMayCopy, Namesake{"view"}},
    {"contiguous", Kind::moves, kMayCopy},
    {"flatten ravel", Kind::moves, kMayCopy, Relative{"view"}},
    {"unflatten", Kind::moves, Refit::unflatten, Relative{"view"}},
    {"expand", kExpands, kView},
    {"expand_copy broadcast_to", kExpands},
    {"expand_as", Kind::moves, Namesake{"expand"}},
    {"permute", kViewOf, kPermutes, Relative{"permute"}},
    {"transpose t", kTransposes, kView},
    {"swapaxes swapdims mT", kTransposes},
    {"movedim moveaxis", Kind::moves, Namesake{"movedim"}, Relative{"permute"}},
    {"numpy_T", Kind::moves, Relative{"permute"}},
    {"as_strided atleast_1d atleast_2d atleast_3d broadcast_tensors clone "
     "lift_fresh unfold", Kind::moves},
    {"alias_copy as_strided_copy", Kind::moves, kReadsStrides},
    {"as_strided_scatter _reshape_alias_copy is_contiguous stride sym_is_contiguous sym_stride "
     "is_strides_like_format", kReadsStrides},
    {"complex conj _conj conj_physical imag real resolve_conj resolve_neg view_as_complex "
     "view_as_real", Kind::moves},
    {"_local_scalar_dense", Kind::selects},
    {"item", Kind::selects, Varies::always},

    // Joining, splitting and rearranging.
    {"cat stack", Kind::moves, Siblings{"cat stack"}},
    {"block_diag column_stack concat concatenate dstack hstack vstack meshgrid", Kind::moves},
    {"split_with_sizes", Kind::moves, Refit::split, Relative{"split"}},
    {"chunk dsplit hsplit vsplit split tensor_split", Kind::moves, Relative{"split"}},
    {"unbind", Kind::moves},
    {"channel_shuffle pixel_shuffle pixel_unshuffle flip fliplr flipud rot90 fft_fftshift "
     "fft_ifftshift im2col repeat tile", Kind::moves},
    {"roll", Kind::moves, kRolls},
    {"repeat_interleave", Kind::moves, Varies::always},
    {"repeat_interleave.self_int", Kind::moves, Varies::never},

    // Diagonals.
    {"diagonal", Kind::moves, Namesake{"diagonal"}, Relative{"diag"}, Cousin{"diag"}},
    {"linalg_diagonal", Sum{Terms::squares}, Namesake{"diagonal"}, Relative{"diag"}, Cousin{"diag"}},
    {"diag", Kind::moves, Relative{"diag"}, Cousin{"diag"}},
    {"diag_embed diagflat", Kind::moves, Cousin{"diag"}},
    {"diagonal_scatter", Kind::moves, kDiagonal, Cousin{"diag"}},
    {"tril triu", Kind::moves, kDiagonal, Siblings{"tril triu"}},
    {"fill_diagonal_", kDiagonal},

    // Padding.
    {"pad", Kind::moves, kSlides, Namesake{"constant_pad_nd reflection_pad1d replication_pad1d"}},
    {"constant_pad_nd", Kind::moves, kSlides, kLikePad2d, Namesake{"constant_pad_nd"}},
    {"reflection_pad1d", kReflects, kLikePad1d},
    {"reflection_pad2d", kReflects, kLikePad2d},
    {"reflection_pad3d", kReflects},
    {"replication_pad1d", kReplicates, kLikePad1d},
    {"replication_pad2d", kReplicates, kLikePad2d},
    {"replication_pad3d", kReplicates},

    // Reading by index or by mask.
    {"index", Kind::moves, Varies::with_mask, Namesake{"index"}},
    {"_unsafe_index", Kind::moves, Namesake{"index"}},
    {"embedding gather index_select take take_along_dim", Kind::moves},
    {"masked_select", Kind::moves, Varies::always},
    {"where", Kind::moves, Varies::with_one_operand, Siblings{"nonzero_numpy"}},
    {"where.Scalar where.ScalarSelf where.ScalarOther", Kind::moves, Varies::never},
    {"nonzero argwhere", kFindsNonzero, Siblings{"nonzero argwhere"}},
    {"nonzero_numpy", kFindsNonzero, Siblings{"where"}},
    {"nonzero_static", Kind::selects},

    // Writing by index or by mask.
    {"index_fill masked_fill masked_scatter select_scatter slice_scatter", Kind::moves},
    {"scatter", Writes::scatter, Siblings{"scatter_add"}},
    {"scatter.value scatter.value_out scatter.reduce scatter.reduce_out scatter.value_reduce "
     "scatter.value_reduce_out", Writes::none},
    {"scatter_add", Sum{Terms::values}, kMultilinear, Siblings{"scatter"}},
    {"index_copy", Kind::moves, Writes::index_copy, Siblings{"index_add"}},
    {"index_add", Sum{Terms::values}, kMultilinear, Siblings{"index_copy"}},
    {"scatter_reduce index_reduce", Sum{Terms::values}, kKinks},
    {"index_put _index_put_impl _unsafe_index_put", Writes::index_put},
    {"put", Writes::put},
};
// clang-format on

}  // namespace

std::span<const Operator> movement_rows() { return kMovementRows; }

}  // namespace opcliff::ops
