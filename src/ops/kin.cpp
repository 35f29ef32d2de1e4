#include "ops/kin.h"

#include <algorithm>
#include <span>

#include "support/text.h"

namespace opcliff {
namespace {

constexpr std::string_view kNamesakes[] = {
    "batch_norm native_batch_norm _native_batch_norm_legit*",
    "layer_norm native_layer_norm",
    "group_norm native_group_norm",
    "softmax _softmax _safe_softmax",
    "log_softmax _log_softmax",
    "max_pool1d* max_pool2d max_pool2d_with_indices max_pool3d*",
    "avg_pool1d avg_pool2d avg_pool3d",
    "adaptive_max_pool*",
    "*adaptive_avg_pool1d *adaptive_avg_pool2d *adaptive_avg_pool3d",
    "conv1d conv2d conv3d convolution",
    "conv_transpose* convolution",
    "upsample_linear1d upsample_bilinear2d upsample_trilinear3d",
    "upsample_nearest*",
    "_upsample_nearest_exact*",
    "reflection_pad* pad",
    "replication_pad* pad",
    "constant_pad_nd pad",
    "grid_sampler*",
    "clamp clip",
    "div divide true_divide",
    "sub subtract",
    "norm linalg_norm linalg_vector_norm",
    "cdist _cdist_forward",
    "pdist _pdist_forward",
    "transpose t swapaxes swapdims mT",
    "movedim moveaxis",
    "nonzero nonzero_numpy argwhere",
    "embedding_bag _embedding_bag",
    "nll_loss nll_loss_nd nll_loss2d",
    "dropout native_dropout",
    "to _to type_as",
    "view reshape _unsafe_view view_as reshape_as",
    "expand expand_as broadcast_to",
    "index _unsafe_index",
    "diagonal linalg_diagonal",
};

constexpr std::string_view kRelatives[] = {
    "_upsample_*_aa",
    "clamp clamp_min clamp_max clip",
    "div divide true_divide floor_divide",
    "sub subtract rsub",
    "sign sgn",
    "amax max aminmax",
    "amin min aminmax",
    "var std var_mean std_mean",
    "norm linalg_norm linalg_vector_norm dist",
    "addmm addmv addbmm baddbmm",
    "sort argsort msort",
    "argmax argmin",
    "permute transpose t swapaxes swapdims movedim moveaxis numpy_T mT",
    "mm bmm mv matmul dot outer linear",
    "diag diagonal linalg_diagonal",
    "fft_*fft fft_*fft2 fft_*fftn _fft_* stft istft",
};

constexpr std::string_view kCousins[] = {
    "clamp* clip hardtanh relu relu6 hardsigmoid hardswish celu maximum minimum",
    "amax amin max min aminmax argmax argmin norm linalg_norm linalg_vector_norm",
    "*max_pool*",
    "sort argsort msort topk kthvalue *median *quantile",
    "logical_* any all isin to _to count_nonzero",
    "exp expm1 exp2 sinh cosh logaddexp* logsumexp logcumsumexp *softmax",
    "diag* linalg_diagonal trace",
    "mean nanmean var* std* *_loss *_loss_nd *cross_entropy* kl_div",
};

std::vector<std::string> rows_with(std::span<const std::string_view> table, std::string_view op) {
  std::vector<std::string> globs;
  for (const std::string_view row : table) {
    const std::vector<std::string> names = split(row, ' ');
    if (std::ranges::any_of(names, [&](const std::string& glob) { return glob_match(glob, op); }))
      globs.insert(globs.end(), names.begin(), names.end());
  }
  return globs;
}

}  // namespace

std::vector<std::string> namesakes(std::string_view op) { return rows_with(kNamesakes, op); }

std::vector<std::string> relatives(std::string_view op) { return rows_with(kRelatives, op); }

std::vector<std::string> cousins(std::string_view op) { return rows_with(kCousins, op); }

}  // namespace opcliff
