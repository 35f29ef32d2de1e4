// Reductions, scans, sorts, matrix products, linear algebra and Fourier transforms.

#include "ops/operator.h"

namespace opcliff::ops {
namespace {

constexpr Siblings kLikeSum{"sum mean amax amin prod logsumexp"};
constexpr Siblings kLikeCumsum{"cumsum cumprod logcumsumexp"};

constexpr std::tuple kPlainSum{Sum{Terms::values}, kMultilinear};
constexpr std::tuple kVariance{Sum{Terms::deviations}, Relative{"var"}, Cousin{"mean"}};
constexpr std::tuple kVectorNorm{Sum{Terms::squares, Length::norm}, kRoot, kKinks};
constexpr std::tuple kDistance{Sum{Terms::squares}, kRoot, kKinks};
constexpr std::tuple kExtreme{Kind::selects, kKinks, Cousin{"amax"}};
constexpr std::tuple kOrders{Kind::selects, kKinks, Cousin{"sort"}};
constexpr std::tuple kMatmul{Sum{Terms::products, Length::product}, kMultilinear};
constexpr std::tuple kFourier{Sum{Terms::products}, Relative{"fft_fft"}};
/// A routine whose terms are not known is taken to add up squares.
constexpr Sum kAlgebra{Terms::squares};

// clang-format off
constexpr Operator kReductionRows[] = {
    // Sums and moments.
    {"sum", kPlainSum, kMergesAxes, kLikeSum},
    {"nansum", kPlainSum},
    {"trace", kPlainSum, Cousin{"diag"}},
    {"sum_to_size", Sum{Terms::values}},
    {"mean", Sum{Terms::values}, kMergesAxes, kLikeSum, Cousin{"mean"}},
    {"nanmean", Sum{Terms::values}, Cousin{"mean"}},
    {"prod", kAlgebra, kLikeSum},
    {"logsumexp", Sum{Terms::logarithms}, kMergesAxes, kLikeSum, Cousin{"exp"}},
    {"special_logsumexp", Sum{Terms::logarithms}},
    {"var", kVariance, kMergesAxes, Siblings{"std"}},
    {"std", kVariance, kRoot, kKinks, kMergesAxes, Siblings{"var"}},
    {"var_mean", kVariance},
    {"std_mean", kVariance, kRoot, kKinks},
    {"cartesian_prod cov corrcoef cosine_similarity trapezoid", kAlgebra},
    {"cross diff", kFewTerms},
    {"bincount", Varies::always},

    // Norms and distances.
    {"norm linalg_norm linalg_vector_norm", kVectorNorm, Namesake{"norm"}, Relative{"norm"},
     Cousin{"amax"}},
    {"linalg_matrix_norm frobenius_norm nuclear_norm norm_except_dim renorm embedding_renorm",
     kVectorNorm},
    {"dist", kDistance, Relative{"norm"}},
    {"pairwise_distance _euclidean_dist", kDistance},
    {"cdist _cdist_forward", kDistance, Nonfinite::distance, Namesake{"cdist"}},
    {"pdist _pdist_forward", kDistance, Nonfinite::distance, Namesake{"pdist"}},

    // Extremes and truth.
    {"amax", kExtreme, kMergesAxes, kLikeSum, Relative{"amax"}},
    {"amin", kExtreme, kMergesAxes, kLikeSum, Relative{"amin"}},
    {"aminmax", kExtreme, Relative{"amax amin"}},
    {"max", kExtreme, Ties::max, Siblings{"min"}, Relative{"amax"}},
    {"min", kExtreme, Ties::max, Siblings{"max"}, Relative{"amin"}},
    {"argmax argmin", kExtreme, Ties::argmax, Siblings{"argmax argmin"}, Relative{"argmax"}},
    {"any all", Kind::selects, kTestsZero, Siblings{"any all"}, Cousin{"any"}},
    {"count_nonzero", Kind::selects, kTestsZero, Cousin{"any"}},
    {"isin", Kind::selects, Cousin{"any"}},

    // Scans.
    {"cumsum", kPlainSum, kMergesAxes, kLikeCumsum},
    {"cumprod", kAlgebra, kLikeCumsum},
    {"logcumsumexp", Sum{Terms::logarithms}, kLikeCumsum, Cousin{"exp"}},
    {"cummax cummin", Kind::selects, kKinks, Ties::scan, Siblings{"cummax cummin"}},

    // Order.
    {"sort", kOrders, Ties::sort, Relative{"sort"}},
    {"argsort", kOrders, Ties::argsort, Relative{"sort"}},
    {"msort", kOrders, Relative{"sort"}},
    {"topk", kOrders, Ties::topk, Refit::top},
    {"kthvalue", kOrders, Ties::kth, Refit::top},
    {"median nanmedian", kOrders, Ties::any},
    {"quantile nanquantile", kKinks, Cousin{"sort"}},
    {"mode", Kind::selects, kKinks, Ties::mode},
    {"bucketize searchsorted", Kind::selects},
    {"_unique _unique2 unique_consecutive unique_dim unique_dim_consecutive", Kind::selects,
     Varies::always},

    // Products.
    {"mm bmm", kMatmul, Siblings{"matmul"}, Relative{"mm"}},
    {"matmul", kMatmul, Siblings{"mm bmm"}, Relative{"mm"}},
    {"mv dot linear", kMatmul, Relative{"mm"}},
    {"vdot inner", kMatmul},
    {"outer", kMultilinear, Relative{"mm"}},
    {"addmm addmv addbmm baddbmm", Sum{Terms::products, Length::biased_product}, kMultilinear,
     Nonfinite::scaled_product, Relative{"addmm"}},
    {"addr", kFewTerms, Nonfinite::scaled_product},
    {"einsum tensordot", Sum{Terms::products}, kMultilinear},
    {"bilinear _trilinear", Sum{Terms::products}},

    // Linear algebra.
    {"svd", Basis::svd},
    {"linalg_svd _linalg_svd", kAlgebra, Basis::svd_vh},
    {"linalg_eigh _linalg_eigh", kAlgebra, Basis::eigh},
    {"linalg_eig linalg_eigvals", kAlgebra, Basis::eig},
    {"qr", Basis::qr},
    {"linalg_qr", kAlgebra, Basis::qr},
    {"geqrf", Basis::reflectors},
    {"linalg_cross", kAlgebra, kFewTerms},
    {"linalg_slogdet _linalg_slogdet", Sum{Terms::logarithms}},
    {"linalg_cholesky linalg_cholesky_ex linalg_cond linalg_det _linalg_det _linalg_eigvals "
     "linalg_eigvalsh linalg_householder_product linalg_inv linalg_inv_ex linalg_ldl_factor "
     "linalg_ldl_factor_ex linalg_ldl_solve linalg_lstsq linalg_lu linalg_lu_factor "
     "linalg_lu_factor_ex linalg_lu_solve linalg_matmul linalg_matrix_exp linalg_matrix_power "
     "linalg_matrix_rank linalg_multi_dot linalg_pinv linalg_solve linalg_solve_ex _linalg_solve_ex "
     "linalg_solve_triangular linalg_svdvals linalg_tensorinv linalg_tensorsolve linalg_vander "
     "linalg_vecdot", kAlgebra},

    // Fourier transforms.
    {"fft_fft fft_ifft fft_rfft", kFourier, Siblings{"fft_fft fft_ifft fft_rfft"}},
    {"fft_irfft fft_hfft fft_ihfft fft_fft2 fft_ifft2 fft_rfft2 fft_irfft2 fft_hfft2 fft_ihfft2 "
     "fft_fftn fft_ifftn fft_rfftn fft_irfftn fft_hfftn fft_ihfftn _fft_c2c _fft_c2r _fft_r2c "
     "stft istft", kFourier},
    {"fft_fftfreq fft_rfftfreq", Sum{Terms::products}},
};
// clang-format on

}  // namespace

std::span<const Operator> reduction_rows() { return kReductionRows; }

}  // namespace opcliff::ops
